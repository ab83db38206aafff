//! A seeded simulation of the real nimbus, supervisor and ack ledger under faults.
//!
//! docs/testing.md says what it checks, and how to replay a seed or run more of them.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod convergence;
mod daemons;
mod faults;
mod invariants;
mod operator;
mod runner;
mod scenarios;
mod tuples;
mod workers;
mod world;
