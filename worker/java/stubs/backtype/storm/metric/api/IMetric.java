package backtype.storm.metric.api;
public interface IMetric { Object getValueAndReset(); }
