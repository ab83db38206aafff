package com.alibaba.jstorm.utils;
public class Pair<F, S> { public Pair(F first, S second) {} }
