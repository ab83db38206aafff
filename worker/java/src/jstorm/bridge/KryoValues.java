package jstorm.bridge;

import backtype.storm.serialization.KryoValuesDeserializer;
import backtype.storm.serialization.KryoValuesSerializer;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/**
 * The API jar's Kryo, for one thread at a time. It is set up on first use, which many tasks never reach,
 * and again after a failure, which may leave it in the middle of an object.
 */
final class KryoValues {
    private final KryoSetup setup;
    private KryoValuesSerializer serializer;
    private KryoValuesDeserializer deserializer;
    private boolean decided;
    private boolean takesWholeTuples;

    KryoValues(Worker worker) {
        setup = KryoSetup.of(worker);
    }

    /** Whether to call {@link #writeTuple} and encode nothing else. */
    boolean takesWholeTuples() {
        if (!decided) {
            try {
                takesWholeTuples = setup.takesWholeTuples();
            } catch (ReflectiveOperationException | RuntimeException | LinkageError cause) {
                throw new IllegalArgumentException("Kryo cannot be set up; check topology.kryo.register", cause);
            }
            decided = true;
        }
        return takesWholeTuples;
    }

    byte[] write(Object value) {
        try {
            return serializer().serializeObject(value);
        } catch (Exception | LinkageError | StackOverflowError cause) {
            throw unwritable(value.getClass().getName(), cause);
        }
    }

    byte[] writeTuple(List<Object> values) {
        try {
            return serializer().serialize(values);
        } catch (Exception | LinkageError | StackOverflowError cause) {
            Object[] classes = values.stream().map(value -> value == null ? null : value.getClass().getName()).toArray();
            throw unwritable("tuple of " + Arrays.toString(classes), cause);
        }
    }

    Object read(byte[] bytes) throws IOException {
        try {
            return deserializer().deserializeObject(bytes);
        } catch (Exception | LinkageError | StackOverflowError cause) {
            String type = classOf(bytes);
            deserializer = null;
            throw new IOException("Kryo cannot read a " + type, cause);
        }
    }

    List<Object> readTuple(byte[] bytes) throws IOException {
        try {
            return deserializer().deserialize(bytes);
        } catch (Exception | LinkageError | StackOverflowError cause) {
            deserializer = null;
            throw new IOException("Kryo cannot read the tuple", cause);
        }
    }

    private IllegalArgumentException unwritable(String what, Throwable cause) {
        serializer = null;
        return new IllegalArgumentException("Kryo cannot write a " + what, cause);
    }

    private String classOf(byte[] bytes) {
        try {
            return new KryoHandle(deserializer).classOf(bytes);
        } catch (ReflectiveOperationException | RuntimeException unknown) {
            // The class itself is at fault then, and the first error names it.
            return "value";
        }
    }

    private KryoValuesSerializer serializer() throws ReflectiveOperationException {
        if (serializer == null) {
            serializer = setup.newSerializer();
        }
        return serializer;
    }

    private KryoValuesDeserializer deserializer() throws ReflectiveOperationException {
        if (deserializer == null) {
            deserializer = setup.newDeserializer();
        }
        return deserializer;
    }
}
