package jstorm.bridge;

/**
 * What one task did with one stream. Each count has one writer at a time and no synchronization, so a
 * reader may see it a moment late.
 */
final class Counts {
    /** The stream's component: the task's own for what it emits. */
    final String component;
    final String stream;
    /** By the task's own thread; for a spout's acks and fails, by the thread that takes outcomes. */
    long emitted, received, acked, failed;
    /** By other threads, under the emitter's lock. */
    long emittedElsewhere, ackedElsewhere, failedElsewhere;

    Counts(String component, String stream) {
        this.component = component;
        this.stream = stream;
    }
}
