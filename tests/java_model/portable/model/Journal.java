package model;

import static java.nio.charset.StandardCharsets.UTF_8;

import backtype.storm.task.TopologyContext;
import backtype.storm.utils.Utils;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.Map;

/** One file to which all workers append what their tasks see. The order of lines means nothing. */
@SuppressWarnings("serial")
final class Journal implements Serializable {
    private static final String KEY = "model.journal";
    private static String clientPath;

    final File file;
    private final String author;

    /** For an object that the client builds. */
    Journal(String author) {
        this(new File(clientPath), author);
    }

    Journal(Map<?, ?> conf, String author) {
        this(new File((String) conf.get(KEY)), author);
    }

    private Journal(File file, String author) {
        this.file = file;
        this.author = author;
    }

    static void useFile(String path, Map<String, Object> conf) {
        clientPath = path;
        conf.put(KEY, path);
    }

    /** A task's name, free of its id, which depends on the other scenarios of the run. */
    static String name(TopologyContext context, int task) {
        String component = context.getComponentId(task);
        boolean alone = context.getComponentTasks(component).size() == 1;
        return alone ? component : component + "[" + context.getComponentTasks(component).indexOf(task) + "]";
    }

    void note(String fact) {
        try (OutputStream out = new FileOutputStream(file, true)) {
            out.write((author + ": " + fact + "\n").getBytes(UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Whether any task has noted this text. */
    boolean has(String text) {
        return read(file).contains(text);
    }

    void await(String text) {
        while (!has(text)) {
            Utils.sleep(20);
        }
    }

    static String read(File file) {
        try {
            return file.exists() ? new String(Files.readAllBytes(file.toPath()), UTF_8) : "";
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
