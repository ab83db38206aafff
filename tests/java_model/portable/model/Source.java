package model;

import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.utils.Utils;
import java.util.Map;

/** A spout that emits once, in {@link #start}, and notes each ack and fail. */
@SuppressWarnings({"serial", "rawtypes"})
class Source extends BaseRichSpout {
    private final String[] streams;
    private boolean started;
    transient Journal journal;
    transient TopologyContext context;
    transient SpoutOutputCollector out;

    /** Streams are written as {@code name(field,field)}, after {@code direct } if they are. */
    Source(String... streams) {
        this.streams = streams;
    }

    static void declare(OutputFieldsDeclarer declarer, String[] streams) {
        for (String stream : streams) {
            String[] parts = stream.replace("direct ", "").split("[()]");
            declarer.declareStream(parts[0], stream.startsWith("direct "), new Fields(parts[1].split(",")));
        }
    }

    void opened() {}

    void start() {}

    /** Every {@code nextTuple} after the first. */
    void more() {
        Utils.sleep(20);
    }

    @Override
    public final void open(Map conf, TopologyContext context, SpoutOutputCollector out) {
        this.journal = new Journal(conf, Journal.name(context, context.getThisTaskId()));
        this.context = context;
        this.out = out;
        opened();
    }

    @Override
    public final void nextTuple() {
        if (started) {
            more();
        } else {
            started = true;
            start();
        }
    }

    @Override
    public void ack(Object id) {
        journal.note("ack " + id);
    }

    @Override
    public void fail(Object id) {
        journal.note("fail " + id);
    }

    @Override
    public final void declareOutputFields(OutputFieldsDeclarer declarer) {
        declare(declarer, streams);
    }
}
