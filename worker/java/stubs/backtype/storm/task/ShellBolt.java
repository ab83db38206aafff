package backtype.storm.task;
public class ShellBolt { public ShellBolt(backtype.storm.generated.ShellComponent component) {} }
