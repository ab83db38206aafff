package backtype.storm.serialization;
import java.util.*;
public class KryoValuesSerializer { public KryoValuesSerializer(Map<String, Object> conf) {} public native byte[] serializeObject(Object value); public native byte[] serialize(List<Object> values) throws java.io.IOException; }
