package formats;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.*;

/** An object graph as one line, with runtime types and without the accidents of hash order. */
final class Description {
    private Description() {}

    static String of(Object value) throws ReflectiveOperationException {
        if (value == null) {
            return "null";
        }
        if (value instanceof ByteBuffer) {
            return "bytes " + ((ByteBuffer) value).remaining() + " " + value.hashCode();
        }
        // Conf readers never cast to the JSON parser's subclasses.
        String type = value.getClass().getSimpleName();
        type = type.replace("JSONObject", "HashMap").replace("JSONArray", "ArrayList");
        List<String> parts = new ArrayList<>();
        if (value instanceof Map) {
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                parts.add(of(entry.getKey()) + "=" + of(((Map<?, ?>) value).get(entry.getKey())));
            }
        } else if (value instanceof Collection) {
            for (Object item : (Collection<?>) value) {
                parts.add(of(item));
            }
        } else if (value instanceof Enum || value.getClass().getName().startsWith("java.")) {
            parts.add(value.toString());
        } else {
            addFields(value, parts);
        }
        if (value instanceof HashMap || value instanceof HashSet) {
            Collections.sort(parts);
        }
        return type + parts;
    }

    private static void addFields(Object value, List<String> parts)
            throws ReflectiveOperationException {
        for (Class<?> type = value.getClass(); type != Object.class; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                boolean stored = (field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0;
                // An error's time is the writer's clock.
                if (stored && !field.getName().equals("timSecs")) {
                    field.setAccessible(true);
                    parts.add(field.getName() + "=" + of(field.get(value)));
                }
            }
        }
    }
}
