//! Multilang components and `topology.yaml`, with the released pystorm on real daemons.

mod example;
mod fixture;
mod grouping;
mod protocol;
mod supervision;
mod topology_file;
