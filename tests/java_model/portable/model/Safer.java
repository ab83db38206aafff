package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import storm.trident.TridentTopology;
import storm.trident.operation.BaseFunction;
import storm.trident.operation.TridentCollector;
import storm.trident.tuple.TridentTuple;

/** Slips that stock answers with a wrong result or a timeout. Needs two workers. */
@SuppressWarnings({"serial", "deprecation"})
final class Safer implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        keysThatHashByIdentity(builder);
        secondAck(builder);
        StormTopology topology = builder.createTopology();
        Main.merge(topology, nullKeyInTrident());
        // No bolt subscribes to its prepare phase.
        Main.merge(topology, Batch.summing("safer", new Batch.Total(), 1));
        return topology;
    }

    /** A task that gets a key from only one of the two workers is left with it unpaired. */
    private static void keysThatHashByIdentity(TopologyBuilder builder) {
        builder.setSpout("safer-keys", new Source("default(key)") {
            @Override
            void start() {
                for (TimeUnit unit : TimeUnit.values()) {
                    out.emit(new Values(unit));
                    out.emit(new Values(new byte[] {(byte) unit.ordinal()}));
                }
            }
        }, 2);
        builder.setBolt("safer-pairs", new Step("default(key)") {
            private final Set<String> seen = new HashSet<>();

            @Override
            public void execute(Tuple tuple) {
                if (!seen.add(Describe.value(tuple.getValue(0)))) {
                    out.emit(new Values("paired"));
                }
            }
        }, 3).fieldsGrouping("safer-keys", new Fields("key"));
        builder.setBolt("safer-paired", new Step() {
            private int pairs;

            @Override
            public void execute(Tuple tuple) {
                if (++pairs == 2 * TimeUnit.values().length) {
                    journal.note("both workers agree on every enum and array key");
                }
            }
        }).globalGrouping("safer-pairs");
    }

    private static void secondAck(TopologyBuilder builder) {
        builder.setSpout("safer-root", new Source("default(fails)") {
            @Override
            void start() {
                out.emit(new Values(false), "acked twice");
                out.emit(new Values(true), "failed elsewhere, then acked");
            }
        });
        builder.setBolt("safer-twice", new Step() {
            @Override
            public void execute(Tuple tuple) {
                if (tuple.getBoolean(0)) {
                    CompletableFuture.runAsync(() -> out.fail(tuple), work -> new Thread(work).start()).join();
                }
                out.ack(tuple);
                out.ack(tuple);
            }
        }, 2).allGrouping("safer-root");
    }

    /** The first attempt of the only batch has a null key. */
    private static StormTopology nullKeyInTrident() {
        TridentTopology topology = new TridentTopology();
        topology.newStream("safer", new Trident.Sentences("safer", "a b"))
                .each(new Fields("sentence"), new BaseFunction() {
                    private boolean slipped;

                    @Override
                    public void execute(TridentTuple tuple, TridentCollector out) {
                        out.emit(new Values(slipped ? "key" : null));
                        slipped = true;
                    }
                }, new Fields("key"))
                .partitionBy(new Fields("key"))
                .each(new Fields("key"), new Trident.Noting("safer", "got"))
                .parallelismHint(2);
        return topology.build();
    }
}
