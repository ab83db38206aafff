package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.serialization.IKryoDecorator;
import backtype.storm.topology.TopologyBuilder;
import com.alibaba.jstorm.esotericsoftware.kryo.Kryo;
import com.alibaba.jstorm.esotericsoftware.kryo.Serializer;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Input;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Output;
import java.util.ArrayList;
import java.util.Collections;

/** Serializers that the topology, a decorator and a component register. */
@SuppressWarnings("serial")
final class Registered implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.registerSerialization(ByTopology.class, Signing.class);
        conf.registerSerialization(Unsigned.class);
        conf.registerDecorator(Decorator.class);
        TopologyBuilder builder = new TopologyBuilder();
        Crossing.add(builder, "registered", samples -> {
            samples.put("by the topology", new ByTopology());
            samples.put("with no serializer", new Unsigned());
            samples.put("by a decorator", new ByDecorator());
            samples.put("inside a list", new ArrayList<>(Collections.singleton(new ByTopology())));
        });
        Config own = new Config();
        own.registerSerialization(OwnedByComponent.class, Signing.class);
        Crossing.add(builder, "registered-own", own, samples -> samples.put("by a component", new OwnedByComponent()));
        return builder.createTopology();
    }

    public static class Unsigned {
        String signature = "unsigned";

        @Override
        public String toString() {
            return signature;
        }
    }

    public static final class ByTopology extends Unsigned {}

    public static final class ByDecorator extends Unsigned {}

    public static final class OwnedByComponent extends Unsigned {}

    public static final class Signing extends Serializer<Unsigned> {
        @Override
        public void write(Kryo kryo, Output output, Unsigned value) {
            output.writeString("written as " + value.getClass().getSimpleName());
        }

        @Override
        public Unsigned read(Kryo kryo, Input input, Class<Unsigned> type) {
            Unsigned value = kryo.newInstance(type);
            value.signature = input.readString();
            return value;
        }
    }

    public static final class Decorator implements IKryoDecorator {
        @Override
        public void decorate(Kryo kryo) {
            kryo.register(ByDecorator.class, new Signing());
        }
    }
}
