package backtype.storm.serialization;
import java.util.*;
public class KryoValuesDeserializer { public KryoValuesDeserializer(Map<String, Object> conf) {} public native Object deserializeObject(byte[] bytes) throws java.io.IOException; public native List<Object> deserialize(byte[] bytes) throws java.io.IOException; }
