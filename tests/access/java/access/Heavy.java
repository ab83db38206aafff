package access;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.topology.TopologyBuilder;

/** Submits a topology of 17 MB. */
public final class Heavy {
    private Heavy() {}

    public static void main(String[] arguments) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("spout", new Curious(new String(new char[17_000_000]).replace('\0', 'x')));
        StormSubmitter.submitTopology("heavy", new Config(), builder.createTopology());
    }
}
