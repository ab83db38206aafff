package backtype.storm.hooks;
public interface ITaskHook { void cleanup(); }
