package backtype.storm.generated;
public class ShellComponent {}
