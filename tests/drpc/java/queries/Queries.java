package queries;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.coordination.BatchOutputCollector;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.topology.base.BaseBatchBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.DRPCClient;
import backtype.storm.utils.Utils;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import storm.trident.TridentTopology;
import storm.trident.operation.builtin.Count;
import storm.trident.testing.Split;

/** Counts the distinct words of a request on two workers, and prints answers: linear|trident HOST PORT REQUEST... */
@SuppressWarnings({"rawtypes", "deprecation"})
public final class Queries {
    public static void main(String[] args) throws Exception {
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setMessageTimeoutSecs(120);
        StormSubmitter.submitTopology(args[0], conf, args[0].equals("linear") ? linear() : trident());
        DRPCClient client = new DRPCClient(Utils.readStormConfig(), args[1], Integer.parseInt(args[2]), 120_000);
        for (int i = 3; i < args.length; i++) {
            System.out.println("answer " + client.execute(args[0], args[i]));
        }
        System.exit(0);
    }

    private static StormTopology linear() {
        // Not imported: the deprecation cannot be suppressed there.
        backtype.storm.drpc.LinearDRPCTopologyBuilder builder = new backtype.storm.drpc.LinearDRPCTopologyBuilder("linear");
        builder.addBolt(new Words(), 2);
        builder.addBolt(new Distinct(), 2).fieldsGrouping(new Fields("id"));
        return builder.createRemoteTopology();
    }

    private static StormTopology trident() {
        TridentTopology trident = new TridentTopology();
        trident.newDRPCStream("trident")
                .each(new Fields("args"), new Split(), new Fields("word"))
                .groupBy(new Fields("word"))
                .aggregate(new Count(), new Fields("times"))
                .parallelismHint(4)
                .aggregate(new Count(), new Fields("distinct"));
        return trident.build();
    }

    static final class Words extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple request, BasicOutputCollector collector) {
            for (String word : request.getString(1).split(" ")) {
                collector.emit(new Values(request.getValue(0), word));
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "word"));
        }
    }

    static final class Distinct extends BaseBatchBolt<Object> {
        private static final long serialVersionUID = 1;
        private transient Set<String> words;
        private transient BatchOutputCollector collector;
        private transient Object id;

        @Override
        public void prepare(Map conf, TopologyContext context, BatchOutputCollector collector, Object id) {
            this.collector = collector;
            this.id = id;
            words = new HashSet<>();
        }

        @Override
        public void execute(Tuple word) {
            words.add(word.getString(1));
        }

        @Override
        public void finishBatch() {
            collector.emit(new Values(id, words.size()));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "distinct"));
        }
    }
}
