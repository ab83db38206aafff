package jstorm.bridge;

import backtype.storm.hooks.ITaskHook;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.IDynamicComponent;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;

/** The life cycle of one task, on a thread of its own. */
abstract class Executor {
    final int handle;
    final int taskId;
    final String component;
    Worker worker;
    TopologyContext context;
    Map<String, Object> conf;
    volatile Emitter emitter;

    /**
     * Rust writes it without synchronization. A stale read only delays the return to Rust until the
     * end of a batch.
     */
    private final ByteBuffer attention;
    private final Thread thread;
    private final AtomicBoolean closing = new AtomicBoolean();
    /** Set once {@code open} or {@code prepare} has returned. */
    private volatile Object instance;
    private volatile boolean closed;
    private Object confVersion;
    private final RegisteredMetrics registered = new RegisteredMetrics(this);
    private final UserMetrics metrics = new UserMetrics(this);

    Executor(int handle, int taskId, String component) {
        this.handle = handle;
        this.taskId = taskId;
        this.component = component;
        attention = Native.attention(handle);
        thread = guardedThread("", this::run);
    }

    /** Calls {@code open} or {@code prepare}. */
    abstract void prepare(Object userObject) throws Exception;

    /** Serves events until STOP. */
    abstract void serve() throws Exception;

    /** Calls {@code close} or {@code cleanup}. */
    abstract void cleanUp();

    /** Called by Rust. */
    final void start() {
        thread.start();
    }

    /** Called by Rust while the task's thread is held up in user code. */
    final boolean rescue() {
        Emitter current = emitter;
        return current != null && current.rescue();
    }

    /** Called by Rust when the task's thread does not come back. Stock always cleans up this way. */
    final void abandon() {
        guardedThread("-cleanup", () -> {
            if (close()) {
                thread.interrupt();
            }
        }).start();
    }

    /** Called by Rust. Null until the task has begun. */
    final byte[] metrics() throws ReflectiveOperationException, InterruptedException {
        boolean isLast = closed;
        registered.schedule();
        return emitter == null ? null : metrics.read(counts(), registered.numbers.values(), isLast);
    }

    List<Counts> counts() {
        return new ArrayList<>(emitter.counts.values());
    }

    final void flush() {
        registered.pollDue();
        emitter.flush();
    }

    final boolean wanted() {
        return attention.get(0) != 0;
    }

    final void replan() throws IOException, ReflectiveOperationException {
        Plan plan = Worker.current(handle).plan();
        emitter.rewire(plan);
        if (!Objects.equals(confVersion, plan.get("confVersion"))) {
            confVersion = plan.get("confVersion");
            if (instance instanceof IDynamicComponent) {
                ((IDynamicComponent) instance).update(new HashMap<>(plan.topologyConf()));
            } else {
                conf.putAll(plan.topologyConf());
            }
        }
    }

    /** Ends the worker, unless the task is closing anyway: {@code ShellBolt} reports the end of the child that it ended. */
    final void fail(Throwable error) {
        if (!closing.get()) {
            Faults.fatal(handle, error);
        }
    }

    /** A thread that fails the task if its work throws. */
    final Thread guardedThread(String suffix, Work work) {
        Thread guarded = new Thread(() -> {
            try {
                work.run();
            } catch (Throwable error) {
                fail(error);
            }
        }, component + ":" + taskId + suffix);
        guarded.setContextClassLoader(worker == null ? ClassLoader.getSystemClassLoader() : worker.loader);
        return guarded;
    }

    private void run() throws Exception {
        worker = Worker.current(handle);
        thread.setContextClassLoader(worker.loader);
        Plan plan = worker.plan();
        confVersion = plan.get("confVersion");
        conf = worker.newTaskConf(component);
        UserMetrics.configure(worker.conf);
        context = worker.newContext(handle, taskId, registered.table);
        List<?> hooks = (List<?>) conf.get("topology.auto.task.hooks");
        for (int i = 0; hooks != null && i < hooks.size(); i++) {
            context.addTaskHook((ITaskHook) Components.load((String) hooks.get(i)).getConstructor().newInstance());
        }
        Object userObject = Components.component(plan.topology, component);
        emitter = new Emitter(this, plan);
        prepare(userObject);
        instance = userObject;
        registered.start();
        serve();
        close();
    }

    /** Returns false if another thread got here first. */
    private boolean close() {
        if (closing.getAndSet(true)) {
            return false;
        }
        try {
            if (instance != null) {
                registered.stop();
                context.getHooks().forEach(ITaskHook::cleanup);
                cleanUp();
            }
        } catch (Throwable error) {
            Native.report(handle, Native.ERROR, Faults.describe(error));
        } finally {
            rescue();
            closed = true;
            Native.finish(handle);
        }
        return true;
    }

    interface Work {
        void run() throws Exception;
    }
}
