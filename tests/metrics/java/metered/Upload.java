package metered;

import backtype.storm.generated.MetricInfo;
import backtype.storm.generated.Nimbus;
import backtype.storm.generated.TopologyMetric;
import backtype.storm.utils.NimbusClient;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.common.metric.AsmCounter;
import com.alibaba.jstorm.metric.JStormMetrics;
import com.alibaba.jstorm.metric.MetaType;
import com.alibaba.jstorm.metric.MetricType;
import com.alibaba.jstorm.metric.MetricUtils;
import java.util.Collections;
import java.util.Map;

/** Registers, computes and uploads a metric with stock's own code, as its supervisor does, and reads it back. */
public final class Upload {
    public static void main(String[] args) throws Exception {
        String id = JStormMetrics.SUPERVISOR_METRIC_KEY;
        String name = MetricUtils.workerMetricName(id, "127.0.0.1", 6800, "Launches", MetricType.COUNTER);
        Nimbus.Iface nimbus = NimbusClient.getConfiguredClient(Utils.readStormConfig()).getClient();
        Map<String, Long> ids = nimbus.registerMetrics(id, Collections.singleton(name));
        check(MetricUtils.isValidId(ids.get(name)), "a valid id");
        check(ids.equals(nimbus.registerMetrics(id, ids.keySet())), "the same id again");
        check(nimbus.registerMetrics("absent-1-1", ids.keySet()).isEmpty(), "no ids for an unknown topology");

        AsmCounter launches = new AsmCounter();
        JStormMetrics.registerWorkerMetric(name, launches).setMetricId(ids.get(name));
        launches.update(7);
        launches.flush();
        MetricInfo computed = JStormMetrics.computeAllMetrics();
        check(computed.get_metrics().get(name).get(60).get_longValue() == 7, "the count");
        TopologyMetric upload = MetricUtils.mkTopologyMetric();
        upload.set_workerMetric(computed);
        nimbus.uploadTopologyMetrics(id, upload);
        check(nimbus.getMetrics(id, MetaType.WORKER.getT()).equals(Collections.singletonList(computed)), "the upload");
        check(nimbus.getTopologyMetrics(id).get_workerMetric().equals(computed), "the upload in the summary");
        System.exit(0);
    }

    private static void check(boolean holds, String expected) {
        if (!holds) {
            System.err.println("expected " + expected);
            System.exit(1);
        }
    }
}
