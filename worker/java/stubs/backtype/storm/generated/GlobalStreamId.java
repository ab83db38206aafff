package backtype.storm.generated;
public class GlobalStreamId { public GlobalStreamId(String component, String stream) {} }
