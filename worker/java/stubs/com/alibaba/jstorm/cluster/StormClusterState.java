package com.alibaba.jstorm.cluster;
public interface StormClusterState {}
