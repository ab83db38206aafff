package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import com.google.common.collect.ImmutableBiMap;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ImmutableSetMultimap;
import com.google.common.collect.ImmutableSortedMap;
import com.google.common.collect.ImmutableSortedMultiset;
import com.google.common.collect.ImmutableSortedSet;
import com.google.common.collect.ImmutableTable;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;

/** Collections that cannot be rebuilt through {@code add}, which is how Kryo tries it. Some halt stock. */
@SuppressWarnings("serial")
final class Sealed implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        // A registration with no serializer picks Kryo's own, ahead of any default.
        conf.registerSerialization(Collections.unmodifiableSet(new HashSet<>()).getClass());
        TopologyBuilder builder = new TopologyBuilder();
        Crossing.addChecked(builder, "sealed-jdk", Sealed::jdk);
        Crossing.addChecked(builder, "sealed-newer", Sealed::newerJdk);
        Crossing.addChecked(builder, "sealed-guava", samples -> Guava.addTo(samples));
        return builder.createTopology();
    }

    private static void jdk(Map<String, Object> samples) {
        List<Integer> numbers = Arrays.asList(2, 3, 1);
        TreeSet<Integer> descending = new TreeSet<>(Collections.reverseOrder());
        descending.addAll(numbers);
        TreeMap<String, Integer> caseless = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        caseless.put("a", 1);
        caseless.put("B", 2);
        samples.put("asList", Arrays.asList("a", null, new Point(1)));
        samples.put("list", Collections.unmodifiableList(numbers));
        samples.put("linked list", Collections.unmodifiableList(new LinkedList<>(numbers)));
        samples.put("view", Collections.unmodifiableCollection(caseless.values()));
        samples.put("set", Collections.unmodifiableSet(new LinkedHashSet<>(numbers)));
        samples.put("sorted set", Collections.unmodifiableSortedSet(descending));
        samples.put("navigable set", Collections.unmodifiableNavigableSet(descending));
        samples.put("map", Collections.unmodifiableMap(Collections.singletonMap("k", numbers)));
        samples.put("sorted map", Collections.unmodifiableSortedMap(caseless));
        samples.put("navigable map", Collections.unmodifiableNavigableMap(caseless));
        samples.put("synchronized list", Collections.synchronizedList(numbers));
        samples.put("synchronized map", Collections.synchronizedMap(caseless));
        samples.put("in a bean", new Lookup(Collections.unmodifiableMap(caseless)));
    }

    private static void newerJdk(Map<String, Object> samples) {
        for (Class<?> type : new Class<?>[] {List.class, Set.class, Map.class}) {
            try {
                Class<?>[] parameters = type == Set.class ? new Class<?>[] {Object.class} : new Class<?>[] {Object.class, Object.class};
                Object[] items = Arrays.copyOf(new Object[] {"k", new Point(1)}, parameters.length);
                samples.put(type.getName(), type.getMethod("of", parameters).invoke(null, items));
            } catch (ReflectiveOperationException onJava8) {
                samples.put(type.getName(), null);
            }
        }
    }

    /** The client has no Guava, so it must not load this class. */
    private static final class Guava {
        static void addTo(Map<String, Object> samples) {
            samples.put("empty", ImmutableList.of());
            samples.put("one", ImmutableList.of(1));
            samples.put("list", ImmutableList.of(2, new Point(1), ImmutableSet.of("a")));
            samples.put("set", ImmutableSet.of(2, 3, 1));
            samples.put("enum set", Sets.immutableEnumSet(TimeUnit.DAYS, TimeUnit.HOURS));
            samples.put("sorted set", ImmutableSortedSet.<Integer>reverseOrder().add(2, 3, 1).build());
            samples.put("multiset", ImmutableMultiset.of("b", "a", "b"));
            samples.put("sorted multiset", ImmutableSortedMultiset.of("b", "a", "b"));
            samples.put("map", ImmutableMap.of("b", 1, "a", 2));
            samples.put("sorted map", ImmutableSortedMap.of("b", 1, "a", 2));
            samples.put("enum map", Maps.immutableEnumMap(ImmutableMap.of(TimeUnit.DAYS, 1, TimeUnit.HOURS, 2)));
            samples.put("bimap", ImmutableBiMap.of("b", 1, "a", 2));
            samples.put("in a bean", new Rankings(ImmutableList.of(new Point(2), new Point(1))));
            samples.put("list multimap", ImmutableListMultimap.of("k", 1, "k", 1));
            samples.put("set multimap", ImmutableSetMultimap.of("k", 2, "k", 1));
            samples.put("table", ImmutableTable.builder().put("r", "c", 1).put("r", "d", 2).build());
        }
    }

    private static final class Point {
        private int x;

        Point() {}

        Point(int x) {
            this.x = x;
        }

        @Override
        public String toString() {
            return Integer.toString(x);
        }
    }

    private static final class Lookup {
        private Map<String, Integer> map;

        Lookup() {}

        Lookup(Map<String, Integer> map) {
            this.map = map;
        }

        @Override
        public String toString() {
            return Describe.value(map) + ", b is " + map.get("b");
        }
    }

    private static final class Rankings {
        private List<Point> ranked;

        Rankings() {}

        Rankings(List<Point> ranked) {
            this.ranked = ranked;
        }

        @Override
        public String toString() {
            return Describe.value(ranked);
        }
    }
}
