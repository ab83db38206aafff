package jstorm.bridge;

import backtype.storm.grouping.CustomStreamGrouping;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Indexes the table that Rust made for one stream and one subscriber. */
final class Route {
    /** A shuffle asks for the load again after this many tuples. */
    private static final int SHUFFLE_TUPLES = 256;

    private enum Rule { HASH, SHUFFLE, ROTATE, ALL, DIRECT, CUSTOM }

    final boolean picksOne;
    private final Outbox box;
    private final String consumer;
    private final Rule rule;
    private final int[] table;
    private final Lane[] lanes;
    private final int[] fields;
    private final CustomStreamGrouping custom;
    private final int[] picks;
    private int pickCount;
    private int turn;
    private int tuplesLeft;
    private int epoch;

    Route(Outbox box, Map<String, Object> spec, CustomStreamGrouping custom) {
        this.box = box;
        this.custom = custom;
        consumer = (String) spec.get("consumer");
        rule = Rule.valueOf((String) spec.get("rule"));
        table = ints(spec.get("table"));
        lanes = new Lane[table.length];
        fields = rule == Rule.HASH ? ints(spec.get("fields")) : null;
        picksOne = rule == Rule.HASH || rule == Rule.SHUFFLE || rule == Rule.ROTATE || (rule == Rule.ALL && table.length == 1);
        picks = fields == null ? IntStream.range(0, table.length).toArray() : null;
        pickCount = table.length;
        turn = ThreadLocalRandom.current().nextInt(table.length);
    }

    /** Only if {@link #picksOne}. */
    Lane pick(List<Object> values) {
        // Remainder first, then abs, as in MkFieldsGrouper.
        int position = fields != null ? Math.abs(hash(values) % table.length) : nextInTurn();
        Lane lane = lanes[position];
        if (lane == null) {
            lane = lanes[position] = box.lane(table[position]);
        }
        return lane;
    }

    int anyTarget() {
        return table[0];
    }

    void addTargets(List<Object> values, List<Integer> targets) {
        if (picksOne) {
            targets.add(pick(values).asTargets.get(0));
        } else if (rule == Rule.ALL) {
            for (int task : table) {
                targets.add(task);
            }
        } else if (rule == Rule.CUSTOM) {
            // Both outboxes share the object.
            synchronized (custom) {
                // Not addAll, which would copy them into an array first.
                for (Integer task : custom.chooseTasks(box.emitter.task.taskId, values)) {
                    targets.add(task);
                }
            }
        } else {
            throw new IllegalArgumentException(consumer + " has a direct grouping on it; use emitDirect");
        }
    }

    private int nextInTurn() {
        if (rule == Rule.SHUFFLE && table.length > 1 && (--tuplesLeft < 0 || epoch != box.epoch)) {
            pickCount = Math.max(1, Native.shufflePicks(box.emitter.handle, table, picks));
            tuplesLeft = SHUFFLE_TUPLES;
            epoch = box.epoch;
        }
        if (++turn >= pickCount) {
            turn = 0;
        }
        return picks[turn];
    }

    private int hash(List<Object> values) {
        if (fields.length == 1) {
            Object key = values.get(fields[0]);
            if (key == null) {
                throw new NullPointerException("the key that " + consumer + " groups by is null");
            }
            return hash(key);
        }
        int hash = 1;
        for (int field : fields) {
            Object key = values.get(field);
            hash = 31 * hash + (key == null ? 0 : hash(key));
        }
        return hash;
    }

    /** Enums and arrays hash by identity, which would send equal keys to different tasks. */
    private static int hash(Object key) {
        if (key instanceof String) {
            return ((String) key).hashCode();
        } else if (key instanceof Enum) {
            return ((Enum<?>) key).name().hashCode();
        } else if (key.getClass().isArray()) {
            return Arrays.deepHashCode(new Object[] {key}) - 31;
        }
        return key.hashCode();
    }

    private static int[] ints(Object list) {
        return Plan.<List<Integer>>cast(list).stream().mapToInt(Integer::intValue).toArray();
    }
}
