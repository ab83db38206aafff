package backtype.storm.task;
import java.util.*;
public interface IBolt { void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector); void execute(backtype.storm.tuple.Tuple input); void cleanup(); }
