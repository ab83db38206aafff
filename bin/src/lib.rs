//! A drop-in replacement for JStorm's daemons, and a library for writing topologies in Rust.
