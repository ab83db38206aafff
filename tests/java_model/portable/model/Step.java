package model;

import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.tuple.Tuple;
import java.util.Map;

/** A bolt that notes and acks each tuple. */
@SuppressWarnings({"serial", "rawtypes", "unchecked"})
class Step extends BaseRichBolt {
    private final String[] streams;
    transient Map<String, Object> conf;
    transient Journal journal;
    /** For what only some task sees, when it is open which. */
    transient Journal anyTask;
    transient TopologyContext context;
    transient OutputCollector out;

    /** Streams are written as for a {@link Source}. */
    Step(String... streams) {
        this.streams = streams;
    }

    static Step acking() {
        return new Step() {
            @Override
            public void execute(Tuple tuple) {
                out.ack(tuple);
            }
        };
    }

    static boolean isTick(Tuple tuple) {
        return tuple.getSourceStreamId().equals("__tick");
    }

    boolean isLocal(Tuple tuple) {
        return context.getThisWorkerTasks().contains(tuple.getSourceTask());
    }

    void prepared() {}

    @Override
    public final void prepare(Map conf, TopologyContext context, OutputCollector out) {
        this.conf = conf;
        this.journal = new Journal(conf, Journal.name(context, context.getThisTaskId()));
        this.anyTask = new Journal(conf, context.getThisComponentId());
        this.context = context;
        this.out = out;
        prepared();
    }

    @Override
    public void execute(Tuple tuple) {
        journal.note(tuple.getSourceStreamId() + " " + tuple.getValues());
        out.ack(tuple);
    }

    @Override
    public final void declareOutputFields(OutputFieldsDeclarer declarer) {
        Source.declare(declarer, streams);
    }
}
