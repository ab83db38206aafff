package recovery;

import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import java.io.File;
import java.util.Map;

/** Emits as fast as it may, and writes a dot for each thousand acks. */
final class Flood extends BaseRichSpout {
    private static final long serialVersionUID = 1;

    private final String folder;
    private transient SpoutOutputCollector out;
    private transient Journal journal;
    private long next;
    private long acked;

    Flood(String folder) {
        this.folder = folder;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
        out = collector;
        journal = new Journal(new File(folder, "flood-" + context.getThisTaskId()));
    }

    @Override
    public void nextTuple() {
        next++;
        out.emit(new Values(next), next);
    }

    @Override
    public void ack(Object id) {
        if (++acked % 1000 == 0) {
            journal.write(".");
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("number"));
    }
}
