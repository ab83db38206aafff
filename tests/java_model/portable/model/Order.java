package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Two tasks each send far more than a queue holds, on two streams in turn, to two tasks. */
@SuppressWarnings("serial")
final class Order implements Scenario {
    private static final int TUPLES = 30_000;
    private static final String[] STREAMS = {"even", "odd"};

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("order-source", new Source("even(n)", "odd(n)") {
            @Override
            void start() {
                for (int n = 0; n < TUPLES; n++) {
                    out.emit(STREAMS[n % 2], new Values(n));
                }
            }
        }, 2);
        builder.setBolt("order-sink", new Checker(), 2)
                .allGrouping("order-source", "even")
                .allGrouping("order-source", "odd");
        return builder.createTopology();
    }

    private static final class Checker extends Step {
        private final Map<Integer, List<Integer>> bySource = new HashMap<>();

        @Override
        public void execute(Tuple tuple) {
            List<Integer> seen = bySource.computeIfAbsent(tuple.getSourceTask(), task -> new ArrayList<>());
            seen.add(tuple.getInteger(0));
            if (seen.size() < TUPLES) {
                return;
            }
            int[] next = {0, 1};
            boolean inStreams = true;
            boolean across = true;
            for (int i = 0; i < seen.size(); i++) {
                int n = seen.get(i);
                inStreams &= n == next[n % 2];
                across &= n == i;
                next[n % 2] += 2;
            }
            String source = Journal.name(context, tuple.getSourceTask());
            journal.note(seen.size() + " from " + source + ", each stream in order: " + inStreams);
            anyTask.note("in order across streams: " + across);
        }
    }
}
