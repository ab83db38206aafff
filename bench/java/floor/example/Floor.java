package example;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;

/** The word count's own work in two loops that share nothing: REPORT_FOLDER. */
public final class Floor {
    public static void main(String[] args) throws Exception {
        String[] sentences = Files.readAllLines(Paths.get(args[0], "text")).toArray(new String[0]);
        for (int loop = 0; loop < 2; loop++) {
            Report report = new Report(args[0], "loop-" + loop);
            new Thread(() -> count(sentences, report)).start();
        }
    }

    private static void count(String[] sentences, Report report) {
        Map<String, long[]> counts = new HashMap<>();
        Report.Counter words = report.counter("words");
        report.start();
        for (int turn = 0; !report.stopRequested(); turn = (turn + 1) % sentences.length) {
            for (String word : sentences[turn].split(" ")) {
                counts.computeIfAbsent(word, first -> new long[1])[0]++;
                words.add(1);
            }
        }
        report.writeCounts(counts);
        report.close();
    }
}
