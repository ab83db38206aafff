package jstorm.bridge;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;

/** Calls on the Kryo inside one of the API jar's codecs. They are reflective, since jars differ in its package. */
final class KryoHandle {
    private static final List<String> FIELDWISE_OR_BY_ADD =
            Arrays.asList("FieldSerializer", "CollectionSerializer", "MapSerializer");

    private final Object kryo;
    private final Class<?> api;

    KryoHandle(Object codec) throws ReflectiveOperationException {
        Field field = codec.getClass().getDeclaredField("_kryo");
        field.setAccessible(true);
        kryo = field.get(codec);
        api = field.getType();
    }

    /** Replaces only Kryo's own choices, never a serializer of the user's. */
    void install(List<Surrogate> surrogates) throws ReflectiveOperationException {
        Class<?> serializerType = sibling("Serializer");
        Method addDefault = api.getMethod("addDefaultSerializer", Class.class, serializerType);
        for (Surrogate surrogate : surrogates) {
            addDefault.invoke(kryo, surrogate.type, serializer(surrogate));
        }
        Method byId = api.getMethod("getRegistration", int.class);
        Object registration;
        for (int id = 0; (registration = byId.invoke(kryo, id)) != null; id++) {
            Class<?> type = (Class<?>) get(registration, "getType");
            Class<?> serializer = get(registration, "getSerializer").getClass();
            if (!isKryos(serializer) || !FIELDWISE_OR_BY_ADD.contains(serializer.getSimpleName())) {
                continue;
            }
            for (Surrogate surrogate : surrogates) {
                if (surrogate.type.isAssignableFrom(type)) {
                    registration.getClass().getMethod("setSerializer", serializerType).invoke(registration, serializer(surrogate));
                    break;
                }
            }
        }
    }

    /** Whether the user's setup leaves these classes to cross as they do by default. */
    boolean treatsAsUsual(Class<?>... types) throws ReflectiveOperationException {
        for (Class<?> type : types) {
            Class<?> serializer = api.getMethod("getSerializer", Class.class).invoke(kryo, type).getClass();
            if (!isKryos(serializer) && !serializer.getName().startsWith("backtype.storm.serialization.types.")) {
                return false;
            }
        }
        return !(Boolean) api.getMethod("getReferences").invoke(kryo);
    }

    /** The class that leads an encoded value. */
    String classOf(byte[] bytes) throws ReflectiveOperationException {
        Class<?> input = sibling("io.Input");
        Object registration = api.getMethod("readClass", input).invoke(kryo, input.getConstructor(byte[].class).newInstance(bytes));
        return ((Class<?>) get(registration, "getType")).getName();
    }

    /** Declared as an object, so that the JVM loads only the class that is used. */
    private Object serializer(Surrogate surrogate) {
        if (api.getName().startsWith("com.alibaba.jstorm.")) {
            return new ShadedSerializer(surrogate);
        }
        return new UnshadedSerializer(surrogate);
    }

    private boolean isKryos(Class<?> type) {
        return type.getName().startsWith(api.getPackage().getName());
    }

    private Class<?> sibling(String name) throws ClassNotFoundException {
        return Class.forName(api.getPackage().getName() + "." + name, false, api.getClassLoader());
    }

    private static Object get(Object target, String getter) throws ReflectiveOperationException {
        return target.getClass().getMethod(getter).invoke(target);
    }
}
