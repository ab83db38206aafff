package com.alibaba.jstorm.utils;
public class NetWorkUtils { public static native String hostname(); }
