package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import com.alibaba.jstorm.esotericsoftware.kryo.Kryo;
import com.alibaba.jstorm.esotericsoftware.kryo.Serializer;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Input;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Output;
import java.util.Arrays;

/** Tuples that stock loses, and then one that it delivers. */
@SuppressWarnings({"serial", "deprecation"})
final class Losses implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.registerSerialization(Unreadable.class, Refusing.class);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("losses-source", new Source("default(case)") {
            @Override
            void start() {
                for (String name : new String[] {"null key", "not aimed", "unreadable", "asList", "sound"}) {
                    out.emit(new Values(name), name);
                }
            }
        });
        builder.setBolt("losses-emitter", new Step("keyed(key)", "direct aimed(key)", "crossing(value)") {
            @Override
            public void execute(Tuple tuple) {
                String name = tuple.getString(0);
                if (name.equals("null key")) {
                    out.emit("keyed", tuple, new Values((Object) null));
                } else if (name.equals("not aimed")) {
                    out.emit("aimed", tuple, new Values(name));
                } else if (name.equals("unreadable")) {
                    out.emit("crossing", tuple, new Values(new Unreadable()));
                } else if (name.equals("asList")) {
                    out.emit("crossing", tuple, new Values(Arrays.asList(1, 2)));
                } else {
                    out.emit("keyed", tuple, new Values(name));
                    out.emit("crossing", tuple, new Values(name));
                }
                out.ack(tuple);
            }
        }).shuffleGrouping("losses-source");
        builder.setBolt("losses-sink", Step.acking(), 2)
                .fieldsGrouping("losses-emitter", "keyed", new Fields("key"))
                .directGrouping("losses-emitter", "aimed")
                .allGrouping("losses-emitter", "crossing");
        return builder.createTopology();
    }

    public static final class Unreadable {}

    public static final class Refusing extends Serializer<Unreadable> {
        @Override
        public void write(Kryo kryo, Output output, Unreadable value) {
            output.writeString("some bytes");
        }

        @Override
        public Unreadable read(Kryo kryo, Input input, Class<Unreadable> type) {
            throw new IllegalStateException("refused on purpose");
        }
    }
}
