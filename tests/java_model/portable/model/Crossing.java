package model;

import backtype.storm.Config;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Sends named values to a task in each worker, and notes what arrives. */
@SuppressWarnings("serial")
final class Crossing {
    private static final Map<String, List<Object>> SENT = new ConcurrentHashMap<>();

    private Crossing() {}

    /** Runs only in a worker, since values need not be serializable. */
    interface Samples extends Serializable {
        void addTo(Map<String, Object> samples);
    }

    /** Notes each value as it arrives in the other worker. */
    static void add(TopologyBuilder builder, String name, Samples samples) {
        add(builder, name, samples, true, null);
    }

    /** As {@link #add}, from a spout with a conf of its own. */
    static void add(TopologyBuilder builder, String name, Config own, Samples samples) {
        add(builder, name, samples, true, own);
    }

    /** Notes only the values that arrive changed, and how many arrived. */
    static void addChecked(TopologyBuilder builder, String name, Samples samples) {
        add(builder, name, samples, false, null);
    }

    private static void add(TopologyBuilder builder, String name, Samples samples, boolean notesAll, Config own) {
        builder.setBolt(name, new Step() {
            private int seen;

            @Override
            public void execute(Tuple tuple) {
                String key = tuple.getString(0);
                String arrived = Describe.value(tuple.getValue(1));
                if (isLocal(tuple) && tuple.getValues() != SENT.get(name + key)) {
                    anyTask.note(key + " was copied inside its worker");
                } else if (!isLocal(tuple) && (notesAll || !arrived.equals(tuple.getString(2)))) {
                    anyTask.note(key + " = " + arrived);
                }
                if (++seen == tuple.getInteger(3)) {
                    anyTask.note("all " + seen + " reached " + (isLocal(tuple) ? "their own worker" : "the other worker"));
                }
                out.ack(tuple);
            }
        }, 2).allGrouping(name + "-source");
        builder.setSpout(name + "-source", new Source("default(name,value,description,count)") {
            @Override
            void start() {
                Map<String, Object> all = new LinkedHashMap<>();
                samples.addTo(all);
                all.forEach((key, value) -> {
                    SENT.put(name + key, new Values(key, value, Describe.value(value), all.size()));
                    out.emit(SENT.get(name + key), key);
                });
            }

            @Override
            public void ack(Object id) {}

            @Override
            public Map<String, Object> getComponentConfiguration() {
                return own;
            }
        });
    }
}
