package backtype.storm.generated;
import java.util.*;
public abstract class StormTopology { public abstract Map<String, SpoutSpec> get_spouts(); public abstract Map<String, Bolt> get_bolts(); }
