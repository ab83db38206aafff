package jstorm.bridge;

import backtype.storm.spout.ISpout;
import com.alibaba.jstorm.client.spout.IAckValueSpout;
import com.alibaba.jstorm.client.spout.IFailValueSpout;
import java.util.List;

/**
 * The message ids of a spout's open trees, by the slot of their root. An entry is written before its
 * tree reaches the ledger and read after it has left, so the ledger's lock orders the two.
 */
final class Trees {
    private static final int SLOT_BITS = 24;
    private static final int PAGE_BITS = 10;
    private static final int PAGE_MASK = (1 << PAGE_BITS) - 1;
    /** An entry is the id, the stream's counts and, for spouts that want them, the values. */
    private static final int ENTRY = 3;

    private final int handle;
    private final ISpout spout;
    private final boolean keepsValues;
    private final Object[][] pages = new Object[1 << (SLOT_BITS - PAGE_BITS)][];

    Trees(int handle, ISpout spout) {
        this.handle = handle;
        this.spout = spout;
        keepsValues = spout instanceof IAckValueSpout || spout instanceof IFailValueSpout;
    }

    /** Returns the root for a new tree. */
    long open(Outbox box, Object id, List<Object> values, Counts counts) {
        if (box.leased == 0) {
            lease(box);
        }
        long root = box.roots[--box.leased];
        Object[] page = pages[page(root)];
        int at = entry(root);
        page[at] = id;
        if (page[at + 1] != counts) {
            page[at + 1] = counts;
        }
        if (keepsValues) {
            page[at + 2] = values;
        }
        return root;
    }

    void end(long[] outcomes) {
        for (long outcome : outcomes) {
            Object[] page = pages[page(outcome)];
            int at = entry(outcome);
            Object id = page[at];
            Counts counts = (Counts) page[at + 1];
            List<Object> values = Plan.cast(page[at + 2]);
            page[at] = null;
            page[at + 2] = null;
            if (outcome >= 0) {
                counts.acked++;
                ack(id, values);
            } else {
                counts.failed++;
                fail(id, values);
            }
        }
    }

    void ack(Object id, List<Object> values) {
        if (keepsValues && spout instanceof IAckValueSpout) {
            ((IAckValueSpout) spout).ack(id, values);
        } else {
            spout.ack(id);
        }
    }

    private void fail(Object id, List<Object> values) {
        if (spout instanceof IFailValueSpout) {
            ((IFailValueSpout) spout).fail(id, values);
        } else {
            spout.fail(id);
        }
    }

    private synchronized void lease(Outbox box) {
        box.leased = Native.leaseRoots(handle, box.roots);
        if (box.leased == 0) {
            throw new IllegalStateException((1 << SLOT_BITS) + " tuple trees are open; emit fewer in one call");
        }
        for (int i = 0; i < box.leased; i++) {
            if (pages[page(box.roots[i])] == null) {
                pages[page(box.roots[i])] = new Object[ENTRY << PAGE_BITS];
            }
        }
    }

    private static int page(long root) {
        return ((int) root & ((1 << SLOT_BITS) - 1)) >>> PAGE_BITS;
    }

    private static int entry(long root) {
        return ENTRY * ((int) root & PAGE_MASK);
    }
}
