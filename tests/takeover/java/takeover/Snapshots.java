package takeover;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.transactional.BatchGroupId;
import com.alibaba.jstorm.transactional.TransactionTopologyBuilder;
import com.alibaba.jstorm.transactional.bolt.ITransactionStatefulBoltExecutor;
import com.alibaba.jstorm.transactional.spout.ITransactionSpoutExecutor;
import java.io.FileWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.Map;

/** A snapshot exactly-once topology with no settings, which logs each commit: NAME FILE. */
@SuppressWarnings({"rawtypes", "serial"})
public final class Snapshots {
    private Snapshots() {}

    public static void main(String[] args) throws Exception {
        TransactionTopologyBuilder builder = new TransactionTopologyBuilder();
        builder.setSpout("numbers", new Numbers(), 1);
        builder.setBolt("count", new Count(args[1]), 1).globalGrouping("numbers");
        StormSubmitter.submitTopology(args[0], new Config(), builder.createTopology());
    }

    static final class Numbers extends BaseRichSpout implements ITransactionSpoutExecutor {
        private SpoutOutputCollector collector;
        private long next;

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void nextTuple() {
            collector.emit(new Values(next++));
            Utils.sleep(50);
        }

        @Override
        public void initState(Object state) {
            next = state == null ? 0 : (Long) state;
        }

        @Override
        public Object finishBatch() {
            return next;
        }

        @Override
        public Object commit(BatchGroupId id, Object state) {
            return state;
        }

        @Override
        public void rollBack(Object state) {
            initState(state);
        }

        @Override
        public void ackCommit(BatchGroupId id) {}

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("number"));
        }
    }

    static final class Count extends BaseRichBolt implements ITransactionStatefulBoltExecutor {
        private final String file;
        private long count;

        Count(String file) {
            this.file = file;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {}

        @Override
        public void execute(Tuple tuple) {
            count++;
        }

        @Override
        public void initState(Object state) {
            count = state == null ? 0 : (Long) state;
        }

        @Override
        public Object finishBatch() {
            return count;
        }

        @Override
        public Object commit(BatchGroupId id, Object state) {
            return state;
        }

        @Override
        public void rollBack(Object state) {
            initState(state);
        }

        /** The topology master sends this once every task has committed the batch. */
        @Override
        public void ackCommit(BatchGroupId id) {
            try (Writer out = new FileWriter(file, true)) {
                out.write(count > 0 ? count + "\n" : "");
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
