package backtype.storm.spout;
public class ShellSpout { public ShellSpout(backtype.storm.generated.ShellComponent component) {} }
