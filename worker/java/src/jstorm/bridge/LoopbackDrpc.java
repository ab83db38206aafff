package jstorm.bridge;

import backtype.storm.spout.ISpout;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.function.Consumer;

/**
 * Lets a {@code DRPCSpout} reach a server that listens on loopback alone.
 *
 * <p>The spout swaps a loopback server for the address of this host's name, so that workers elsewhere
 * can return results. On a cluster that was put on loopback, nothing listens there.
 */
final class LoopbackDrpc {
    private static final String SPOUT = "backtype.storm.drpc.DRPCSpout";
    private static final String PORT_KEY = "drpc.invocations.port";

    private LoopbackDrpc() {}

    /** Opens any spout, by calling {@code open} with the conf to use. */
    static void open(ISpout spout, Executor task, Consumer<Map<String, Object>> open) throws ReflectiveOperationException, IOException {
        Object drpc = Components.isA(spout, "storm.trident.spout.RichSpoutBatchTriggerer") ? Reflection.read(spout, "_delegate") : spout;
        Object host = task.worker.plan().<Map<String, Object>>get("clusterConf").get("storm.local.hostname");
        if (!Components.isA(drpc, SPOUT) || Reflection.read(drpc, "_local_drpc_id") != null || host == null
                || !InetAddress.getByName(host.toString()).isLoopbackAddress()) {
            open.accept(task.conf);
            return;
        }
        // The connections that the spout starts by itself fail on this port without dialling.
        Map<String, Object> portless = new HashMap<>(task.conf);
        portless.put(PORT_KEY, 0);
        open.accept(portless);
        List<Future<?>> connections = Plan.cast(Reflection.read(drpc, "_futures"));
        connections.clear();

        Class<?> owner = Components.load(SPOUT);
        Constructor<?> adder = Components.load(SPOUT + "$Adder").getDeclaredConstructor(owner, String.class, int.class, Map.class);
        adder.setAccessible(true);
        int port = Integer.parseInt(task.conf.get(PORT_KEY).toString());
        for (Object server : (List<?>) task.conf.get("drpc.servers")) {
            Callable<?> connect = (Callable<?>) adder.newInstance(drpc, server, port, task.conf);
            connections.add(((ExecutorService) Reflection.read(drpc, "_backround")).submit(connect));
        }
    }
}
