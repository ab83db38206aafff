package recovery;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;

/** A file that is written without a buffer, so that a kill loses no line. */
final class Journal {
    private static final long BOOT_MS =
            (long) (Double.parseDouble(read(new File("/proc/uptime")).split(" ")[0]) * 1000)
                    - System.nanoTime() / 1000000;

    private final FileOutputStream out;

    Journal(File file) {
        try {
            out = new FileOutputStream(file, true);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Names one life of a task. */
    static String name(String kind, int number) {
        return kind + "-" + number + "-" + read(new File("/proc/self/stat")).split(" ")[0] + "-" + nowMs();
    }

    static long nowMs() {
        return BOOT_MS + System.nanoTime() / 1000000;
    }

    static String read(File file) {
        try {
            return new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    void write(String text) {
        try {
            out.write(text.getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
