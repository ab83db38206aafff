package backtype.storm.utils;
import java.util.*;
public class Utils { public static native Map<String, Object> readDefaultConfig(); public static native String to_json(Object value); public static native Object from_json(String text); public static native Object javaDeserialize(byte[] bytes); public static native Object getSetComponentObject(backtype.storm.generated.ComponentObject object, java.net.URLClassLoader loader); }
