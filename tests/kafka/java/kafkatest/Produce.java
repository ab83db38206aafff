package kafkatest;

import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes the numbers below COUNT to a topic, spread over its partitions: BROKER TOPIC COUNT. */
public final class Produce {
    public static void main(String[] args) throws Exception {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("retries", "100");
        settings.put("max.in.flight.requests.per.connection", "1");
        try (KafkaProducer<String, String> producer =
                new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            int partitions = producer.partitionsFor(args[1]).size();
            List<Future<?>> sent = new ArrayList<>();
            for (int number = 0; number < Integer.parseInt(args[2]); number++) {
                sent.add(producer.send(new ProducerRecord<>(args[1], number % partitions, "", "" + number)));
            }
            for (Future<?> record : sent) {
                record.get();
            }
        }
    }
}
