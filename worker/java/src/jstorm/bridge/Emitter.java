package jstorm.bridge;

import backtype.storm.generated.GlobalStreamId;
import backtype.storm.grouping.CustomStreamGrouping;
import backtype.storm.task.ICollectorCallback;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Lets any thread emit for a task, while the task's own thread takes no lock.
 *
 * <p>The own thread writes to one outbox, and all others, under the lock, to a second. Each ships
 * what the other has written before it adds anything, so order holds between them. Shipping needs
 * the lock too, and never blocks.
 */
final class Emitter {
    /** In place of a direct target. */
    static final int ROUTED = Integer.MIN_VALUE;
    /** 2.1.1 passes a callback only the tasks. */
    private static final boolean CALLBACK_TAKES_VALUES =
            Arrays.stream(ICollectorCallback.class.getMethods()).anyMatch(method -> method.getParameterCount() == 3);

    final int handle;
    final Executor task;
    final Outbox own;
    final ReentrantLock lock = new ReentrantLock();
    /** By stream. */
    final Map<String, Counts> counts = new ConcurrentHashMap<>();
    private final Thread owner = Thread.currentThread();
    private final Outbox shared;
    private volatile boolean sharedHasTuples;
    private volatile long sharedOpened;
    private boolean rescueRequested;
    /** A newer plan waits for a task's thread that has not come back for it. */
    private volatile boolean ownIsStale;
    private volatile boolean sharedIsStale;
    private volatile long planSerial;
    /** Guarded by this. */
    private Plan wiredPlan;
    private Map<Object, CustomStreamGrouping> groupings;

    /** Call on the task's own thread. */
    Emitter(Executor task, Plan plan) throws ReflectiveOperationException {
        this.task = task;
        handle = task.handle;
        own = new Outbox(this, true);
        shared = new Outbox(this, false);
        rewire(plan);
    }

    static List<Integer> callBack(ICollectorCallback callback, String stream, List<Integer> targets, List<Object> values) {
        if (callback != null && CALLBACK_TAKES_VALUES) {
            callback.execute(stream, targets, values);
        } else if (callback != null) {
            callback.execute(targets);
        }
        return targets;
    }

    /** The calling thread's outbox. Pass it to {@link #leave} afterwards. */
    Outbox enter() {
        if (Thread.currentThread() != owner) {
            return enterShared();
        }
        if (ownIsStale) {
            catchUp();
        }
        if (sharedHasTuples) {
            locked(this::flushShared);
        }
        return own;
    }

    /** As {@link #enter}, for acks, which need no order. */
    Outbox enterForAcks() {
        if (Thread.currentThread() == owner) {
            return own;
        }
        lock.lock();
        return shared;
    }

    void leave(Outbox box) {
        if (box != own) {
            leaveShared();
        } else if (own.overdrawn) {
            own.overdrawn = false;
            Native.awaitCredit(handle);
        }
    }

    boolean isDirty() {
        return own.isDirty();
    }

    long opened() {
        return own.opened + sharedOpened;
    }

    /** Call on the task's own thread. */
    void flush() {
        locked(() -> {
            own.flush();
            flushShared();
        });
    }

    /** Ships all that any thread has written, and tells whether there may have been anything. */
    boolean rescue() {
        if (Native.planSerial(handle) > planSerial) {
            ownIsStale = sharedIsStale = true;
        }
        if (!lock.tryLock()) {
            Native.flushSoon(handle);
            return true;
        }
        try {
            boolean any = own.acks.ship() | own.shipTuples() | shared.isDirty();
            flushShared();
            return any;
        } finally {
            lock.unlock();
        }
    }

    /** Gives new routes to the outboxes that the calling thread may write. */
    synchronized void rewire(Plan plan) throws ReflectiveOperationException {
        if (wiredPlan == null || (plan.serial > wiredPlan.serial && !plan.get("layout").equals(wiredPlan.get("layout")))) {
            groupings = prepareCustomGroupings(plan);
            wiredPlan = plan;
        }
        planSerial = Math.max(planSerial, plan.serial);
        locked(() -> {
            if (Thread.currentThread() == owner) {
                ownIsStale = false;
                own.wire(wiredPlan, groupings);
            }
            sharedIsStale = false;
            shared.wire(wiredPlan, groupings);
        });
    }

    /** For a spout that loops or blocks inside {@code nextTuple} through a rebalance. */
    private void catchUp() {
        try {
            rewire(Worker.current(handle).plan());
        } catch (IOException | ReflectiveOperationException error) {
            Faults.fatal(handle, error);
        }
    }

    private Outbox enterShared() {
        if (sharedIsStale) {
            catchUp();
        }
        lock.lock();
        own.shipTuples();
        return shared;
    }

    private void leaveShared() {
        boolean overdrawn = shared.overdrawn;
        shared.overdrawn = false;
        if (shared.hasTuples() && !sharedHasTuples) {
            sharedHasTuples = true;
        }
        if (sharedOpened != shared.opened) {
            sharedOpened = shared.opened;
        }
        boolean request = !rescueRequested;
        rescueRequested = true;
        lock.unlock();
        if (request) {
            Native.flushSoon(handle);
        }
        if (overdrawn) {
            Native.awaitCredit(handle);
        }
    }

    private void flushShared() {
        shared.flush();
        sharedHasTuples = false;
        rescueRequested = false;
    }

    void locked(Runnable work) {
        lock.lock();
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }

    /** By stream and consumer. */
    private Map<Object, CustomStreamGrouping> prepareCustomGroupings(Plan plan) throws ReflectiveOperationException {
        Map<Object, CustomStreamGrouping> prepared = new HashMap<>();
        for (Map<String, Object> stream : plan.streams(task.component)) {
            for (Map<String, Object> route : Plan.<List<Map<String, Object>>>cast(stream.get("routes"))) {
                if (route.get("rule").equals("CUSTOM")) {
                    GlobalStreamId id = new GlobalStreamId(task.component, (String) stream.get("name"));
                    CustomStreamGrouping grouping = Components.grouping(plan.topology, id, (String) route.get("consumer"));
                    grouping.prepare(task.context, id, new ArrayList<>(Plan.<List<Integer>>cast(route.get("table"))));
                    prepared.put(Arrays.asList(stream.get("name"), route.get("consumer")), grouping);
                }
            }
        }
        return prepared;
    }
}
