package jstorm.bridge;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * How one kind of collection crosses workers as a plain list of its parts.
 *
 * <p>Kryo rebuilds a collection by making it empty and calling {@code add}, which fixed-size,
 * unmodifiable and immutable ones refuse. These are rebuilt through their own factories, so they
 * arrive with their classes. The first part is the order: null, {@link #NATURAL} or a comparator.
 */
final class Surrogate {
    private static final Boolean NATURAL = true;
    /** Where users and the API jar keep Guava. */
    private static final String[] GUAVA = {"com.google.common.collect.", "shade.storm.com.google.common.collect."};

    interface Conversion<A, B> {
        B apply(A value) throws ReflectiveOperationException;
    }

    /** Stands for its subclasses too. */
    final Class<?> type;
    private final Conversion<Object, List<Object>> flatten;
    private final Conversion<List<Object>, Object> rebuild;

    private Surrogate(Class<?> type, Conversion<Object, List<Object>> flatten, Conversion<List<Object>, Object> rebuild) {
        this.type = type;
        this.flatten = flatten;
        this.rebuild = rebuild;
    }

    List<Object> flatten(Object value) {
        return convert(flatten, value);
    }

    Object rebuild(List<Object> parts) {
        return convert(rebuild, parts);
    }

    private <A, B> B convert(Conversion<A, B> conversion, A value) {
        try {
            return conversion.apply(value);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot carry a " + type.getName() + " between workers", e);
        }
    }

    /** Every kind that {@code loader} has, subclasses ahead of their superclasses. */
    static List<Surrogate> all(ClassLoader loader) {
        Catalog catalog = new Catalog(loader);
        catalog.add("java.util.Arrays$ArrayList", parts -> Arrays.asList(items(parts).toArray()));
        for (String wrapper : new String[] {"Unmodifiable", "Synchronized"}) {
            catalog.addWrappers(wrapper);
        }
        catalog.addJava9();
        for (String prefix : GUAVA) {
            if (catalog.find(prefix + "ImmutableCollection") != null) {
                catalog.addGuava(prefix);
            }
        }
        return catalog.surrogates;
    }

    private static final class Catalog {
        final List<Surrogate> surrogates = new ArrayList<>();
        private final ClassLoader loader;

        Catalog(ClassLoader loader) {
            this.loader = loader;
        }

        void addWrappers(String wrapper) {
            String prefix = "java.util.Collections$" + wrapper;
            String verb = wrapper.toLowerCase(Locale.ROOT);
            add(prefix + "RandomAccessList", Collections.class, verb + "List", List.class, Surrogate::list);
            add(prefix + "List", Collections.class, verb + "List", List.class, parts -> new LinkedList<>(items(parts)));
            for (Class<?> set : new Class<?>[] {NavigableSet.class, SortedSet.class, Set.class}) {
                add(prefix + set.getSimpleName(), Collections.class, verb + set.getSimpleName(), set, Surrogate::set);
            }
            for (Class<?> map : new Class<?>[] {NavigableMap.class, SortedMap.class, Map.class}) {
                add(prefix + map.getSimpleName(), Collections.class, verb + map.getSimpleName(), map, Surrogate::map);
            }
            add(prefix + "Collection", Collections.class, verb + "Collection", Collection.class, Surrogate::list);
        }

        void addJava9() {
            String prefix = "java.util.ImmutableCollections$AbstractImmutable";
            add(prefix + "List", parts -> {
                // Only the lists that streams make can hold null.
                List<Object> items = items(parts);
                return items.contains(null)
                        ? Stream.class.getMethod("toList").invoke(items.stream())
                        : List.class.getMethod("copyOf", Collection.class).invoke(null, items);
            });
            add(prefix + "Set", Set.class, "copyOf", Collection.class, Surrogate::items);
            add(prefix + "Map", Map.class, "copyOf", Map.class, Surrogate::map);
        }

        void addGuava(String prefix) {
            String immutable = prefix + "Immutable";
            add(immutable + "EnumSet", find(prefix + "Sets"), "immutableEnumSet", Iterable.class, Surrogate::items);
            add(immutable + "EnumMap", find(prefix + "Maps"), "immutableEnumMap", Map.class, Surrogate::map);
            addCopied(immutable + "SortedSet", "copyOfSorted", SortedSet.class, Surrogate::set);
            addCopied(immutable + "SortedMap", "copyOfSorted", SortedMap.class, Surrogate::map);
            addCopied(immutable + "BiMap", "copyOf", Map.class, Surrogate::map);
            addCopied(immutable + "Map", "copyOf", Map.class, Surrogate::map);
            addCopied(immutable + "Set", "copyOf", Iterable.class, Surrogate::items);
            addBuilt(immutable + "SortedMultiset", "entrySet", "addCopies", "getElement", "getCount");
            addBuilt(immutable + "Multiset", "entrySet", "addCopies", "getElement", "getCount");
            addBuilt(immutable + "ListMultimap", "entries", "put", "getKey", "getValue");
            addBuilt(immutable + "SetMultimap", "entries", "put", "getKey", "getValue");
            addBuilt(immutable + "Table", "cellSet", "put", "getRowKey", "getColumnKey", "getValue");
            // Lists, and views such as a map's values, which have no factory of their own.
            add(immutable + "Collection", find(immutable + "List"), "copyOf", Iterable.class, Surrogate::items);
        }

        private void addCopied(String name, String factory, Class<?> parameter, Conversion<List<Object>, Object> plain) {
            add(name, find(name), factory, parameter, plain);
        }

        /** A kind that a static factory makes from a plain collection. */
        private void add(
                String name, Class<?> owner, String factory, Class<?> parameter, Conversion<List<Object>, Object> plain) {
            try {
                if (owner != null) {
                    Method method = owner.getMethod(factory, parameter);
                    add(name, parts -> method.invoke(null, plain.apply(parts)));
                }
            } catch (NoSuchMethodException expected) {
                // This version of the library has no such kind.
            }
        }

        void add(String name, Conversion<List<Object>, Object> rebuild) {
            Class<?> type = find(name);
            if (type != null) {
                surrogates.add(new Surrogate(type, Surrogate::parts, rebuild));
            }
        }

        /** A kind whose {@code view} lists entries, and whose builder's {@code adder} takes their fields. */
        private void addBuilt(String name, String view, String adder, String... getters) {
            Class<?> type = find(name);
            if (type == null) {
                return;
            }
            boolean sorted = type.getSimpleName().contains("Sorted");
            surrogates.add(new Surrogate(type, value -> {
                List<Object> parts = new ArrayList<>();
                parts.add(sorted ? call(value, "comparator") : null);
                for (Object entry : (Iterable<?>) call(value, view)) {
                    for (String getter : getters) {
                        parts.add(call(entry, getter));
                    }
                }
                return parts;
            }, parts -> {
                Object builder = sorted
                        ? type.getMethod("orderedBy", Comparator.class).invoke(null, parts.get(0))
                        : type.getMethod("builder").invoke(null);
                Method add = Arrays.stream(builder.getClass().getMethods())
                        .filter(method -> method.getName().equals(adder) && method.getParameterCount() == getters.length)
                        .findAny()
                        .orElseThrow(NoSuchMethodException::new);
                for (int i = 1; i < parts.size(); i += getters.length) {
                    add.invoke(builder, parts.subList(i, i + getters.length).toArray());
                }
                return call(builder, "build");
            }));
        }

        Class<?> find(String name) {
            try {
                return Class.forName(name, false, name.startsWith("java.") ? null : loader);
            } catch (ClassNotFoundException e) {
                return null;
            }
        }
    }

    private static Object call(Object target, String name) throws ReflectiveOperationException {
        Method method = target.getClass().getMethod(name);
        method.setAccessible(true);
        return method.invoke(target);
    }

    private static List<Object> parts(Object value) throws IllegalAccessException {
        List<Object> parts = new ArrayList<>();
        parts.add(order(value));
        if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, item) -> Collections.addAll(parts, key, item));
        } else {
            parts.addAll((Collection<?>) value);
        }
        return parts;
    }

    /** A plain wrapper hides the comparator of what it wraps, though its lookups depend on it. */
    private static Object order(Object value) throws IllegalAccessException {
        if (value instanceof SortedSet || value instanceof SortedMap) {
            Object comparator = value instanceof Map
                    ? ((SortedMap<?, ?>) value).comparator()
                    : ((SortedSet<?>) value).comparator();
            return comparator == null ? NATURAL : comparator;
        }
        if (value instanceof Set || value instanceof Map) {
            for (Field wrapped : Wrapped.FIELDS) {
                if (wrapped.getDeclaringClass().isInstance(value)) {
                    return order(wrapped.get(value));
                }
            }
        }
        return null;
    }

    private static final class Wrapped {
        static final Field[] FIELDS = {
            field("UnmodifiableCollection", "c"), field("UnmodifiableMap", "m"),
            field("SynchronizedCollection", "c"), field("SynchronizedMap", "m"),
        };

        /** The names are part of these classes' serialized forms, so no JDK changes them. */
        private static Field field(String wrapper, String name) {
            try {
                Field field = Class.forName("java.util.Collections$" + wrapper).getDeclaredField(name);
                field.setAccessible(true);
                return field;
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    private static List<Object> items(List<Object> parts) {
        return parts.subList(1, parts.size());
    }

    private static List<Object> list(List<Object> parts) {
        return new ArrayList<>(items(parts));
    }

    private static Set<Object> set(List<Object> parts) {
        Set<Object> set = parts.get(0) == null ? new LinkedHashSet<>() : new TreeSet<>(comparator(parts));
        set.addAll(items(parts));
        return set;
    }

    private static Map<Object, Object> map(List<Object> parts) {
        Map<Object, Object> map = parts.get(0) == null ? new LinkedHashMap<>() : new TreeMap<>(comparator(parts));
        for (int i = 1; i < parts.size(); i += 2) {
            map.put(parts.get(i), parts.get(i + 1));
        }
        return map;
    }

    @SuppressWarnings("unchecked")
    private static Comparator<Object> comparator(List<Object> parts) {
        return NATURAL.equals(parts.get(0)) ? null : (Comparator<Object>) parts.get(0);
    }
}
