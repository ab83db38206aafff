package model;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Date;
import java.util.Map;
import java.util.StringJoiner;

/** Text that shows a value with the class of each of its parts. */
final class Describe {
    private Describe() {}

    static String value(Object value) {
        if (value == null) {
            return "null";
        }
        Class<?> kind = value instanceof Enum ? ((Enum<?>) value).getDeclaringClass() : value.getClass();
        String type = kind.getTypeName().replaceAll(".*\\.", "");
        StringJoiner parts = new StringJoiner(", ", type + "(", ")");
        if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, item) -> parts.add(value(key) + "=" + value(item)));
        } else if (value instanceof Collection) {
            ((Collection<?>) value).forEach(item -> parts.add(value(item)));
        } else if (value.getClass().isArray()) {
            for (int i = 0; i < Array.getLength(value); i++) {
                parts.add(value(Array.get(value, i)));
            }
        } else if (value instanceof ByteBuffer) {
            parts.add(((ByteBuffer) value).remaining() + " bytes from " + ((ByteBuffer) value).duplicate().get());
        } else if (value instanceof Date) {
            parts.add(Long.toString(((Date) value).getTime()));
        } else {
            parts.add(text(value.toString()));
        }
        return parts.toString();
    }

    private static String text(String text) {
        if (text.length() > 200) {
            return text.length() + " chars with hash " + text.hashCode();
        }
        StringBuilder ascii = new StringBuilder();
        text.chars().forEach(c -> ascii.append(c < ' ' || c > '~' ? String.format("\\u%04x", c) : (Object) (char) c));
        return ascii.toString();
    }
}
