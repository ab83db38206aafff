//! The supervisor, with scripts for workers and with stock's Java worker.

mod cgroup;
mod failures;
mod host;
mod life_cycle;
mod rig;
mod stock_worker;
