package recovery;

import backtype.storm.task.TopologyContext;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Tuple;
import backtype.storm.utils.Utils;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Files in its folder make it misbehave. */
final class Sink extends BaseBasicBolt {
    private static final long serialVersionUID = 1;

    private final String folder;
    private transient Journal journal;

    Sink(String folder) {
        this.folder = folder;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public void prepare(Map conf, TopologyContext context) {
        while (new File(folder, "slow-prepare").exists()) {
            Utils.sleep(100);
        }
        journal = new Journal(new File(folder, Journal.name("sink", context.getThisTaskId())));
    }

    @Override
    public void execute(Tuple input, BasicOutputCollector out) {
        if (new File(folder, "fill-heap").delete()) {
            List<byte[]> hoard = new ArrayList<>();
            while (true) {
                hoard.add(new byte[1 << 20]);
            }
        }
        journal.write(input.getString(0) + "\n");
    }

    @Override
    public void cleanup() {
        if (new File(folder, "hang").exists()) {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> Utils.sleep(3600000)));
            try {
                new ProcessBuilder("sh", "-c", ": > child-$$; exec sleep 3600")
                        .directory(new File(folder))
                        .start()
                        .waitFor();
            } catch (IOException | InterruptedException error) {
                throw new IllegalStateException(error);
            }
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
