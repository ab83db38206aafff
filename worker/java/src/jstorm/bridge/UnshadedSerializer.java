package jstorm.bridge;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.util.List;

/** A {@link Surrogate} for an API jar that leaves Kryo in its own package, as 2.1.1 does. */
final class UnshadedSerializer extends Serializer<Object> {
    private final Surrogate surrogate;

    UnshadedSerializer(Surrogate surrogate) {
        this.surrogate = surrogate;
    }

    @Override
    public void write(Kryo kryo, Output output, Object value) {
        kryo.writeClassAndObject(output, surrogate.flatten(value));
    }

    @Override
    public Object read(Kryo kryo, Input input, Class<Object> type) {
        return surrogate.rebuild(Plan.<List<Object>>cast(kryo.readClassAndObject(input)));
    }
}
