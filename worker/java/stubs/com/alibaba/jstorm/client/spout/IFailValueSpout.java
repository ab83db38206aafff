package com.alibaba.jstorm.client.spout;
import java.util.*;
public interface IFailValueSpout { void fail(Object id, List<Object> values); }
