//! The HTTP ports, logs, thread dumps and the timeline, and daemons as an operator installs them.

mod install;
mod rig;
mod server;
mod stock;
mod workers;
