package jstorm.bridge;

import backtype.storm.utils.WorkerClassLoader;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;

/** Stock's loader for {@code topology.enable.classloader}, without its use of a class that Java 9 removed. */
final class UserClassLoader extends WorkerClassLoader {
    private static final ClassLoader SYSTEM = ClassLoader.getSystemClassLoader();

    private UserClassLoader(URL[] urls) {
        super(urls, SYSTEM, SYSTEM.getParent(), false);
    }

    /** The loader of user code. Without a path of its own, that is the system's. */
    static ClassLoader install(List<String> paths) throws IOException {
        if (paths == null) {
            return SYSTEM;
        }
        URL[] urls = new URL[paths.size()];
        for (int i = 0; i < urls.length; i++) {
            urls[i] = new File(paths.get(i)).toURI().toURL();
        }
        instance = new UserClassLoader(urls);
        threadContextCache = new ConcurrentHashMap<>();
        enable = true;
        return instance;
    }

    /** Stock's takes no lock, so two tasks could define one class twice. */
    @Override
    public synchronized Class<?> loadClass(String name) throws ClassNotFoundException {
        return super.loadClass(name);
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        List<URL> found = Collections.list(findResources(name));
        found.addAll(Collections.list(SYSTEM.getResources(name)));
        return Collections.enumeration(found);
    }
}
