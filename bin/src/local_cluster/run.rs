//! The local form of [`Topology::run`]: one topology, to its end or to Ctrl-C.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::Result;
use jstorm_common::conf::Conf;
use jstorm_common::logging;

use super::LocalCluster;
use super::signals::Catcher;
use crate::Topology;

const LOOK_FOR_SIGNALS_EVERY: Duration = Duration::from_millis(50);

pub(crate) fn run_to_end(topology: &Topology) -> Result<()> {
    logging::warnings_to_stderr();
    let usual_port = Conf::defaults().require("drpc.port", Conf::int::<u16>)?;
    let use_usual_port =
        topology.serves_drpc && TcpListener::bind((Ipv4Addr::LOCALHOST, usual_port)).is_ok();
    let cluster = LocalCluster::start_with(
        &Conf::new().with("drpc.port", if use_usual_port { usual_port } else { 0 }),
    )?;
    if topology.serves_drpc {
        eprintln!("DRPC is at {}", cluster.drpc_address()?);
    }
    let signals = Catcher::new();
    let running = cluster.submit(topology)?;
    let mut ended = None;
    while ended.is_none() && signals.caught().is_none() {
        ended = running.end_within(LOOK_FOR_SIGNALS_EVERY);
    }
    drop(cluster);
    if let Some(number) = signals.caught() {
        std::process::exit(128 + number);
    }
    ended.expect("only a signal ends the wait early")
}
