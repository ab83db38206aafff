package com.alibaba.jstorm.esotericsoftware.kryo.io;
public class Input {}
