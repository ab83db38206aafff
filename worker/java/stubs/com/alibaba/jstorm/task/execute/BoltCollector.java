package com.alibaba.jstorm.task.execute;
public class BoltCollector extends backtype.storm.task.OutputCollectorCb {}
