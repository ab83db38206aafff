package backtype.storm.task;
import java.util.*;
public interface ICollectorCallback { void execute(String stream, List<Integer> tasks, List<Object> values); void execute(List<Integer> tasks); }
