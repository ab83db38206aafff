package backtype.storm.serialization;
import java.util.*;
public class KryoValuesSerializer { public KryoValuesSerializer(Map<String, Object> conf) {} public native byte[] serializeObject(Object value); }
