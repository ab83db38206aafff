package backtype.storm.generated;
public abstract class Bolt { public abstract ComponentObject get_bolt_object(); public abstract ComponentCommon get_common(); }
