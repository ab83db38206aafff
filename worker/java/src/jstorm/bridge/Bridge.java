package jstorm.bridge;

import java.util.Set;

/** What Rust calls. */
final class Bridge {
    private Bridge() {}

    /** Kryo copies JDK classes field by field, and users choose the classes. Java 9 and later only. */
    static void openJdk() throws ReflectiveOperationException {
        Object base = Class.class.getMethod("getModule").invoke(Object.class);
        for (Object name : (Set<?>) base.getClass().getMethod("getPackages").invoke(base)) {
            Native.openPackage(base, (String) name);
        }
    }

    /** Makes a task that is not running yet. */
    static Executor create(int handle, int taskId, String component, boolean isSpout) {
        return isSpout ? new SpoutExecutor(handle, taskId, component) : new BoltExecutor(handle, taskId, component);
    }
}
