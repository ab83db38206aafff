package backtype.storm.tuple;
import java.util.*;
public class Fields { public Fields(List<String> names) {} public native int size(); }
