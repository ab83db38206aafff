package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.spout.ShellSpout;
import backtype.storm.task.ShellBolt;
import backtype.storm.topology.IRichBolt;
import backtype.storm.topology.IRichSpout;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import java.util.Map;

/** Subclasses of {@code ShellSpout} and {@code ShellBolt}, which run {@code resources/child.py}. */
@SuppressWarnings({"serial", "deprecation"})
final class Shell implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("shell-spout", new Spout()).addConfiguration("spout.single.thread", true);
        builder.setBolt("shell-bolt", new Bolt()).shuffleGrouping("shell-spout");
        builder.setBolt("shell-sink", new Step() {
            @Override
            public void execute(Tuple tuple) {
                journal.note(Describe.value(tuple.getValue(0)) + " " + Describe.value(tuple.getValue(1)));
                out.ack(tuple);
            }
        }, 2).fieldsGrouping("shell-bolt", new Fields("word"));
        return builder.createTopology();
    }

    private static final class Spout extends ShellSpout implements IRichSpout {
        Spout() {
            super("python3", "child.py", "spout");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("sentence"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }

    private static final class Bolt extends ShellBolt implements IRichBolt {
        Bolt() {
            super("python3", "child.py", "bolt");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word", "length"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }
}
