package example;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import java.util.Properties;

/**
 * Counts words. It knows only backtype.storm, so the same jar runs here and on stock JStorm.
 *
 * <pre>
 * jstorm jar word-count.jar example.WordCount NAME [OPTION=VALUE...]
 *   workers=1     worker processes
 *   acked=true    track each sentence until all its words are counted
 *   file=PATH     text on the workers' hosts; without it, a rhyme at ten lines a second
 *   passes=1      times through the file; 0 goes on until a file named "stop" appears in out
 *   out=DIR       where tasks report their progress, and the counts when the topology is killed
 * </pre>
 */
public final class WordCount {
    private WordCount() {}

    @SuppressWarnings("deprecation") // JStorm marks shuffleGrouping, which every topology uses.
    public static void main(String[] args) throws Exception {
        Properties options = new Properties();
        for (int i = 1; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            if (pair.length != 2 || !pair[0].matches("workers|acked|file|passes|out")) {
                throw new IllegalArgumentException("unknown option " + args[i]);
            }
            options.setProperty(pair[0], pair[1]);
        }
        int workers = Integer.parseInt(options.getProperty("workers", "1"));
        boolean acked = Boolean.parseBoolean(options.getProperty("acked", "true"));
        String file = options.getProperty("file");
        long passes = Long.parseLong(options.getProperty("passes", file == null ? "0" : "1"));
        String out = options.getProperty("out");

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("sentences", new SentenceSpout(file, passes, acked, out), 1);
        builder.setBolt("split", new SplitBolt(acked), 2).shuffleGrouping("sentences");
        builder.setBolt("count", new CountBolt(acked, out), 2)
                .fieldsGrouping("split", new Fields("word"));

        Config conf = new Config();
        conf.setNumWorkers(workers);
        conf.setNumAckers(acked ? workers : 0);
        if (acked) {
            conf.setMaxSpoutPending(10_000);
        }
        String name = args.length > 0 ? args[0] : "word-count";
        StormSubmitter.submitTopology(name, conf, builder.createTopology());
    }
}
