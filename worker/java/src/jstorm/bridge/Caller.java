package jstorm.bridge;

import backtype.storm.task.IBolt;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Makes a tuple and executes it. Each class of bolt gets its own copy of that code, so the compiler
 * sees one target for {@code execute}, inlines it, and need not allocate a tuple that the bolt does
 * not keep. A copy has its own class loader, and so can reach only what is public.
 */
public abstract class Caller {
    private static final ClassValue<Caller> BY_BOLT = new ClassValue<Caller>() {
        @Override
        protected Caller computeValue(Class<?> bolt) {
            try {
                return (Caller) new Copier().copy().getConstructor().newInstance();
            } catch (IOException | URISyntaxException | ReflectiveOperationException error) {
                throw new IllegalStateException("cannot load the bridge's classes", error);
            }
        }
    };

    protected Caller() {}

    static Caller of(IBolt bolt) {
        return BY_BOLT.get(bolt.getClass());
    }

    protected abstract void execute(IBolt bolt, Tuples tuples);

    /** The class that is copied. */
    public static final class Original extends Caller {
        public Original() {}

        @Override
        protected void execute(IBolt bolt, Tuples tuples) {
            bolt.execute(tuples.tuple());
        }
    }

    private static final class Copier extends ClassLoader {
        Copier() {
            super(Caller.class.getClassLoader());
        }

        Class<?> copy() throws IOException, URISyntaxException {
            byte[] code = Files.readAllBytes(Paths.get(Caller.class.getResource("Caller$Original.class").toURI()));
            return defineClass(null, code, 0, code.length);
        }
    }
}
