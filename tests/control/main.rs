//! The control plane as a whole: real nimbus processes on a real ZooKeeper.
//!
//! Most tests only register supervisors, and so start no worker. Those in `under_load` run real ones.

#[macro_use]
mod rig;

mod clients;
mod failover;
mod life_cycle;
mod load;
mod scheduling;
mod transfers;
mod under_load;
