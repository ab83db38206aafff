package jstorm.bridge;

import backtype.storm.task.TopologyContext;
import backtype.storm.tuple.Fields;
import backtype.storm.utils.Utils;
import clojure.lang.Atom;
import java.io.IOException;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** What the tasks of this JVM share. Contexts hold these collections, so a rescale edits them in place. */
final class Worker {
    private static Worker instance;

    final ClassLoader loader;
    /** The worker's conf, without any component's keys. */
    final Map<String, Object> conf;
    private final Map<Integer, String> taskComponents = new ConcurrentHashMap<>();
    private final Map<String, List<Integer>> componentTasks = new ConcurrentHashMap<>();
    private final Map<String, Map<String, Fields>> streamFields = new ConcurrentHashMap<>();
    /** Keeps the tasks that a rescale removed, whose tuples may still be queued. */
    private final Map<Integer, String> everyTaskComponent = new ConcurrentHashMap<>();
    private final List<Integer> localTasks = new CopyOnWriteArrayList<>();
    private final Map<String, Object> executorData = Collections.synchronizedMap(new HashMap<>());
    private volatile Plan plan;

    private Worker(Plan first) throws IOException {
        conf = new HashMap<>(Utils.readDefaultConfig());
        adopt(first);
        loader = UserClassLoader.install(first.get("isolatedClassPath"));
    }

    /** The worker, with a plan at least as new as the one that Rust gave this task. */
    static synchronized Worker current(int handle) throws IOException, ClassNotFoundException {
        if (instance == null) {
            instance = new Worker(new Plan(handle));
        } else if (instance.plan.serial < Native.planSerial(handle)) {
            instance.adopt(new Plan(handle));
        }
        return instance;
    }

    Plan plan() {
        return plan;
    }

    String componentOf(int task) {
        return everyTaskComponent.get(task);
    }

    Fields fieldsOf(String component, String stream) {
        return streamFields.get(component).get(stream);
    }

    TopologyContext newContext(int handle, int task, Map<?, ?> registeredMetrics) {
        return new TopologyContext(plan.topology, conf, taskComponents, componentTasks, streamFields,
                plan.get("topologyId"), plan.get("codeDir"), workerIdOrPidDir(), task,
                (Integer) conf.get("local.worker.port"), localTasks, new HashMap<>(), new HashMap<>(),
                executorData, registeredMetrics, new Atom(false), ClusterView.of(handle, conf));
    }

    /** 2.1.1 takes the folder, where later versions take the id and derive it. */
    private String workerIdOrPidDir() {
        String id = (String) conf.get("local.worker.id");
        boolean takesId = Arrays.stream(TopologyContext.class.getMethods()).anyMatch(it -> it.getName().equals("getWorkerIdDir"));
        return takesId ? id : Paths.get((String) conf.get("storm.local.dir"), "workers", id, "pids").toString();
    }

    /** A task's own copy of the conf, with its component's keys on top. */
    Map<String, Object> newTaskConf(String component) {
        synchronized (Worker.class) {
            Map<String, Object> taskConf = new HashMap<>(conf);
            taskConf.putAll(Plan.cast(Utils.from_json((String) plan.component(component).get("conf"))));
            return taskConf;
        }
    }

    private void adopt(Plan next) {
        Map<String, Object> merged = new HashMap<>(next.<Map<String, Object>>get("clusterConf"));
        merged.putAll(next.topologyConf());
        conf.putAll(merged);

        Map<String, List<Integer>> tasks = next.get("tasks");
        Set<Integer> live = new HashSet<>();
        tasks.forEach((component, ids) -> {
            live.addAll(ids);
            ids.forEach(id -> taskComponents.put(id, component));
            streamFields.putIfAbsent(component, Collections.emptyMap());
        });
        everyTaskComponent.putAll(taskComponents);
        componentTasks.putAll(tasks);
        componentTasks.keySet().retainAll(tasks.keySet());
        taskComponents.keySet().retainAll(live);
        next.<Map<String, ?>>get("components").keySet().forEach(name -> streamFields.put(name, declaredFields(next, name)));
        streamFields.put(Origin.SYSTEM_COMPONENT,
                Collections.singletonMap(Origin.TICK_STREAM, new Fields(Collections.singletonList("rate_secs"))));
        if (!localTasks.equals(next.localTasks())) {
            localTasks.clear();
            localTasks.addAll(next.localTasks());
        }
        plan = next;
    }

    private static Map<String, Fields> declaredFields(Plan plan, String component) {
        Map<String, Fields> fields = new HashMap<>();
        for (Map<String, Object> stream : plan.streams(component)) {
            fields.put((String) stream.get("name"), new Fields(Plan.<List<String>>cast(stream.get("fields"))));
        }
        return fields;
    }
}
