package backtype.storm.generated;
public abstract class Grouping { public abstract boolean is_set_custom_object(); public abstract JavaObject get_custom_object(); public abstract byte[] get_custom_serialized(); }
