package jstorm.bridge;

import java.lang.reflect.Field;

/** Reaches the members of the jar's classes that are hidden, or whose types some builds relocate. */
final class Reflection {
    private Reflection() {}

    /** Null if neither this version of the class nor a superclass has the field. */
    static Field field(Class<?> type, String name) {
        try {
            Field field = type.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (NoSuchFieldException absent) {
            return type.getSuperclass() == null ? null : field(type.getSuperclass(), name);
        }
    }

    static Object read(Object target, String field) throws IllegalAccessException {
        return field(target.getClass(), field).get(target);
    }

    static Object call(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }
}
