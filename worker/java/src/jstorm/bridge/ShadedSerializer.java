package jstorm.bridge;

import com.alibaba.jstorm.esotericsoftware.kryo.Kryo;
import com.alibaba.jstorm.esotericsoftware.kryo.Serializer;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Input;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Output;
import java.util.List;

/** A {@link Surrogate} for an API jar that has moved Kryo, as the 2.2.1 and 2.4.0 releases have. */
final class ShadedSerializer extends Serializer<Object> {
    private final Surrogate surrogate;

    ShadedSerializer(Surrogate surrogate) {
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
