package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import com.alibaba.jstorm.client.ConfigExtension;
import com.alibaba.jstorm.client.WorkerAssignment;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.slf4j.LoggerFactory;

/** The JVM around a task: its class path, logs, folder and options. */
@SuppressWarnings({"serial", "deprecation"})
final class Host implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        if (conf.containsKey("model.slot.jvm")) {
            WorkerAssignment worker = new WorkerAssignment();
            worker.addComponent("host-probe", 1);
            worker.setJvm((String) conf.get("model.slot.jvm"));
            ConfigExtension.setUserDefineAssignment(conf, Collections.singletonList(worker));
        }
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("host-source", new Source("default(n)"));
        builder.setBolt("host-probe", new Probe()).shuffleGrouping("host-source");
        return builder.createTopology();
    }

    private static final class Probe extends Step {
        @Override
        void prepared() {
            classes();
            logs();
            // The test starts its supervisors in the folder that holds the journal.
            journal.note("works in the supervisor's folder: " + new File(journal.file.getName()).exists());
            journal.note("options: " + System.getProperty("model.option") + ", " + System.getProperty("model.slot"));
            double heap = Runtime.getRuntime().maxMemory() / ((Number) conf.get("worker.memory.size")).doubleValue();
            journal.note("heap as in worker.memory.size: " + (heap > 0.8 && heap <= 1));
        }

        private void classes() {
            ClassLoader loader = getClass().getClassLoader();
            journal.note("has a loader of its own: " + (loader != ClassLoader.getSystemClassLoader()));
            journal.note("that is the context loader: " + (loader == Thread.currentThread().getContextClassLoader()));
            for (String name : new String[] {"javax.servlet.Servlet", "org.apache.commons.csv.CSVFormat"}) {
                try {
                    String jar = Class.forName(name).getProtectionDomain().getCodeSource().getLocation().getPath();
                    journal.note(name + " comes from " + new File(jar).getName());
                } catch (ClassNotFoundException e) {
                    journal.note(name + " is missing");
                }
            }
            try {
                journal.note("finds resources: " + loader.getResources("model-logback.xml").hasMoreElements());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        private void logs() {
            String name = System.getProperty("topology.name");
            String logName = System.getProperty("logfile.name");
            File folder = new File(System.getProperty("jstorm.log.dir"), name);
            journal.note("log name as usual: " + logName.equals(name + "-worker-" + context.getThisWorkerPort() + ".log"));
            journal.note("logs through " + LoggerFactory.getILoggerFactory().getClass().getSimpleName());
            LoggerFactory.getLogger(Host.class).info("marker of slf4j");
            org.apache.log4j.Logger.getLogger(Host.class).info("marker of log4j");
            System.out.println("marker of stdout");
            System.err.println("marker of stderr");
            for (String file : new String[] {logName, logName + ".out", "own.log"}) {
                String text = Journal.read(new File(folder, file));
                List<String> markers = new ArrayList<>(Arrays.asList("slf4j", "log4j", "stdout", "stderr"));
                markers.removeIf(marker -> !text.contains("marker of " + marker));
                journal.note(file.replace(logName, "worker.log") + " holds " + markers);
            }
        }
    }
}
