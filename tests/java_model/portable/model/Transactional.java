package model;

import backtype.storm.Config;
import backtype.storm.coordination.BatchOutputCollector;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.FailedException;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseTransactionalBolt;
import backtype.storm.topology.base.BaseTransactionalSpout;
import backtype.storm.transactional.ITransactionalSpout;
import backtype.storm.transactional.TransactionAttempt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import java.math.BigInteger;
import java.util.Map;

/** Transactions commit whole and in order, though the second fails at its first attempt. */
@SuppressWarnings({"serial", "rawtypes", "deprecation"})
final class Transactional implements Scenario {
    private static final int TRANSACTIONS = 3;

    @Override
    public StormTopology build(Config conf) {
        // Named in full, since an import of a deprecated class is a warning that cannot be suppressed.
        backtype.storm.transactional.TransactionalTopologyBuilder builder =
                new backtype.storm.transactional.TransactionalTopologyBuilder(
                        "transactional", "transactional-source", new Numbers(), 2);
        builder.setBolt("transactional-part", new Part(), 3).fieldsGrouping("transactional-source", new Fields("n"));
        builder.setCommitterBolt("transactional-total", new Total()).globalGrouping("transactional-part");
        return builder.buildTopology();
    }

    private static final class Numbers extends BaseTransactionalSpout<Integer> {
        @Override
        public ITransactionalSpout.Coordinator<Integer> getCoordinator(Map conf, TopologyContext context) {
            return new ITransactionalSpout.Coordinator<Integer>() {
                private int started;

                @Override
                public Integer initializeTransaction(BigInteger id, Integer previous) {
                    started = id.intValue();
                    return started * 10;
                }

                @Override
                public boolean isReady() {
                    Utils.sleep(10);
                    return started < TRANSACTIONS;
                }

                @Override
                public void close() {}
            };
        }

        @Override
        public ITransactionalSpout.Emitter<Integer> getEmitter(Map conf, TopologyContext context) {
            return new ITransactionalSpout.Emitter<Integer>() {
                @Override
                public void emitBatch(TransactionAttempt attempt, Integer size, BatchOutputCollector out) {
                    for (int n = 1; n <= size; n++) {
                        out.emit(new Values(attempt, n));
                    }
                }

                @Override
                public void cleanupBefore(BigInteger id) {}

                @Override
                public void close() {}
            };
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("attempt", "n"));
        }
    }

    private abstract static class Adding extends BaseTransactionalBolt {
        final Journal journal = new Journal("transactional");
        transient BatchOutputCollector out;
        transient TransactionAttempt attempt;
        int taskIndex;
        int sum;

        @Override
        public void prepare(Map conf, TopologyContext context, BatchOutputCollector out, TransactionAttempt attempt) {
            this.out = out;
            this.attempt = attempt;
            this.taskIndex = context.getThisTaskIndex();
        }

        @Override
        public void execute(Tuple tuple) {
            sum += tuple.getInteger(1);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("attempt", "sum"));
        }
    }

    private static final class Part extends Adding {
        @Override
        public void finishBatch() {
            if (attempt.getTransactionId().intValue() == 2 && taskIndex == 0 && !journal.has("transactional: fail")) {
                journal.note("fail 2 once");
                Utils.sleep(Trees.FAIL_DELAY_MS);
                throw new FailedException();
            }
            out.emit(new Values(attempt, sum));
        }
    }

    private static final class Total extends Adding {
        @Override
        public void finishBatch() {
            int id = attempt.getTransactionId().intValue();
            journal.note("commit " + id + " sums to " + sum + ", after the one before: "
                    + journal.has("transactional: commit " + (id - 1)));
        }
    }
}
