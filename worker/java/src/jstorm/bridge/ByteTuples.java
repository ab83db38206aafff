package jstorm.bridge;

import java.util.Collections;
import java.util.function.BiConsumer;

/** Reads the batch that a {@link ByteLane}, or its like in Rust, wrote. */
final class ByteTuples extends Tuples {
    private final byte[] bytes;
    private final Origins.Source source;
    private final ValueReader in;
    private final BiConsumer<BridgeTuple, Throwable> reject;
    private int position;

    ByteTuples(byte[] bytes, Origins.Source source, ValueReader in, BiConsumer<BridgeTuple, Throwable> reject) {
        this.bytes = bytes;
        this.source = source;
        this.in = in;
        this.reject = reject;
    }

    @Override
    boolean advance() {
        while (position < bytes.length) {
            // The reader is shared with the batches that interrupt this one.
            in.seek(bytes, position);
            position += 4 + in.readInt();
            int stream = in.readVarint();
            origin = stream == 0 ? source.named(in.readText()) : source.indexed(stream - 1);
            int trees = in.readVarint();
            root = 0;
            edge = 0;
            anchors = null;
            if (trees == 1) {
                root = in.readLong();
                edge = in.readLong();
            } else if (trees > 1) {
                anchors = in.readLongs(2 * trees);
            }
            try {
                values = in.readValues();
            } catch (Exception | LinkageError | StackOverflowError cause) {
                // A tuple of 2.1.1 insists on a value for each field.
                values = Collections.nCopies(origin.fields == null ? 0 : origin.fields.size(), null);
                reject.accept(bridgeTuple(), cause);
                continue;
            }
            return true;
        }
        return false;
    }
}
