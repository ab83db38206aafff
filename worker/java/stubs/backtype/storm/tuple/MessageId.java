package backtype.storm.tuple;
import java.util.*;
public class MessageId { public static native MessageId makeId(Map<Long, Long> edges); public native Map<Long, Long> getAnchorsToIds(); }
