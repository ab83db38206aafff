//! Stock's daemons are replaced by ours, and ours by stock's, while topologies run.

#[macro_use]
#[allow(dead_code)]
#[path = "../control/rig.rs"]
mod rig;

mod inheritance;
#[allow(dead_code)]
#[path = "../control/load.rs"]
mod load;
mod nimbus_first;
mod obstacles;
mod site;
mod supervisors_first;
