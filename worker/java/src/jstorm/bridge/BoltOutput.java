package jstorm.bridge;

import backtype.storm.task.ICollectorCallback;
import backtype.storm.task.OutputCollector;
import backtype.storm.tuple.Tuple;
import com.alibaba.jstorm.task.execute.BoltCollector;
import java.util.Collection;
import java.util.Collections;
import java.util.List;

/** A bolt's collector. It extends stock's, because the control API casts to that. */
final class BoltOutput extends BoltCollector {
    private Emitter emitter;

    private BoltOutput() {}

    /** Skips stock's constructor, which needs stock's whole task. */
    static BoltOutput of(Emitter emitter) {
        BoltOutput output = (BoltOutput) Native.allocate(BoltOutput.class);
        output.emitter = emitter;
        return output;
    }

    OutputCollector collector() {
        return new OutputCollector(this) {
            /** Stock would wrap the anchor in a list. */
            @Override
            public List<Integer> emit(String stream, Tuple anchor, List<Object> values) {
                return send(Emitter.ROUTED, stream, anchor, values, false);
            }
        };
    }

    public List<Integer> emit(String stream, Collection<Tuple> anchors, List<Object> values) {
        return send(Emitter.ROUTED, stream, anchors, values, false);
    }

    public List<Integer> emit(String stream, Collection<Tuple> anchors, List<Object> values, ICollectorCallback callback) {
        return Emitter.callBack(callback, stream, emit(stream, anchors, values), values);
    }

    public void emitDirect(int task, String stream, Collection<Tuple> anchors, List<Object> values) {
        send(task, stream, anchors, values, false);
    }

    public void emitDirect(int task, String stream, Collection<Tuple> anchors, List<Object> values, ICollectorCallback callback) {
        Emitter.callBack(callback, stream, send(task, stream, anchors, values, false), values);
    }

    public List<Integer> emitCtrl(String stream, Collection<Tuple> anchors, List<Object> values) {
        return send(Emitter.ROUTED, stream, anchors, values, true);
    }

    public void emitDirectCtrl(int task, String stream, Collection<Tuple> anchors, List<Object> values) {
        send(task, stream, anchors, values, true);
    }

    public void ack(Tuple input) {
        Outbox box = emitter.enterForAcks();
        try {
            Anchors.ack(box, input);
        } finally {
            emitter.leave(box);
        }
    }

    public void fail(Tuple input) {
        Outbox box = emitter.enterForAcks();
        try {
            Anchors.fail(box, input);
        } finally {
            emitter.leave(box);
        }
    }

    public void reportError(Throwable error) {
        emitter.task.fail(error);
    }

    /** Order is kept for each target across streams, which is all that callers need of a flush. */
    public void flush() {}

    private List<Integer> send(int task, String stream, Collection<Tuple> anchors, List<Object> values, boolean urgent) {
        if (anchors == null || anchors.size() <= 1) {
            return send(task, stream, anchors == null || anchors.isEmpty() ? null : anchors.iterator().next(), values, urgent);
        }
        return sendAnchored(task, stream, anchors, values, urgent);
    }

    private List<Integer> send(int task, String stream, Tuple anchor, List<Object> values, boolean urgent) {
        BridgeTuple parent = anchor instanceof BridgeTuple ? (BridgeTuple) anchor : null;
        if (anchor != null && (parent == null || parent.anchors != null)) {
            return sendAnchored(task, stream, Collections.singleton(anchor), values, urgent);
        }
        long root = parent == null || parent.acked ? 0 : parent.root;
        Outbox box = emitter.enter();
        try {
            List<Integer> targets = box.send(box.stream(stream), task, values, root, null, urgent);
            if (root != 0) {
                Anchors.addChildren(box, parent, box.takeEdges());
            }
            return targets;
        } finally {
            emitter.leave(box);
        }
    }

    private List<Integer> sendAnchored(int task, String stream, Collection<Tuple> anchors, List<Object> values, boolean urgent) {
        Outbox box = emitter.enter();
        try {
            return box.send(box.stream(stream), task, values, 0, anchors, urgent);
        } finally {
            emitter.leave(box);
        }
    }
}
