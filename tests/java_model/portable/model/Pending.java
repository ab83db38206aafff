package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Timeouts, and the limit on open trees. */
@SuppressWarnings({"serial", "deprecation"})
final class Pending implements Scenario {
    private static final int TIMEOUT_SECS = 2;
    private static final int LIMIT = 3;
    private static final int ROUNDS = 3;

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("pending-early", forgotten())
                .addConfiguration(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS, TIMEOUT_SECS);
        // Stock starts its timeouts only after this many seconds.
        builder.setSpout("pending-timeout", forgotten())
                .addConfiguration(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS, TIMEOUT_SECS)
                .addConfiguration(Config.SUPERVISOR_WORKER_START_TIMEOUT_SECS, 1);
        builder.setBolt("pending-late", new Step() {
            @Override
            public void execute(Tuple tuple) {
                if (tuple.getSourceComponent().equals("pending-timeout")) {
                    journal.await("pending-timeout: fail");
                    out.ack(tuple);
                    journal.note("acked after the timeout");
                }
            }
        }).shuffleGrouping("pending-early").shuffleGrouping("pending-timeout");

        // When it batches, stock counts a tree only once the batch is sent, and overshoots by chance.
        builder.setSpout("pending-limited", limited())
                .setMaxSpoutPending(LIMIT)
                .addConfiguration("task.batch.tuple", false);
        builder.setBolt("pending-holder", holder())
                .shuffleGrouping("pending-limited")
                .addConfiguration("topology.tick.tuple.freq.ms", 200);
        return builder.createTopology();
    }

    private static Source forgotten() {
        return new Source("default(n)") {
            @Override
            void start() {
                out.emit(new Values(0), System.nanoTime());
            }

            @Override
            public void fail(Object emitted) {
                long waited = TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - (Long) emitted);
                journal.note("fail, and not before the timeout: " + (waited >= TIMEOUT_SECS));
            }
        };
    }

    private static Source limited() {
        return new Source("default(n)") {
            private int emitted;
            private int acked;

            @Override
            void more() {
                if (emitted < LIMIT * ROUNDS) {
                    out.emit(new Values(emitted), emitted++);
                } else {
                    super.more();
                }
            }

            @Override
            public void ack(Object id) {
                if (++acked == LIMIT * ROUNDS) {
                    journal.note(acked + " acked");
                }
            }
        };
    }

    /** Holds its tuples for a whole tick beyond the limit, which gives excess ones time to come. */
    private static Step holder() {
        return new Step() {
            private final List<Tuple> held = new ArrayList<>();
            private int ticksWhenFull;

            @Override
            public void execute(Tuple tuple) {
                if (!isTick(tuple)) {
                    held.add(tuple);
                } else if (held.size() >= LIMIT && ++ticksWhenFull % 2 == 0) {
                    journal.note("held " + held.size() + " from " + held.get(0).getValue(0));
                    held.forEach(out::ack);
                    held.clear();
                }
            }
        };
    }
}
