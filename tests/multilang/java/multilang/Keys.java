package multilang;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.generated.Bolt;
import backtype.storm.generated.ComponentObject;
import backtype.storm.generated.ShellComponent;
import backtype.storm.generated.StormTopology;
import backtype.storm.testing.TestWordSpout;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;

/**
 * Sends the same keys through a Java bolt and a Python bolt, each grouped by one field and by two.
 * All but the Java bolt are bare shell components: NAME OUT KEYS_FILE LAUNCHER.
 */
public final class Keys {
    private Keys() {}

    public static final class Pairs extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple input, BasicOutputCollector collector) {
            collector.emit(new Values(input.getValue(0), "second"));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key", "other"));
        }
    }

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("given", new TestWordSpout());
        for (String language : new String[] {"java", "python"}) {
            builder.setBolt(language, new Pairs()).globalGrouping("given");
            builder.setBolt(language + "-one", new Pairs(), 3)
                    .fieldsGrouping(language, new Fields("key"));
            builder.setBolt(language + "-two", new Pairs(), 3)
                    .fieldsGrouping(language, new Fields("key", "other"));
        }
        StormTopology topology = builder.createTopology();
        topology.get_spouts().get("given").set_spout_object(shell(args[3], "Given"));
        for (Map.Entry<String, Bolt> bolt : topology.get_bolts().entrySet()) {
            if (!bolt.getKey().equals("java")) {
                String type = bolt.getKey().equals("python") ? "Pairs" : "Sink";
                bolt.getValue().set_bolt_object(shell(args[3], type));
            }
        }

        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.put("out", args[1]);
        conf.put("values", new String(Files.readAllBytes(Paths.get(args[2])), StandardCharsets.UTF_8));
        StormSubmitter.submitTopology(args[0], conf, topology);
    }

    private static ComponentObject shell(String launcher, String type) {
        return ComponentObject.shell(new ShellComponent(launcher, type));
    }
}
