package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.serialization.types.ListDelegateSerializer;
import backtype.storm.topology.TopologyBuilder;
import com.alibaba.jstorm.esotericsoftware.kryo.Kryo;
import com.alibaba.jstorm.esotericsoftware.kryo.io.Output;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;

/** A replaced {@code topology.tuple.serializer} sees every tuple, however plain its values. */
@SuppressWarnings({"serial", "rawtypes", "unchecked"})
final class Replaced implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.put(Config.TOPOLOGY_TUPLE_SERIALIZER, Shouting.class.getName());
        TopologyBuilder builder = new TopologyBuilder();
        Crossing.add(builder, "replaced", samples -> samples.put("plain", "whisper"));
        return builder.createTopology();
    }

    public static final class Shouting extends ListDelegateSerializer {
        @Override
        public void write(Kryo kryo, Output output, Collection values) {
            List<Object> copy = new ArrayList<>(values);
            Collections.replaceAll(copy, "whisper", "SHOUT");
            super.write(kryo, output, copy);
        }
    }
}
