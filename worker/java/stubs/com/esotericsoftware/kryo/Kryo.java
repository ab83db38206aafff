package com.esotericsoftware.kryo;
import com.esotericsoftware.kryo.io.*;
public class Kryo { public native void writeClassAndObject(Output output, Object value); public native Object readClassAndObject(Input input); }
