package backtype.storm.utils;
import java.util.*;
public abstract class WorkerClassLoader extends java.net.URLClassLoader { protected static WorkerClassLoader instance; protected static boolean enable; protected static Map<Thread, ClassLoader> threadContextCache; protected WorkerClassLoader(java.net.URL[] urls, ClassLoader system, ClassLoader jdk, boolean debug) { super(urls); } public static native WorkerClassLoader getInstance(); }
