package backtype.storm.generated;
import java.util.*;
public abstract class ComponentCommon { public abstract Map<GlobalStreamId, Grouping> get_inputs(); }
