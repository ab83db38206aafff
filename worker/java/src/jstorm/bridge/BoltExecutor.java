package jstorm.bridge;

import backtype.storm.task.IBolt;
import com.alibaba.jstorm.utils.Pair;
import java.util.ArrayList;
import java.util.List;

/** Turns batches into calls of {@code execute}. */
final class BoltExecutor extends Executor {
    private final long[] event = new long[Native.EVENT_LENGTH];
    private IBolt bolt;
    private Caller caller;
    private BoltOutput output;
    private boolean takesBatches;
    private boolean stopped;
    /** The tuples to pass over before one is timed, and how many that one stands for. */
    private int untimed, weight;
    volatile Origins origins;

    BoltExecutor(int handle, int taskId, String component) {
        super(handle, taskId, component);
    }

    @Override
    void prepare(Object userObject) {
        bolt = (IBolt) userObject;
        caller = Caller.of(bolt);
        origins = new Origins(this);
        output = BoltOutput.of(emitter);
        takesBatches = Components.isA(bolt, "backtype.storm.topology.IRichBatchBolt")
                && (Boolean) worker.plan().component(component).get("batchMode");
        bolt.prepare(conf, context, output.collector());
    }

    @Override
    void serve() throws Exception {
        while (!stopped) {
            dispatch(Native.next(handle, event, emitter.isDirty(), 0, 0, 0, false), true);
        }
    }

    @Override
    List<Counts> counts() {
        List<Counts> counts = super.counts();
        if (origins != null) {
            origins.counts.forEach((source, streams) -> {
                if (!source.equals(Origin.SYSTEM_COMPONENT)) {
                    counts.addAll(streams.values());
                }
            });
        }
        return counts;
    }

    @Override
    void cleanUp() {
        bolt.cleanup();
    }

    private void dispatch(Object payload, boolean interruptible) throws Exception {
        switch ((int) event[0]) {
            case Native.TUPLES:
                follow(event[4]);
                Origins.Source source = origins.source((int) event[1], event[3]);
                Tuples tuples = payload instanceof byte[]
                        ? new ByteTuples((byte[]) payload, source, origins.reader, this::reject)
                        : ((HeapLane.Slice) payload).open(source);
                if (takesBatches) {
                    executeWhole(tuples);
                } else {
                    executeEach(tuples, interruptible);
                }
                break;
            case Native.TICK:
                bolt.execute(origins.tick());
                break;
            case Native.FLUSH:
                flush();
                break;
            case Native.REPLAN:
                replan();
                origins.forgetSources();
                break;
            default:
                stopped = true;
        }
    }

    private void executeEach(Tuples tuples, boolean interruptible) throws Exception {
        while (tuples.advance()) {
            if (tuples.origin.isWatermark) {
                output.emit(tuples.origin.stream, null, tuples.values);
            }
            if (untimed == 0) {
                execute(tuples.bridgeTuple());
            } else {
                untimed--;
                caller.execute(bolt, tuples);
            }
            if (interruptible && wanted() && !attend()) {
                return;
            }
        }
    }

    private void execute(BridgeTuple tuple) {
        Sample sample = null;
        if (untimed-- == 0) {
            sample = tuple.sample = new Sample(handle, weight);
        }
        bolt.execute(tuple);
        if (sample != null) {
            follow(sample.executed());
        }
    }

    private void follow(long draw) {
        untimed = (int) draw;
        weight = (int) (draw >>> 32);
    }

    /** Serves ticks, control tuples and flushes. Returns false when the task is to stop. */
    private boolean attend() throws Exception {
        while (!stopped) {
            Object payload = Native.interrupt(handle, event, emitter.isDirty());
            if (event[0] == 0) {
                return true;
            }
            dispatch(payload, false);
        }
        return false;
    }

    /** An {@code IRichBatchBolt} gets one tuple for each run of tuples on one stream. */
    private void executeWhole(Tuples tuples) {
        boolean more = tuples.advance();
        while (more) {
            Origin origin = tuples.origin;
            List<Object> pairs = new ArrayList<>();
            for (; more && tuples.origin == origin; more = tuples.advance()) {
                BridgeTuple tuple = tuples.bridgeTuple();
                pairs.add(new Pair<>(tuple.getMessageId(), tuple.getValues()));
            }
            BridgeTuple batch = origin.tuple(pairs, 0, 0, null);
            batch.setBatchTuple(true);
            execute(batch);
        }
    }

    private void reject(BridgeTuple tuple, Throwable cause) {
        Native.report(handle, Native.ERROR, component + " cannot read a tuple on stream " + tuple.origin.stream + " of "
                + tuple.origin.component + ", so its tree fails: " + Faults.describe(cause));
        output.fail(tuple);
    }
}
