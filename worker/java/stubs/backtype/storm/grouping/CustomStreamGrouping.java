package backtype.storm.grouping;
import java.util.*;
public interface CustomStreamGrouping { void prepare(backtype.storm.task.WorkerTopologyContext context, backtype.storm.generated.GlobalStreamId stream, List<Integer> targets); List<Integer> chooseTasks(int source, List<Object> values); }
