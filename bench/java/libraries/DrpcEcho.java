package libraries;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.drpc.DRPCSpout;
import backtype.storm.drpc.ReturnResults;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.DRPCClient;
import backtype.storm.utils.Utils;

/** Serves the function "exclaim": BATCHED, which sets task.batch.tuple. */
public final class DrpcEcho {
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("requests", new DRPCSpout("exclaim"));
        builder.setBolt("exclaim", new Exclaim()).globalGrouping("requests");
        builder.setBolt("return", new ReturnResults()).globalGrouping("exclaim");
        Config conf = new Config();
        conf.setNumWorkers(1);
        conf.put("task.batch.tuple", Boolean.parseBoolean(args[0]));
        StormSubmitter.submitTopology("drpc", conf, builder.createTopology());
    }

    static final class Exclaim extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple request, BasicOutputCollector collector) {
            collector.emit(new Values(request.getString(0) + "!", request.getValue(1)));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("result", "return-info"));
        }
    }

    /** Calls one at a time and prints the nanoseconds of each: HOST PORT WARM_UP_MILLIS MILLIS. */
    public static final class Caller {
        public static void main(String[] args) throws Exception {
            DRPCClient client = new DRPCClient(Utils.readStormConfig(), args[0], Integer.parseInt(args[1]));
            // The first call waits for the topology to start.
            callFor(client, 0);
            callFor(client, Long.parseLong(args[2]));
            System.out.print(callFor(client, Long.parseLong(args[3])));
            System.exit(0);
        }

        private static CharSequence callFor(DRPCClient client, long millis) throws Exception {
            StringBuilder times = new StringBuilder();
            long end = System.currentTimeMillis() + millis;
            do {
                String request = "call " + times.length();
                long start = System.nanoTime();
                String answer = client.execute("exclaim", request);
                times.append("nanos ").append(System.nanoTime() - start).append('\n');
                if (!answer.equals(request + "!")) {
                    throw new IllegalStateException(request + " was answered with " + answer);
                }
            } while (System.currentTimeMillis() < end);
            return times;
        }
    }
}
