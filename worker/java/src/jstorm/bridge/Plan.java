package jstorm.bridge;

import backtype.storm.generated.StormTopology;
import backtype.storm.utils.Utils;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One version of what Rust publishes: conf, tasks and routing tables. */
final class Plan {
    final long serial;
    final StormTopology topology;
    private final Map<String, Object> root;
    private final Set<Integer> localTasks;
    private final Set<Integer> javaTasks;

    Plan(int handle) throws IOException, ClassNotFoundException {
        serial = Native.planSerial(handle);
        root = cast(read(Native.plan(handle)));
        topology = (StormTopology) read(Native.code(handle));
        localTasks = new HashSet<>(localTasks());
        javaTasks = new HashSet<>(this.<List<Integer>>get("javaTasks"));
        // Stock parses submitted conf as JSON, so its lists and maps print as JSON too.
        for (Map.Entry<String, Object> entry : topologyConf().entrySet()) {
            boolean nested = entry.getValue() instanceof Map || entry.getValue() instanceof List;
            if (nested && !entry.getKey().startsWith("topology.kryo.")) {
                entry.setValue(Utils.from_json(Utils.to_json(entry.getValue())));
            }
        }
    }

    @SuppressWarnings("unchecked")
    static <T> T cast(Object value) {
        return (T) value;
    }

    <T> T get(String key) {
        return cast(root.get(key));
    }

    Map<String, Object> topologyConf() {
        return get("topologyConf");
    }

    /** Keys: conf (JSON), streams, singleThread and batchMode. */
    Map<String, Object> component(String name) {
        return this.<Map<String, Map<String, Object>>>get("components").get(name);
    }

    /** Keys: name, fields and routes. In the order that batches index them. */
    List<Map<String, Object>> streams(String component) {
        return cast(component(component).get("streams"));
    }

    List<Integer> localTasks() {
        return get("localTasks");
    }

    boolean isJava(int task) {
        return javaTasks.contains(task);
    }

    boolean sharesHeap(int task) {
        return isJava(task) && localTasks.contains(task);
    }

    private static Object read(byte[] bytes) throws IOException, ClassNotFoundException {
        try (ObjectInputStream in = new AnyBuildInput(new ByteArrayInputStream(bytes))) {
            return in.readObject();
        }
    }

    /** The topology's serial version differs from one build of jstorm-core to the next; its content does not. */
    private static final class AnyBuildInput extends ObjectInputStream {
        AnyBuildInput(InputStream in) throws IOException {
            super(in);
        }

        @Override
        protected ObjectStreamClass readClassDescriptor() throws IOException, ClassNotFoundException {
            ObjectStreamClass written = super.readClassDescriptor();
            boolean isTopology = written.getName().equals(StormTopology.class.getName());
            return isTopology ? ObjectStreamClass.lookup(StormTopology.class) : written;
        }
    }
}
