package backtype.storm.task;
public class WorkerTopologyContext extends GeneralTopologyContext { public native Integer getThisWorkerPort(); }
