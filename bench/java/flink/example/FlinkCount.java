package example;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** The word count in the example's shape, with object reuse and no checkpoints: REPORT_FOLDER. */
@SuppressWarnings({"deprecation", "serial"})
public final class FlinkCount {
    public static void main(String[] args) throws Exception {
        Configuration conf = new Configuration();
        for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            conf.setString(key, "127.0.0.1");
        }
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(2, conf);
        flink.getConfig().enableObjectReuse();
        flink.addSource(new Sentences(args[0]))
                .flatMap(FlinkCount::split, Types.STRING)
                .keyBy(word -> word, Types.STRING)
                .flatMap(new Count(args[0]), Types.STRING);
        flink.execute();
    }

    private static void split(String sentence, Collector<String> words) {
        for (String word : sentence.split(" ")) {
            words.collect(word);
        }
    }

    static final class Sentences implements org.apache.flink.streaming.api.functions.source.legacy.SourceFunction<String> {
        private final String out;

        Sentences(String out) {
            this.out = out;
        }

        @Override
        public void run(SourceContext<String> context) throws Exception {
            String[] sentences = Files.readAllLines(Paths.get(out, "text")).toArray(new String[0]);
            Report report = new Report(out, "sentences");
            Report.Counter emitted = report.counter("emitted");
            Report.Counter exhausted = report.counter("exhausted");
            report.start();
            for (; !report.stopRequested(); emitted.add(1)) {
                context.collect(sentences[(int) (emitted.get() % sentences.length)]);
            }
            exhausted.set(1);
            report.close();
        }

        @Override
        public void cancel() {}
    }

    /** Counts in a plain map, which is quicker than keyed state. */
    static final class Count extends RichFlatMapFunction<String, String> {
        private final String out;
        private final Map<String, long[]> counts = new HashMap<>();
        private Report report;
        private Report.Counter words;

        Count(String out) {
            this.out = out;
        }

        @Override
        public void open(OpenContext context) {
            report = new Report(out, "count-" + getRuntimeContext().getTaskInfo().getIndexOfThisSubtask());
            words = report.counter("words");
            report.start();
        }

        @Override
        public void flatMap(String word, Collector<String> nothing) {
            counts.computeIfAbsent(word, first -> new long[1])[0]++;
            words.add(1);
        }

        @Override
        public void close() {
            report.writeCounts(counts);
            report.close();
        }
    }
}
