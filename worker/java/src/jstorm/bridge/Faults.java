package jstorm.bridge;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/** Turns throwables into task errors. */
final class Faults {
    private Faults() {}

    /** Ends the worker, as stock does for anything that user code throws. Never returns. */
    static void fatal(int handle, Throwable cause) {
        Native.report(handle, Native.FATAL, describe(cause));
        while (true) {
            Thread.interrupted();
            LockSupport.park();
        }
    }

    /** The stack trace, led by the root cause and the next step where wrappers would bury them. */
    static String describe(Throwable error) {
        Throwable root = error;
        Set<Throwable> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        while (root.getCause() != null && seen.add(root)) {
            root = root.getCause();
        }
        StringWriter text = new StringWriter();
        if (root instanceof UnsupportedClassVersionError) {
            text.append(root + "; this worker runs Java " + System.getProperty("java.specification.version")
                    + ", so compile for that or set storm.java.home\n");
        } else if (root instanceof ClassNotFoundException || root instanceof NoClassDefFoundError) {
            text.append(root + "; add the class to the topology's jar\n");
        } else if (root != error && !error.toString().contains(root.toString())) {
            text.append(root + "\n");
        }
        error.printStackTrace(new PrintWriter(text));
        return text.toString();
    }
}
