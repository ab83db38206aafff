package example;

import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.tuple.Tuple;
import java.util.HashMap;
import java.util.Map;

/** Counts the words that the fields grouping sends to this task. */
final class CountBolt extends BaseRichBolt {
    private static final long serialVersionUID = 1L;

    private final boolean tracked;
    private final String out;

    private transient OutputCollector collector;
    private transient Map<String, long[]> counts;
    private transient Report report;
    private transient Report.Counter words;

    CountBolt(boolean tracked, String out) {
        this.tracked = tracked;
        this.out = out;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
        this.collector = collector;
        counts = new HashMap<>();
        report = new Report(out, context);
        words = report.counter("words");
        report.start();
    }

    @Override
    public void execute(Tuple word) {
        counts.computeIfAbsent(word.getString(0), first -> new long[1])[0]++;
        words.add(1);
        if (tracked) {
            collector.ack(word);
        }
    }

    @Override
    public void cleanup() {
        report.writeCounts(counts);
        report.close();
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
