package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.FailedException;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.batch.BatchId;
import com.alibaba.jstorm.batch.BatchTopologyBuilder;
import com.alibaba.jstorm.batch.IBatchSpout;
import com.alibaba.jstorm.batch.ICommitter;
import com.alibaba.jstorm.batch.IPostCommit;
import com.alibaba.jstorm.batch.IPrepareCommit;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** The phases of {@code com.alibaba.jstorm.batch}. The second commit fails and is reverted. */
@SuppressWarnings({"serial", "rawtypes"})
final class Batch implements Scenario {
    private static final int BATCHES = 3;

    @Override
    public StormTopology build(Config conf) {
        return summing("batch", new PreparedTotal(), 2);
    }

    static StormTopology summing(String name, Total total, int tasks) {
        BatchTopologyBuilder builder = new BatchTopologyBuilder(name);
        builder.setSpout(name + "-numbers", new Numbers(), tasks);
        builder.setBolt(name + "-sum", total, tasks).fieldsGrouping(name + "-numbers", new Fields("n"));
        return builder.getTopologyBuilder().createTopology();
    }

    private abstract static class Phases extends BaseBasicBolt implements ICommitter {
        private transient Journal journal;

        @Override
        public void prepare(Map conf, TopologyContext context) {
            journal = new Journal(conf, Journal.name(context, context.getThisTaskId()));
        }

        void note(BatchId id, String fact) {
            if (id.getId() <= BATCHES) {
                journal.note("batch " + id.getId() + " " + fact);
            } else {
                Utils.sleep(100);
            }
        }

        @Override
        public void revert(BatchId id, byte[] committed) {
            note(id, "reverts " + Arrays.toString(committed));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "n"));
        }
    }

    private static final class Numbers extends Phases implements IBatchSpout {
        @Override
        public void execute(Tuple trigger, BasicOutputCollector out) {
            for (int n = 1; n <= 10; n++) {
                out.emit(new Values(trigger.getValue(0), n));
            }
        }

        @Override
        public byte[] commit(BatchId id) {
            if (id.getId() == 2) {
                Utils.sleep(Trees.FAIL_DELAY_MS);
                throw new FailedException("on purpose");
            }
            return new byte[0];
        }
    }

    static class Total extends Phases implements IPostCommit {
        private final Map<Long, Integer> sums = new HashMap<>();

        @Override
        public void execute(Tuple tuple, BasicOutputCollector out) {
            sums.merge(((BatchId) tuple.getValue(0)).getId(), tuple.getInteger(1), Integer::sum);
        }

        @Override
        public byte[] commit(BatchId id) {
            int sum = sums.remove(id.getId());
            note(id, "commits " + sum);
            return new byte[] {(byte) sum};
        }

        @Override
        public void postCommit(BatchId id, BasicOutputCollector out) {
            note(id, "is over");
        }
    }

    private static final class PreparedTotal extends Total implements IPrepareCommit {
        @Override
        public void prepareCommit(BatchId id, BasicOutputCollector out) {
            note(id, "prepares");
        }
    }
}
