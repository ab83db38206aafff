package jstorm.bridge;

import backtype.storm.task.GeneralTopologyContext;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.MessageId;
import backtype.storm.tuple.TupleImplExt;
import java.util.Collections;
import java.util.List;

/** One stream of one source task, as one bolt task receives it. */
final class Origin {
    static final String SYSTEM_COMPONENT = "__system";
    static final String TICK_STREAM = "__tick";
    /** The one constructor that reads no clock is missing from 2.1.1. */
    private static final boolean COPIES = hasCopyConstructor();

    final GeneralTopologyContext context;
    final int sourceTask;
    final String component;
    final String stream;
    /** Null for a stream that was not declared. */
    final Fields fields;
    /** 2.4.0's windows rely on every bolt passing these on. */
    final boolean isWatermark;
    final Counts counts;
    /** Tuples copy their source, stream and time from it. */
    final TupleImplExt prototype;

    Origin(Executor receiver, int sourceTask, String component, String stream, Fields fields, Counts counts) {
        this.context = receiver.context;
        this.sourceTask = sourceTask;
        this.component = component;
        this.stream = stream;
        this.fields = fields;
        this.counts = counts;
        isWatermark = stream.equals("WATERMARK") && receiver.worker.fieldsOf(receiver.component, stream) != null;
        prototype = COPIES ? new TupleImplExt(context, Collections.emptyList(), sourceTask, stream, null) : null;
        if (COPIES) {
            prototype.setTargetTaskId(receiver.taskId);
        }
    }

    void setTime(long ms) {
        if (COPIES) {
            prototype.setCreationTimeStamp(ms);
        }
    }

    BridgeTuple tuple(List<Object> values, long root, long edge, long[] anchors) {
        counts.received++;
        BridgeTuple tuple = COPIES ? new BridgeTuple(this, values, prototype) : new BridgeTuple(this, values);
        tuple.root = root;
        tuple.edges = edge;
        tuple.anchors = anchors;
        return tuple;
    }

    private static boolean hasCopyConstructor() {
        try {
            TupleImplExt.class.getConstructor(GeneralTopologyContext.class, List.class, MessageId.class, TupleImplExt.class);
            return true;
        } catch (NoSuchMethodException absent) {
            return false;
        }
    }
}
