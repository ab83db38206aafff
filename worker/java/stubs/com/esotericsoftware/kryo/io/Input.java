package com.esotericsoftware.kryo.io;
public class Input {}
