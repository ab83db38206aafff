package com.alibaba.jstorm.esotericsoftware.kryo;
import com.alibaba.jstorm.esotericsoftware.kryo.io.*;
public abstract class Serializer<T> { public abstract void write(Kryo kryo, Output output, T value); public abstract T read(Kryo kryo, Input input, Class<T> type); }
