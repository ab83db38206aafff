package jstorm.bridge;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.Buffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Estimates the heap that a queued tuple holds, so that large ones are queued in small numbers. It
 * reads a bounded number of fields, and calls none of the user's methods.
 */
final class Scale {
    private static final int OBJECT_BYTES = 16;
    private static final int OBJECTS_MAX = 32;
    private static final int ELEMENTS_MAX = 16;
    /** More would not slow a sender further, and a wrong guess could pass the limit of a cycle. */
    private static final int BYTES_MAX = 2 << 20;
    private static final int LARGE_BYTES = 4096;
    private static final int REMEMBERED = 16;
    private static final ClassValue<Field[]> REFERENCES = new ClassValue<Field[]>() {
        @Override
        protected Field[] computeValue(Class<?> type) {
            return referencesOf(type);
        }
    };

    /** The identities of large objects seen lately. One that tuples share costs a queue nothing. */
    private final int[] large = new int[REMEMBERED];
    private int nextLarge;
    private final Object[] visited = new Object[OBJECTS_MAX];
    private int visits;

    long weigh(List<Object> values) {
        long bytes = OBJECT_BYTES;
        for (Object value : values) {
            bytes += weighObject(value);
            while (visits > 0) {
                visited[--visits] = null;
            }
        }
        return Math.min(bytes, BYTES_MAX);
    }

    private long weighObject(Object value) {
        if (value == null || value instanceof Long || value instanceof Integer) {
            return OBJECT_BYTES;
        }
        long bytes = Math.min(BYTES_MAX, OBJECT_BYTES + weighContent(value));
        return bytes >= LARGE_BYTES && isShared(value) ? OBJECT_BYTES : bytes;
    }

    private long weighContent(Object value) {
        if (value instanceof String) {
            return ((String) value).length();
        } else if (value instanceof byte[]) {
            return ((byte[]) value).length;
        } else if (value instanceof Buffer) {
            return ((Buffer) value).capacity();
        } else if (value instanceof Object[]) {
            return visit(value) ? weighElements((Object[]) value) : 0;
        } else if (value.getClass().isArray()) {
            return (long) Long.BYTES * Array.getLength(value);
        }
        return visit(value) ? weighFields(value) : 0;
    }

    private long weighFields(Object value) {
        long bytes = 0;
        for (Field field : REFERENCES.get(value.getClass())) {
            try {
                bytes += weighObject(field.get(value));
            } catch (IllegalAccessException impossible) {
                throw new AssertionError(impossible);
            }
        }
        return bytes;
    }

    /** The first few stand for the rest, less the heaviest, which may hold what they all share. */
    private long weighElements(Object[] elements) {
        int weighed = 0;
        long bytes = 0;
        long heaviest = 0;
        while (weighed < Math.min(elements.length, ELEMENTS_MAX) && visits < OBJECTS_MAX) {
            long element = weighObject(elements[weighed++]);
            bytes += element;
            heaviest = Math.max(heaviest, element);
        }
        long typical = weighed > 1 ? (bytes - heaviest) / (weighed - 1) : bytes;
        return bytes + typical * (elements.length - weighed);
    }

    /** False for an object that this walk has seen, and once it has seen enough. */
    private boolean visit(Object value) {
        for (int i = 0; i < visits; i++) {
            if (visited[i] == value) {
                return false;
            }
        }
        if (visits == OBJECTS_MAX) {
            return false;
        }
        visited[visits++] = value;
        return true;
    }

    private boolean isShared(Object value) {
        int identity = System.identityHashCode(value);
        for (int seen : large) {
            if (seen == identity) {
                return true;
            }
        }
        large[nextLarge++ & (REMEMBERED - 1)] = identity;
        return false;
    }

    private static Field[] referencesOf(Class<?> type) {
        List<Field> references = new ArrayList<>();
        for (Class<?> permanent : new Class<?>[] {Class.class, ClassLoader.class, Thread.class, Enum.class, Reference.class}) {
            type = type != null && permanent.isAssignableFrom(type) ? null : type;
        }
        try {
            for (; type != null; type = type.getSuperclass()) {
                for (Field field : type.getDeclaredFields()) {
                    if (!field.getType().isPrimitive() && !Modifier.isStatic(field.getModifiers())) {
                        field.setAccessible(true);
                        references.add(field);
                    }
                }
            }
        } catch (RuntimeException | LinkageError closed) {
            // A closed module, or a field whose class is missing: the estimate does without.
        }
        return references.toArray(new Field[0]);
    }
}
