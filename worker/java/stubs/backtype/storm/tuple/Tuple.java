package backtype.storm.tuple;
public interface Tuple { MessageId getMessageId(); }
