package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Values;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Date;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/** Values that need no registration. */
@SuppressWarnings("serial")
final class Common implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        Crossing.add(builder, "common", Common::samples);
        return builder.createTopology();
    }

    private static void samples(Map<String, Object> samples) {
        Object[] scalars = {
            true, (byte) -1, (short) -2, '\uffff', -3, Integer.MIN_VALUE, -3L, Long.MIN_VALUE, 0.1f, -0.0, Double.NaN,
            "", "ascii", "é词🦀", "nul\0", "lone\ud800", new BigInteger("-123456789012345678901234567890"),
            new BigDecimal("1.50"), new Date(86_400_000), new UUID(1, 2), LocalDate.of(2016, 2, 29), TimeUnit.DAYS,
            new StringBuilder("built"),
        };
        for (Object scalar : scalars) {
            samples.put("scalar " + (100 + samples.size()), scalar);
        }
        samples.put("null", null);
        samples.put("long text", String.join("é", Collections.nCopies(200_000, "word")));
        samples.put("bytes", new byte[] {1, -1});
        samples.put("ints", new int[][] {{1}, {}});
        samples.put("strings", new String[] {"a", null});
        samples.put("buffer", ByteBuffer.wrap(new byte[] {7, 8, 9}));
        samples.put("list", new ArrayList<>(Arrays.asList(1, 1L, null, new ArrayList<>(), new Bean(2))));
        samples.put("values", new Values("a", 1));
        samples.put("linked list", new LinkedList<>(Arrays.asList(2, 1)));
        samples.put("set", new HashSet<>(Arrays.asList(1, 2)));
        samples.put("linked set", new LinkedHashSet<>(Arrays.asList(2, 1)));
        samples.put("enum set", EnumSet.of(TimeUnit.DAYS));
        samples.put("map", new HashMap<>(Collections.singletonMap(1, new byte[0])));
        samples.put("tree map", new TreeMap<>(Collections.singletonMap("k", 0.5)));
        samples.put("empty list", Collections.emptyList());
        samples.put("singleton", Collections.singletonMap("k", Collections.singleton(1)));
        samples.put("bean", new Bean(new Bean("inner")));
        samples.put("subclass", new Tags());
    }

    /** Not serializable, and with no constructor that Kryo could call. */
    static final class Bean {
        private final Object content;
        private transient int scratch = 1;

        Bean(Object content) {
            this.content = content;
        }

        @Override
        public String toString() {
            return Describe.value(content) + " " + scratch;
        }
    }

    public static final class Tags extends ArrayList<String> {}
}
