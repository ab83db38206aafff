//! Starts real ZooKeeper, stock JStorm and our daemons for tests and benchmarks.
