package jstorm.bridge;

import backtype.storm.grouping.CustomStreamGrouping;
import backtype.storm.tuple.Tuple;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/** The routes and lanes of one writer. Any thread that holds the emitter's lock may ship from them. */
final class Outbox {
    private static final int LEASE_ROOTS = 128;

    final Emitter emitter;
    final boolean isOwn;
    final AckLane acks;
    final long[] roots = new long[LEASE_ROOTS];
    int leased;
    long opened;
    long sends;
    /** Counts flushes, so that a shuffle knows when to look at the load again. */
    int epoch;
    /** The writer has shipped beyond a target's window, and must wait before it goes on. */
    boolean overdrawn;

    /** The lanes that have a batch begun. Changed under the lock. */
    private final List<Lane> begun = new ArrayList<>();
    private final Map<String, Stream> streams = new HashMap<>();
    private final Map<Integer, Lane> lanes = new HashMap<>();
    private final Map<Integer, Lane> urgentLanes = new HashMap<>();
    private final KryoValues kryo;
    private Plan plan;
    private String lastName;
    private Stream lastStream;
    private long edgeSeed = ThreadLocalRandom.current().nextLong();
    private long edges;

    Outbox(Emitter emitter, boolean isOwn) {
        this.emitter = emitter;
        this.isOwn = isOwn;
        acks = new AckLane(emitter);
        kryo = new KryoValues(emitter.task.worker);
    }

    /** Call as the writer, with the lock held. */
    void wire(Plan next, Map<Object, CustomStreamGrouping> groupings) {
        if (plan == next) {
            return;
        }
        flush();
        plan = next;
        lanes.clear();
        urgentLanes.clear();
        streams.clear();
        lastStream = null;
        for (Map<String, Object> spec : plan.streams(emitter.task.component)) {
            String name = (String) spec.get("name");
            Route[] routes = Plan.<List<Map<String, Object>>>cast(spec.get("routes")).stream()
                    .map(route -> new Route(this, route, groupings.get(Arrays.asList(name, route.get("consumer")))))
                    .toArray(Route[]::new);
            streams.put(name, new Stream(name, streams.size(), routes));
        }
    }

    Stream stream(String name) {
        if (name != lastName || lastStream == null) {
            lastStream = streams.computeIfAbsent(name, undeclared -> new Stream(name, -1, new Route[0]));
            lastName = name;
        }
        return lastStream;
    }

    Lane lane(int target) {
        // Asked first, since the function below is allocated at each call.
        Lane lane = lanes.get(target);
        return lane != null ? lane : lanes.computeIfAbsent(target, task -> newLane(task, false));
    }

    /**
     * Sends a tuple of the one tree {@code root}, or of the anchors' trees, or of none. Returns its
     * targets. With a root, {@link #takeEdges} or {@link #open} must follow.
     *
     * <p>A rejected tuple has targets too. Trident anchors no data, and notices a loss only because
     * fewer tuples arrive than it was told were sent.
     */
    List<Integer> send(Stream stream, int direct, List<Object> values, long root, Collection<Tuple> anchors, boolean urgent) {
        sends++;
        Route[] routes = stream.routes;
        boolean isRouted = direct == Emitter.ROUTED;
        if ((isRouted && (routes.length != 1 || !routes[0].picksOne)) || anchors != null || urgent) {
            return sendToMany(stream, direct, values, root, anchors, urgent);
        }
        Lane lane = null;
        try {
            lane = isRouted ? routes[0].pick(values) : lane(direct);
            append(lane, stream, values, root);
        } catch (RuntimeException | LinkageError | StackOverflowError cause) {
            reject(stream, root, null, cause);
        }
        return lane != null ? lane.asTargets : Collections.singletonList(isRouted ? routes[0].anyTarget() : direct);
    }

    /** The XOR of the edges that the last send made for its root. */
    long takeEdges() {
        long taken = edges;
        edges = 0;
        return taken;
    }

    void open(long root) {
        opened++;
        acks.open(root, takeEdges());
    }

    /** SplitMix64. */
    long newEdge() {
        long edge = edgeSeed += 0x9E3779B97F4A7C15L;
        edge = (edge ^ (edge >>> 30)) * 0xBF58476D1CE4E5B9L;
        edge = (edge ^ (edge >>> 27)) * 0x94D049BB133111EBL;
        return edge ^ (edge >>> 31);
    }

    boolean hasTuples() {
        return !begun.isEmpty();
    }

    boolean isDirty() {
        return hasTuples() || !acks.isEmpty();
    }

    /** Call with the lock held. */
    void noteBegun(Lane lane) {
        begun.add(lane);
    }

    /** Ships what the writer has finished writing, and tells whether there was any. Call with the lock held. */
    boolean shipTuples() {
        boolean any = false;
        for (int i = 0; i < begun.size(); i++) {
            any |= begun.get(i).ship();
        }
        return any;
    }

    /** Call as the writer, with the lock held. */
    void flush() {
        for (Lane lane : begun) {
            lane.end();
        }
        begun.clear();
        acks.flush();
        epoch++;
    }

    private List<Integer> sendToMany(Stream stream, int direct, List<Object> values, long root, Collection<Tuple> anchors, boolean urgent) {
        List<Integer> targets = new ArrayList<>(Math.max(1, stream.routes.length));
        if (direct != Emitter.ROUTED) {
            targets.add(direct);
        }
        List<Integer> missed = Collections.emptyList();
        for (int i = 0; direct == Emitter.ROUTED && i < stream.routes.length; i++) {
            try {
                stream.routes[i].addTargets(values, targets);
            } catch (RuntimeException | LinkageError | StackOverflowError cause) {
                reject(stream, root, anchors, cause);
                missed = new ArrayList<>(missed);
                missed.add(stream.routes[i].anyTarget());
            }
        }
        for (int i = 0; i < targets.size(); i++) {
            Integer target = targets.get(i);
            try {
                Lane lane = urgent ? urgentLanes.computeIfAbsent(target, task -> newLane(task, true)) : lane(target);
                if (anchors == null) {
                    append(lane, stream, values, root);
                } else {
                    append(lane, stream, values, Anchors.newChild(this, anchors));
                }
                if (urgent) {
                    lane.shipNow();
                }
            } catch (RuntimeException | LinkageError | StackOverflowError cause) {
                reject(stream, root, anchors, cause);
            }
        }
        if (!missed.isEmpty()) {
            targets.addAll(missed);
        }
        return targets;
    }

    private void append(Lane lane, Stream stream, List<Object> values, long root) {
        long edge = root == 0 ? 0 : newEdge();
        edges ^= edge;
        lane.append(stream, values, root, edge, null);
        countEmit(stream);
    }

    private void append(Lane lane, Stream stream, List<Object> values, long[] trees) {
        boolean one = trees != null && trees.length == 2;
        lane.append(stream, values, one ? trees[0] : 0, one ? trees[1] : 0, one ? null : trees);
        countEmit(stream);
    }

    private void countEmit(Stream stream) {
        if (isOwn) {
            stream.counts.emitted++;
        } else {
            stream.counts.emittedElsewhere++;
        }
    }

    /** Stock would log this and lose the tuple, often with an ack to the spout. */
    private void reject(Stream stream, long root, Collection<Tuple> anchors, Throwable cause) {
        Native.report(emitter.handle, Native.ERROR, emitter.task.component + " cannot send a tuple on stream " + stream.name
                + (root != 0 || anchors != null ? ", so its tree fails: " : ", so it is dropped: ") + Faults.describe(cause));
        if (root != 0) {
            acks.fail(root);
        }
        if (anchors != null) {
            anchors.forEach(anchor -> Anchors.failTrees(this, anchor));
        }
    }

    private Lane newLane(int target, boolean urgent) {
        if (emitter.task.worker.componentOf(target) == null) {
            throw new IllegalArgumentException("there is no task " + target);
        }
        return plan.sharesHeap(target) ? new HeapLane(this, target, urgent)
                : new ByteLane(this, target, urgent, plan.isJava(target) ? kryo : null);
    }

    final class Stream {
        final String name;
        /** Negative if the stream was not declared. */
        final int index;
        final Counts counts;
        private final Route[] routes;

        Stream(String name, int index, Route[] routes) {
            this.name = name;
            this.index = index;
            this.routes = routes;
            counts = emitter.counts.computeIfAbsent(String.valueOf(name), stream -> new Counts(emitter.task.component, stream));
        }

        boolean hasSubscribers() {
            return routes.length > 0;
        }
    }
}
