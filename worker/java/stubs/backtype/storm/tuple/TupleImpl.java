package backtype.storm.tuple;
import java.util.*;
public class TupleImpl implements Tuple { public native MessageId getMessageId(); public native Fields getFields(); public native String getSourceComponent(); public native List<Object> getValues(); public native void updateAckVal(long edges); public native long getAckVal(); }
