package recovery;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;

/** The twin of program.rs, with the same arguments and journals. */
public final class Audited {
    private Audited() {}

    public static void main(String[] arguments) throws Exception {
        String folder = arguments[1];
        int flooded = Integer.parseInt(arguments[4]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Source(folder, Long.parseLong(arguments[2])), 2);
        builder.setBolt("fork", new Fork(), 3).fieldsGrouping("source", new Fields("tree"));
        builder.setBolt("sink", new Sink(folder), 3).fieldsGrouping("fork", new Fields("leaf"));
        if (flooded > 0) {
            builder.setSpout("flood", new Flood(folder), 4);
            builder.setBolt("burn", new Burn(), flooded).fieldsGrouping("flood", new Fields("number"));
        }
        Config conf = new Config();
        conf.setNumWorkers(Integer.parseInt(arguments[3]));
        conf.setMaxSpoutPending(10000);
        StormSubmitter.submitTopology(arguments[0], conf, builder.createTopology());
    }

    static final class Fork extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple input, BasicOutputCollector out) {
            out.emit(new Values(input.getString(0) + "/0"));
            out.emit(new Values(input.getString(0) + "/1"));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("leaf"));
        }
    }

    static final class Burn extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple input, BasicOutputCollector out) {
            long began = System.nanoTime();
            while (System.nanoTime() - began < 50000) {
                // Keeps its thread runnable.
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
