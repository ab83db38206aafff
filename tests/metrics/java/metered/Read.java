package metered;

import backtype.storm.utils.Utils;
import com.alibaba.jstorm.metric.MetaType;
import com.alibaba.jstorm.utils.JStormUtils;
import java.util.Map;
import java.util.TreeMap;

/** Prints what JStormUtils.getMetrics gives for every scope, as one JSON object: NAME WINDOW. */
public final class Read {
    public static void main(String[] args) {
        Map<String, Double> all = new TreeMap<>();
        for (MetaType scope : MetaType.values()) {
            all.putAll(JStormUtils.getMetrics(Utils.readStormConfig(), args[0], scope, Integer.valueOf(args[1])));
        }
        System.out.println(Utils.to_json(all));
        System.exit(0);
    }
}
