package com.alibaba.jstorm.cluster;
public class StormBase { public StormBase(String name, int launchSecs, StormStatus status, String group) {} }
