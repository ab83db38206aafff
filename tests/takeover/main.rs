//! Stock's daemons are replaced by ours, and ours by stock's, while topologies run.

#[allow(dead_code)]
#[path = "../control/load.rs"]
mod load;
mod nimbus_first;
mod obstacles;
mod site;
mod supervisors_first;
