package backtype.storm.task;
import java.util.*;
public class OutputCollector { public OutputCollector(OutputCollectorCb delegate) {} public native List<Integer> emit(String stream, backtype.storm.tuple.Tuple anchor, List<Object> values); }
