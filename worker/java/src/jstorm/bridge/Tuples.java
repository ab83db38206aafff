package jstorm.bridge;

import backtype.storm.tuple.Tuple;
import java.util.List;

/** A cursor over the tuples of one batch. Public for the copies of {@link Caller}. */
public abstract class Tuples {
    Origin origin;
    List<Object> values;
    long root;
    long edge;
    long[] anchors;

    Tuples() {}

    /** Moves to the next tuple, if there is one. */
    abstract boolean advance();

    /** Call this or {@link #bridgeTuple} once for each tuple. */
    public final Tuple tuple() {
        return bridgeTuple();
    }

    final BridgeTuple bridgeTuple() {
        return origin.tuple(values, root, edge, anchors);
    }
}
