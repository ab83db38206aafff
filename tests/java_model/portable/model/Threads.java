package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Which thread makes which call, and user code that blocks or brings threads of its own. */
@SuppressWarnings({"serial", "deprecation"})
final class Threads implements Scenario {
    private static final int FOREIGN_THREADS = 3;
    private static final int TUPLES_PER_THREAD = 1000;

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("threads-default", watched());
        builder.setSpout("threads-single", watched()).addConfiguration("spout.single.thread", true);
        builder.setSpout("threads-pending-one", watched()).setMaxSpoutPending(1);
        builder.setSpout("threads-blocked-spout", blockedSpout());
        builder.setBolt("threads-blocked-bolt", blockedBolt()).shuffleGrouping("threads-blocked-spout");
        builder.setBolt("threads-behind", new Step()).shuffleGrouping("threads-blocked-bolt");
        builder.setSpout("threads-foreign", foreignSpout());
        builder.setBolt("threads-pool", pool(), 2).fieldsGrouping("threads-foreign", new Fields("n"));
        builder.setBolt("threads-sink", Step.acking(), 2)
                .shuffleGrouping("threads-default")
                .shuffleGrouping("threads-single")
                .shuffleGrouping("threads-pending-one")
                .fieldsGrouping("threads-pool", new Fields("n"));
        builder.setBolt("threads-tick-secs", ticked())
                .shuffleGrouping("threads-default")
                .addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        builder.setBolt("threads-tick-ms", ticked())
                .shuffleGrouping("threads-default")
                .addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 3600)
                .addConfiguration("topology.tick.tuple.freq.ms", 100);
        return builder.createTopology();
    }

    private static Source watched() {
        return new Source("default(n)") {
            private transient Thread opener;

            @Override
            void opened() {
                opener = Thread.currentThread();
            }

            @Override
            public void activate() {
                called("activate");
            }

            @Override
            void start() {
                called("nextTuple");
                out.emit(new Values(0), 0);
            }

            @Override
            public void ack(Object id) {
                called("ack");
            }

            private void called(String method) {
                journal.note(method + " on the thread of open: " + (Thread.currentThread() == opener));
            }
        };
    }

    private static Source blockedSpout() {
        return new Source("default(n)") {
            @Override
            void start() {
                out.emit(new Values(0), "while nextTuple blocks");
                journal.await("threads-blocked-spout: ack");
                journal.note("nextTuple returns");
            }
        };
    }

    private static Step blockedBolt() {
        return new Step("default(n)") {
            @Override
            public void execute(Tuple tuple) {
                out.emit(tuple, new Values("while execute blocks"));
                out.ack(tuple);
                journal.await("threads-blocked-spout: ack");
                journal.note("execute returns");
            }
        };
    }

    private static Source foreignSpout() {
        return new Source("default(n)") {
            private final Set<Object> acked = new HashSet<>();

            @Override
            void start() {
                for (int thread = 0; thread < FOREIGN_THREADS; thread++) {
                    int first = thread * TUPLES_PER_THREAD;
                    new Thread(() -> {
                        for (int n = first; n < first + TUPLES_PER_THREAD; n++) {
                            out.emit(new Values(n), n);
                        }
                    }).start();
                }
            }

            @Override
            public void ack(Object id) {
                if (!acked.add(id)) {
                    journal.note("acked twice: " + id);
                } else if (acked.size() == FOREIGN_THREADS * TUPLES_PER_THREAD) {
                    journal.note(acked.size() + " acked");
                }
            }
        };
    }

    /** Emits from the task's thread and from others at the same time. */
    private static Step pool() {
        return new Step("default(n)") {
            private transient ExecutorService pool;

            @Override
            void prepared() {
                pool = Executors.newFixedThreadPool(FOREIGN_THREADS);
            }

            @Override
            public void execute(Tuple tuple) {
                out.emit(tuple, new Values(tuple.getValue(0)));
                pool.execute(() -> {
                    out.emit(tuple, new Values(tuple.getValue(0)));
                    out.ack(tuple);
                });
            }
        };
    }

    private static Step ticked() {
        return new Step() {
            private transient Thread preparer;
            private int ticks;

            @Override
            void prepared() {
                preparer = Thread.currentThread();
            }

            @Override
            public void execute(Tuple tuple) {
                if (Thread.currentThread() != preparer) {
                    journal.note("execute left the thread of prepare");
                }
                if (isTick(tuple) && ++ticks == 2) {
                    Object value = tuple.getValueByField("rate_secs");
                    boolean isTime = Math.abs(((Number) value).longValue() - System.currentTimeMillis() / 1000) < 600;
                    journal.note("tick from " + tuple.getSourceComponent() + " task " + tuple.getSourceTask() + " with "
                            + tuple.getFields() + ", " + value.getClass().getSimpleName() + ", the time: " + isTime);
                }
                out.ack(tuple);
            }
        };
    }
}
