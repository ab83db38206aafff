package jstorm.bridge;

import backtype.storm.serialization.KryoValuesDeserializer;
import backtype.storm.serialization.KryoValuesSerializer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How every Kryo of this worker is made. Class ids must be the same for all writers and readers. */
final class KryoSetup {
    private static final String REGISTER = "topology.kryo.register";
    /** What {@link ValueWriter} encodes by itself. */
    private static final Class<?>[] COMMON_TYPES = {
        String.class, Boolean.class, Byte.class, Short.class, Integer.class, Long.class, Float.class, Double.class,
        Character.class, byte[].class, ArrayList.class, HashMap.class,
    };
    private static KryoSetup instance;

    private final Map<String, Object> conf;
    private final ClassLoader loader;
    private final boolean customized;
    private List<Surrogate> surrogates;
    private Boolean takesWholeTuples;

    private KryoSetup(Map<String, Object> workerConf, ClassLoader loader) {
        this.loader = loader;
        conf = new HashMap<>(workerConf);
        Map<String, Object> registrations = registrations(conf.get(REGISTER));
        Collection<?> decorators = (Collection<?>) conf.get("topology.kryo.decorators");
        customized = !registrations.isEmpty() || (decorators != null && !decorators.isEmpty())
                || !"backtype.storm.serialization.DefaultKryoFactory".equals(conf.get("topology.kryo.factory"));
        // Stock's worker adds this one itself, because the class is not public.
        registrations.putIfAbsent("java.nio.HeapByteBuffer", "backtype.storm.serialization.KryoByteBufferSerializer");
        conf.put(REGISTER, registrations);
    }

    /** Made from the worker's conf. A task's conf would replace the merged registrations with its component's. */
    static synchronized KryoSetup of(Worker worker) {
        if (instance == null) {
            instance = new KryoSetup(worker.conf, worker.loader);
        }
        return instance;
    }

    /** Whether the user's Kryo must see common types too, which otherwise bypass it. */
    synchronized boolean takesWholeTuples() throws ReflectiveOperationException {
        if (takesWholeTuples == null) {
            takesWholeTuples =
                    !"backtype.storm.serialization.types.ListDelegateSerializer".equals(conf.get("topology.tuple.serializer"))
                            || (customized && !new KryoHandle(newSerializer()).treatsAsUsual(COMMON_TYPES));
        }
        return takesWholeTuples;
    }

    KryoValuesSerializer newSerializer() throws ReflectiveOperationException {
        return complete(new KryoValuesSerializer(conf));
    }

    KryoValuesDeserializer newDeserializer() throws ReflectiveOperationException {
        return complete(new KryoValuesDeserializer(conf));
    }

    private <T> T complete(T codec) throws ReflectiveOperationException {
        new KryoHandle(codec).install(surrogates());
        return codec;
    }

    private synchronized List<Surrogate> surrogates() {
        if (surrogates == null) {
            surrogates = Surrogate.all(loader);
        }
        return surrogates;
    }

    /** The setting is a map from class to serializer, or a list of such maps and of class names. */
    private static Map<String, Object> registrations(Object setting) {
        Map<String, Object> registrations = new HashMap<>();
        for (Object item : setting instanceof List ? (List<?>) setting : Collections.singleton(setting)) {
            if (item instanceof Map) {
                registrations.putAll(Plan.cast(item));
            } else if (item != null) {
                registrations.put((String) item, null);
            }
        }
        return registrations;
    }
}
