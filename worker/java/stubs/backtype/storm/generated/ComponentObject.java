package backtype.storm.generated;
public class ComponentObject {}
