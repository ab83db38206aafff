package com.alibaba.jstorm.client.spout;
import java.util.*;
public interface IAckValueSpout { void ack(Object id, List<Object> values); }
