package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/** Java serialization for unregistered classes. */
@SuppressWarnings("serial")
final class Fallback implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.setFallBackOnJavaSerialization(true);
        TopologyBuilder builder = new TopologyBuilder();
        Crossing.add(builder, "fallback", samples -> {
            samples.put("own form", new OwnForm());
            samples.put("asList", Arrays.asList(1, new OwnForm()));
        });
        return builder.createTopology();
    }

    private static final class OwnForm implements Serializable {
        private transient String history = "made";

        private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
            in.defaultReadObject();
            history = "read by Java";
        }

        @Override
        public String toString() {
            return history;
        }
    }
}
