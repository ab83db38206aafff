package com.alibaba.jstorm.cluster;
public class StormStatus { public StormStatus(com.alibaba.jstorm.daemon.nimbus.StatusType type) {} }
