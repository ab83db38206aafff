package backtype.storm.spout;
import java.util.*;
public interface ISpout { void open(Map<String, Object> conf, backtype.storm.task.TopologyContext context, SpoutOutputCollector collector); void close(); void activate(); void deactivate(); void nextTuple(); void ack(Object id); void fail(Object id); }
