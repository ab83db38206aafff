package jstorm.bridge;

import backtype.storm.spout.ISpout;
import backtype.storm.spout.SpoutOutputCollector;
import java.util.stream.Stream;

/** Calls {@code nextTuple} when Rust says so, and passes on outcomes. */
final class SpoutExecutor extends Executor {
    /** Stock gives these two threads, though they share a pipe, a socket or a map without a lock. */
    private static final String[] UNSAFE_ON_TWO_THREADS = {
        "backtype.storm.spout.ShellSpout",
        "backtype.storm.spout.CheckpointSpout",
        "backtype.storm.drpc.DRPCSpout",
        "storm.kafka.KafkaSpout",
        "storm.trident.spout.RichSpoutBatchTriggerer",
        // Later versions than 2.1.1 hold one lock in every call, so a second thread gains nothing.
        "storm.trident.topology.MasterBatchCoordinator",
        "backtype.storm.transactional.TransactionalSpoutCoordinator",
    };

    private ISpout spout;
    private Trees trees;
    private SpoutOutput output;
    private int hits;
    private int missesBeforeHit;
    private boolean ranDry;

    SpoutExecutor(int handle, int taskId, String component) {
        super(handle, taskId, component);
    }

    @Override
    void prepare(Object userObject) throws Exception {
        spout = (ISpout) userObject;
        Plan plan = worker.plan();
        trees = new Trees(handle, spout);
        output = SpoutOutput.of(emitter, spout, trees, plan.get("acking"), (Boolean) plan.component(component).get("batchMode"));
        LoopbackDrpc.open(spout, this, spoutConf -> spout.open(spoutConf, context, new SpoutOutputCollector(output)));
    }

    @Override
    void serve() throws Exception {
        boolean singleThread = (Boolean) worker.plan().component(component).get("singleThread");
        if (!singleThread && Stream.of(UNSAFE_ON_TWO_THREADS).noneMatch(name -> Components.isA(spout, name))) {
            Native.useTwoThreads(handle);
            guardedThread("-acker", this::serveAcks).start();
        }
        long[] event = new long[Native.EVENT_LENGTH];
        Object payload;
        do {
            payload = Native.next(handle, event, emitter.isDirty(), emitter.opened(), hits, missesBeforeHit, ranDry);
        } while (dispatch(event, payload));
    }

    @Override
    void cleanUp() {
        spout.close();
    }

    private void serveAcks() throws Exception {
        long[] event = new long[Native.EVENT_LENGTH];
        Object payload;
        do {
            payload = Native.nextForAcker(handle, event);
        } while (dispatch(event, payload));
    }

    /** Returns false when the task is to stop. */
    private boolean dispatch(long[] event, Object payload) throws Exception {
        switch ((int) event[0]) {
            case Native.EMIT:
                poll(event[1], (int) event[2], (int) event[3]);
                return true;
            case Native.OUTCOMES:
                trees.end((long[]) payload);
                return true;
            case Native.FLUSH:
                flush();
                return true;
            case Native.ACTIVATE:
                spout.activate();
                return true;
            case Native.DEACTIVATE:
                spout.deactivate();
                return true;
            case Native.REPLAN:
                replan();
                output.setAcking(worker.plan().get("acking"));
                return true;
            default:
                return false;
        }
    }

    private void poll(long roots, int hitsMax, int patience) {
        Emitter out = emitter;
        Outbox own = out.own;
        long openedMax = out.opened() + roots;
        int hit = 0;
        int misses = 0;
        missesBeforeHit = 0;
        do {
            long sent = own.sends;
            spout.nextTuple();
            if (own.sends == sent) {
                misses++;
            } else {
                if (hit++ == 0) {
                    missesBeforeHit = misses;
                }
                misses = 0;
            }
        } while (hit < hitsMax && misses <= patience && out.opened() < openedMax && !wanted());
        hits = hit;
        ranDry = misses > patience;
    }
}
