package libraries;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Appends "MILLIS TOTAL" to a file, at most ten times a second. */
final class Progress {
    private final String file;
    private long writtenAt;

    Progress(String file) {
        this.file = file;
    }

    void reached(long total) {
        long now = System.currentTimeMillis();
        if (now - writtenAt < 100) {
            return;
        }
        writtenAt = now;
        try (FileOutputStream out = new FileOutputStream(file, true)) {
            out.write((now + " " + total + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
