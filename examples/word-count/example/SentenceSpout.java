package example;

import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Emits the lines of a text in turn, and again any that fail. A line's id is its turn. */
final class SentenceSpout extends BaseRichSpout {
    private static final long serialVersionUID = 1L;
    private static final String[] RHYME = {
        "the cow jumped over the moon", "the little dog laughed", "the dish ran away with the spoon"
    };

    private final String file;
    private final long passes;
    private final boolean tracked;
    private final String out;

    private transient SpoutOutputCollector collector;
    private transient String[] sentences;
    private transient long limit;
    // JStorm may call ack and fail on another thread than nextTuple.
    private transient Queue<Long> replays;
    private transient Report report;
    private transient Report.Counter emitted;
    private transient Report.Counter exhausted;
    private transient Report.Counter acked;
    private transient Report.Counter ackedIdSum;
    private transient Report.Counter failed;

    SentenceSpout(String file, long passes, boolean tracked, String out) {
        this.file = file;
        this.passes = passes;
        this.tracked = tracked;
        this.out = out;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
        this.collector = collector;
        try {
            sentences =
                    file == null ? RHYME : Files.readAllLines(Paths.get(file)).toArray(new String[0]);
        } catch (IOException e) {
            throw new UncheckedIOException("cannot read " + file, e);
        }
        limit = passes == 0 && sentences.length > 0 ? Long.MAX_VALUE : passes * sentences.length;
        replays = new ConcurrentLinkedQueue<>();
        report = new Report(out, context);
        emitted = report.counter("emitted");
        exhausted = report.counter("exhausted");
        acked = report.counter("acked");
        ackedIdSum = report.counter("acked_id_sum");
        failed = report.counter("failed");
        report.start();
    }

    @Override
    public void nextTuple() {
        Long replay = replays.poll();
        if (replay != null) {
            emit(replay);
        } else if (emitted.get() < limit && !report.stopRequested()) {
            emit(emitted.get());
            emitted.add(1);
            if (file == null) {
                Utils.sleep(100);
            }
        } else {
            exhausted.set(1);
            Utils.sleep(1);
        }
    }

    private void emit(long id) {
        Values sentence = new Values(sentences[(int) (id % sentences.length)]);
        if (tracked) {
            collector.emit(sentence, id);
        } else {
            collector.emit(sentence);
        }
    }

    @Override
    public void ack(Object id) {
        ackedIdSum.add((Long) id);
        acked.add(1);
    }

    @Override
    public void fail(Object id) {
        failed.add(1);
        replays.add((Long) id);
    }

    @Override
    public void close() {
        report.close();
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("sentence"));
    }
}
