package backtype.storm.generated;
public abstract class SpoutSpec { public abstract ComponentObject get_spout_object(); }
