package jstorm.bridge;

import com.alibaba.jstorm.cluster.StormBase;
import com.alibaba.jstorm.cluster.StormClusterState;
import com.alibaba.jstorm.cluster.StormStatus;
import com.alibaba.jstorm.daemon.nimbus.StatusType;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;

/** {@code context.getZkCluster()}: the two calls that stock's libraries make on it. */
final class ClusterView implements InvocationHandler {
    private final int handle;
    private final Map<String, Object> conf;

    private ClusterView(int handle, Map<String, Object> conf) {
        this.handle = handle;
        this.conf = conf;
    }

    static StormClusterState of(int handle, Map<String, Object> conf) {
        Class<?>[] types = {StormClusterState.class};
        return (StormClusterState) Proxy.newProxyInstance(types[0].getClassLoader(), types, new ClusterView(handle, conf));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws ReflectiveOperationException {
        if (method.getDeclaringClass() == Object.class) {
            return method.getName().equals("equals") ? proxy == args[0] : method.invoke(this, args);
        }
        if (method.getName().equals("report_task_error")) {
            String message = args[2] instanceof Throwable ? Faults.describe((Throwable) args[2]) : String.valueOf(args[2]);
            Object level = args.length > 3 ? args[3] : null;
            Native.report(handle, "warn".equals(level) ? Native.WARNING : "error".equals(level) ? Native.ERROR : Native.GRAVE, message);
            return null;
        }
        if (method.getName().equals("storm_base") && args[0].equals(conf.get("topology.id"))) {
            String status = Native.status(handle);
            return status == null ? null
                    : new StormBase((String) conf.get("topology.name"), 0, new StormStatus(StatusType.valueOf(status)), null);
        }
        throw new UnsupportedOperationException("getZkCluster()." + method.getName() + " is not available on a native worker;"
                + " use Cluster.mk_storm_cluster_state(conf), or set topology.worker.runtime to jstorm");
    }
}
