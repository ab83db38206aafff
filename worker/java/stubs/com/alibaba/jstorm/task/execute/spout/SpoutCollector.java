package com.alibaba.jstorm.task.execute.spout;
public class SpoutCollector extends backtype.storm.spout.SpoutOutputCollectorCb {}
