package recovery;

import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Map;
import java.util.TreeSet;

/** Reads one partition of an imagined log, replays what fails, and journals every id. */
final class Source extends BaseRichSpout {
    private static final long serialVersionUID = 1;
    private static final long PERIOD_MS = 50;
    private static final long COMMIT_EVERY = 20;

    private final String folder;
    private final long epochMs;
    private final TreeSet<Long> unacked = new TreeSet<>();
    private final ArrayDeque<Long> replays = new ArrayDeque<>();
    /** The record of each attempt. */
    private final ArrayList<Long> attempts = new ArrayList<>();

    private transient SpoutOutputCollector out;
    private transient Journal journal;
    private String name;
    private File offsetFile;
    private long nextRecord;
    private long committed;

    Source(String folder, long epochMs) {
        this.folder = folder;
        this.epochMs = epochMs;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
        out = collector;
        name = Journal.name("source", context.getThisTaskIndex());
        journal = new Journal(new File(folder, name));
        offsetFile = new File(folder, "offset-" + context.getThisTaskIndex());
        committed = offsetFile.exists() ? Long.parseLong(Journal.read(offsetFile)) : 0;
        nextRecord = committed;
    }

    @Override
    public void nextTuple() {
        int attempt = take();
        if (attempt < 0) {
            Utils.sleep(PERIOD_MS / 2);
        } else {
            out.emit(new Values(name + "/" + attempt), attempt);
        }
    }

    private synchronized int take() {
        if (replays.isEmpty() && Journal.nowMs() < epochMs + nextRecord * PERIOD_MS) {
            return -1;
        }
        long record = replays.isEmpty() ? nextRecord++ : replays.remove();
        unacked.add(record);
        journal.write("E " + attempts.size() + " " + record + "\n");
        attempts.add(record);
        return attempts.size() - 1;
    }

    @Override
    public synchronized void ack(Object attempt) {
        journal.write("A " + attempt + " " + Journal.nowMs() + "\n");
        unacked.remove(attempts.get((Integer) attempt));
        long offset = unacked.isEmpty() ? nextRecord : unacked.first();
        if (offset >= committed + COMMIT_EVERY) {
            try {
                Path draft = new File(offsetFile + "." + name).toPath();
                Files.write(draft, Long.toString(offset).getBytes(StandardCharsets.UTF_8));
                Files.move(draft, offsetFile.toPath(), StandardCopyOption.ATOMIC_MOVE);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            committed = offset;
        }
    }

    @Override
    public synchronized void fail(Object attempt) {
        journal.write("F " + attempt + " " + Journal.nowMs() + "\n");
        replays.add(attempts.get((Integer) attempt));
    }

    @Override
    public synchronized void close() {
        journal.write("C 0 " + Journal.nowMs() + "\n");
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("tree"));
    }
}
