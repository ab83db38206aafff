package jstorm.bridge;

import backtype.storm.serialization.KryoValuesDeserializer;
import backtype.storm.serialization.KryoValuesSerializer;
import java.io.IOException;
import java.util.Map;

/** The API jar's Kryo, for one thread at a time. It is set up on first use, which many tasks never reach. */
final class KryoValues {
    /** Never a task's conf: class ids must be the same for every writer and reader. */
    private final Map<String, Object> workerConf;
    private KryoValuesSerializer serializer;
    private KryoValuesDeserializer deserializer;

    KryoValues(Map<String, Object> workerConf) {
        this.workerConf = workerConf;
    }

    byte[] write(Object value) {
        if (serializer == null) {
            serializer = new KryoValuesSerializer(workerConf);
        }
        try {
            return serializer.serializeObject(value);
        } catch (RuntimeException | StackOverflowError cause) {
            serializer = null;
            throw new IllegalArgumentException("Kryo cannot write a " + value.getClass().getName(), cause);
        }
    }

    Object read(byte[] bytes) throws IOException {
        if (deserializer == null) {
            deserializer = new KryoValuesDeserializer(workerConf);
        }
        return deserializer.deserializeObject(bytes);
    }
}
