package backtype.storm.spout;
public class SpoutOutputCollector { public SpoutOutputCollector(SpoutOutputCollectorCb delegate) {} }
