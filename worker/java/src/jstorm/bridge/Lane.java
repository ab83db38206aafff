package jstorm.bridge;

import java.util.Collections;
import java.util.List;

/**
 * The tuples on their way to one task.
 *
 * <p>The writer only appends, and publishes its progress with a release store. So another thread that
 * holds the lock can ship what is published, without stopping the writer.
 */
abstract class Lane {
    static final int TUPLES_MAX = 512;
    static final int BYTES_MAX = 32 << 10;

    final List<Integer> asTargets;
    final int handle;
    final int target;
    final boolean urgent;
    /** Set by {@link #ship}, under the lock. */
    boolean overdrawn;
    private final Outbox box;
    private boolean begun;

    Lane(Outbox box, int target, boolean urgent) {
        this.box = box;
        this.target = target;
        this.urgent = urgent;
        handle = box.emitter.handle;
        asTargets = Collections.singletonList(target);
    }

    /** The tuple is in one tree, or in those of {@code trees}, or in none. */
    abstract void append(Outbox.Stream stream, List<Object> values, long root, long edge, long[] trees);

    /** Ships what is published and not yet shipped, if anything. Call with the lock held. */
    abstract boolean ship();

    /** Drops the shipped batch, so that the next append calls {@link #rollOver}. */
    abstract void clear();

    /** Starts a batch whose first tuple will be this one. */
    abstract void begin(Outbox.Stream stream, List<Object> first);

    /** Call as the writer, with the lock held. */
    final void end() {
        ship();
        clear();
        begun = false;
        box.overdrawn |= overdrawn;
        overdrawn = false;
    }

    final void rollOver(Outbox.Stream stream, List<Object> first) {
        box.emitter.lock.lock();
        try {
            if (!begun) {
                box.noteBegun(this);
            }
            end();
            begun = true;
            begin(stream, first);
        } finally {
            box.emitter.lock.unlock();
        }
    }

    final void shipNow() {
        box.emitter.locked(this::ship);
    }
}
