package jstorm.bridge;

/** A tuple that is being timed. Rust says which ones are, in {@code metrics/timing.rs}. */
final class Sample {
    private final int handle;
    private final int weight;
    private boolean executing = true;
    private long processNanos = -1;
    private final long began = System.nanoTime();

    Sample(int handle, int weight) {
        this.handle = handle;
        this.weight = weight;
    }

    /** Call on the task's own thread. Returns the next draw. */
    long executed() {
        long executeNanos = System.nanoTime() - began;
        executing = false;
        return Native.sampled(handle, executeNanos, processNanos, weight);
    }

    /** Inside {@code execute}, a call to Rust would add to the time being measured. */
    void answered(boolean onOwnThread) {
        long nanos = System.nanoTime() - began;
        if (onOwnThread && executing) {
            processNanos = nanos;
        } else {
            Native.processed(handle, nanos, weight);
        }
    }
}
