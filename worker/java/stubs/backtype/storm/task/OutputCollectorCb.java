package backtype.storm.task;
public abstract class OutputCollectorCb {}
