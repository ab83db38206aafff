package jstorm.bridge;

import backtype.storm.task.ICollectorCallback;
import com.alibaba.jstorm.task.execute.spout.SpoutCollector;
import java.util.Collections;
import java.util.List;

/** A spout's collector. It extends stock's, because the control API casts to that. */
final class SpoutOutput extends SpoutCollector {
    private Emitter emitter;
    private Trees trees;
    private volatile boolean acking;
    private boolean batchMode;
    /**
     * Stock's batch mode never acks an emit that no task hears, and spouts count on that. Nor may the
     * trigger of {@code com.alibaba.jstorm.batch} get such an ack, which would make it skip a phase.
     */
    private boolean skipsUnheard;

    private SpoutOutput() {}

    /** Skips stock's constructor, which needs stock's whole task. */
    static SpoutOutput of(Emitter emitter, Object spout, Trees trees, boolean acking, boolean batchMode) {
        SpoutOutput output = (SpoutOutput) Native.allocate(SpoutOutput.class);
        output.emitter = emitter;
        output.trees = trees;
        output.batchMode = batchMode;
        output.acking = acking;
        output.skipsUnheard = batchMode || Components.isA(spout, "com.alibaba.jstorm.batch.impl.BatchSpoutTrigger");
        return output;
    }

    void setAcking(boolean acking) {
        this.acking = acking;
    }

    public List<Integer> emit(String stream, List<Object> values, Object id) {
        return send(Emitter.ROUTED, stream, values, id, false);
    }

    public List<Integer> emit(String stream, List<Object> values, Object id, ICollectorCallback callback) {
        return Emitter.callBack(callback, stream, emit(stream, values, id), values);
    }

    public void emitDirect(int task, String stream, List<Object> values, Object id) {
        send(task, stream, values, id, false);
    }

    public void emitDirect(int task, String stream, List<Object> values, Object id, ICollectorCallback callback) {
        Emitter.callBack(callback, stream, send(task, stream, values, id, false), values);
    }

    public List<Integer> emitCtrl(String stream, List<Object> values, Object id) {
        return send(Emitter.ROUTED, stream, values, id, true);
    }

    public void emitDirectCtrl(int task, String stream, List<Object> values, Object id) {
        send(task, stream, values, id, true);
    }

    public void reportError(Throwable error) {
        emitter.task.fail(error);
    }

    /** Order is kept for each target across streams, which is all that callers need of a flush. */
    public void flush() {}

    private List<Integer> send(int task, String streamName, List<Object> values, Object id, boolean urgent) {
        boolean tracked = id != null && acking;
        List<Integer> targets;
        Outbox box = emitter.enter();
        try {
            Outbox.Stream stream = box.stream(streamName);
            if (skipsUnheard && task == Emitter.ROUTED && !stream.hasSubscribers()) {
                return Collections.emptyList();
            }
            long root = tracked ? trees.open(box, id, values, stream.counts) : 0;
            targets = box.send(stream, task, values, root, null, urgent);
            if (tracked) {
                box.open(root);
            }
        } finally {
            emitter.leave(box);
        }
        // With no ackers, stock acks at once in plain mode, and never in batch mode.
        if (id != null && !tracked && !batchMode) {
            trees.ack(id, values);
        }
        return targets;
    }
}
