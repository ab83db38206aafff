package backtype.storm.topology;
import java.util.*;
public interface IDynamicComponent { void update(Map<String, Object> conf); }
