package backtype.storm.tuple;
import java.util.*;
public class TupleImplExt extends TupleImpl { public TupleImplExt(backtype.storm.task.GeneralTopologyContext context, List<Object> values, int source, String stream, MessageId id) {} public TupleImplExt(backtype.storm.task.GeneralTopologyContext context, List<Object> values, MessageId id, TupleImplExt like) {} public native void setTargetTaskId(int task); public native void setCreationTimeStamp(long ms); public native void setBatchTuple(boolean batch); }
