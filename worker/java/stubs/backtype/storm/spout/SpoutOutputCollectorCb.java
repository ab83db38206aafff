package backtype.storm.spout;
public abstract class SpoutOutputCollectorCb {}
