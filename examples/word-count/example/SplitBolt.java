package example;

import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.Map;

/** Emits each word of a sentence. */
final class SplitBolt extends BaseRichBolt {
    private static final long serialVersionUID = 1L;

    private final boolean tracked;
    private transient OutputCollector collector;

    SplitBolt(boolean tracked) {
        this.tracked = tracked;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
        this.collector = collector;
    }

    @Override
    public void execute(Tuple sentence) {
        for (String word : sentence.getString(0).split(" ")) {
            if (word.isEmpty()) {
                continue;
            }
            if (tracked) {
                collector.emit(sentence, new Values(word));
            } else {
                collector.emit(new Values(word));
            }
        }
        if (tracked) {
            collector.ack(sentence);
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("word"));
    }
}
