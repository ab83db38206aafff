package example;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.generated.ComponentObject;
import backtype.storm.generated.ShellComponent;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import java.io.StringReader;
import java.util.Properties;

/**
 * The word count with Python as its split bolt.
 *
 * <pre>NAME file=PATH out=DIR tasks=N taskIds=BOOL launcher=SCRIPT</pre>
 */
public final class PythonWordCount {
    private PythonWordCount() {}

    @SuppressWarnings("deprecation") // JStorm marks shuffleGrouping, which every topology uses.
    public static void main(String[] args) throws Exception {
        Properties options = new Properties();
        options.load(new StringReader(String.join("\n", args)));
        String out = options.getProperty("out");

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("sentences", new SentenceSpout(options.getProperty("file"), 0, true, out), 1);
        int tasks = Integer.parseInt(options.getProperty("tasks"));
        builder.setBolt("split", new SplitBolt(true), tasks).shuffleGrouping("sentences");
        builder.setBolt("count", new CountBolt(true, out), 2)
                .fieldsGrouping("split", new Fields("word"));
        StormTopology topology = builder.createTopology();
        ShellComponent python = new ShellComponent("sh", options.getProperty("launcher"));
        topology.get_bolts().get("split").set_bolt_object(ComponentObject.shell(python));

        Config conf = new Config();
        conf.setNumWorkers(1);
        conf.setNumAckers(1);
        conf.setMaxSpoutPending(1000 * tasks);
        conf.setMessageTimeoutSecs(120);
        conf.put("split.task.ids", Boolean.valueOf(options.getProperty("taskIds")));
        StormSubmitter.submitTopology(args[0], conf, topology);
    }
}
