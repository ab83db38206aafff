package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import java.io.Serializable;

/**
 * An independent piece of a topology. The names of its components and the lines it notes start
 * with its own name in lower case. It is serializable because anonymous components refer to it.
 */
interface Scenario extends Serializable {
    StormTopology build(Config conf);
}
