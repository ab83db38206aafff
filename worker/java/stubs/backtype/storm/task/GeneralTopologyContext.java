package backtype.storm.task;
public class GeneralTopologyContext {}
