package com.alibaba.jstorm.daemon.nimbus;
public enum StatusType {}
