package model;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.generated.StormTopology;
import backtype.storm.generated.SubmitOptions;
import backtype.storm.generated.TopologyInitialStatus;
import java.io.File;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;

/** Submits scenarios as one topology: {@code NAME JOURNAL [key=value | library.jar]... Scenario...} */
public final class Main {
    public static void main(String[] arguments) throws Exception {
        Config conf = new Config();
        Journal.useFile(arguments[1], conf);
        StormTopology topology = new StormTopology(new HashMap<>(), new HashMap<>(), new HashMap<>());
        List<File> libraries = new ArrayList<>();
        for (int i = 2; i < arguments.length; i++) {
            String[] setting = arguments[i].split("=", 2);
            if (setting.length == 2) {
                conf.put(setting[0], parse(setting[1]));
            } else if (arguments[i].endsWith(".jar")) {
                libraries.add(new File(arguments[i]));
            } else {
                Class<?> scenario = Class.forName("model." + arguments[i]);
                merge(topology, ((Scenario) scenario.getDeclaredConstructor().newInstance()).build(conf));
            }
        }
        boolean inactive = conf.containsKey("model.inactive");
        TopologyInitialStatus status = inactive ? TopologyInitialStatus.INACTIVE : TopologyInitialStatus.ACTIVE;
        StormSubmitter.submitTopology(arguments[0], conf, topology, new SubmitOptions(status), libraries);
    }

    static void merge(StormTopology whole, StormTopology part) {
        whole.get_spouts().putAll(part.get_spouts());
        whole.get_bolts().putAll(part.get_bolts());
    }

    private static Object parse(String text) {
        if (text.matches("true|false")) {
            return Boolean.valueOf(text);
        }
        return text.matches("\\d+") ? Long.valueOf(text) : text;
    }
}
