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
    private static final int NULLS_SKIPPED_MAX = 16;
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
    private int objectsLeft;

    long weigh(List<Object> values) {
        long bytes = OBJECT_BYTES;
        for (Object value : values) {
            objectsLeft = OBJECTS_MAX;
            bytes += weighObject(value);
        }
        return bytes;
    }

    private long weighObject(Object value) {
        if (value == null || value instanceof Long || value instanceof Integer || --objectsLeft < 0) {
            return OBJECT_BYTES;
        }
        long bytes = Math.min(Integer.MAX_VALUE, OBJECT_BYTES + weighContent(value));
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
            return weighElements((Object[]) value);
        } else if (value.getClass().isArray()) {
            return (long) Long.BYTES * Array.getLength(value);
        }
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

    /** The first element stands for all that look to be there. */
    private long weighElements(Object[] elements) {
        int looked = Math.min(elements.length, NULLS_SKIPPED_MAX);
        int present = 0;
        Object first = null;
        for (int i = looked - 1; i >= 0; i--) {
            Object element = elements[i];
            if (element != null) {
                present++;
                first = element;
            }
        }
        return present == 0 ? 0 : weighObject(first) * ((long) elements.length * present / looked);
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
