//! Clients that connect and then go slow, or silent.

use std::io::Write;
use std::net::TcpStream;

use jstorm_testkit::{Cluster, Daemon, Signal, peak_mebibytes};

use crate::read_until_closed;
use crate::rig::Rig;

const FRAME_BYTES: u32 = 16_000_000;

#[test]
fn stalled_clients_give_way_to_those_that_work() {
    let mut rig = Rig::without_workers(Cluster::builder(), 1, 4);
    // Started again with few descriptors, so that a few hundred connections are a flood.
    let nimbus = &mut rig.cluster.nimbuses[0];
    nimbus.stop(Signal::SIGTERM);
    let (plain, address) = (nimbus.command(), nimbus.address());
    let mut limited = rig.cluster.sandbox().command("sh");
    limited.args(["-c", r#"ulimit -n 200 && exec "$@""#, "sh"]).arg(plain.get_program());
    limited.args(plain.get_args());
    limited.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = rig.cluster.sandbox().path().join("limited.out");
    let mut nimbus = Daemon::start(&mut limited, &output);
    nimbus.wait_for_output("nimbus listens");
    let stall = |bytes: &[u8]| {
        let mut socket = TcpStream::connect(&address).unwrap();
        // Nimbus may cut it off at any moment.
        let _ = socket.write_all(bytes);
        socket
    };

    let begun = [&FRAME_BYTES.to_be_bytes()[..], b"\x80\x01"].concat();
    let mut silent: Vec<_> = (0..300).map(|number| stall(&begun[..number % 7])).collect();
    rig.submit("among-the-silent", "{}").unwrap();
    assert_eq!(read_until_closed(&mut silent[0]), b"");
    nimbus.wait_for_output("the limit of 100 Thrift connections is reached");

    let nearly_whole = [begun, vec![0; FRAME_BYTES as usize - 100]].concat();
    let mut half_sent: Vec<_> = (0..48).map(|_| stall(&nearly_whole)).collect();
    let large = format!(r#"{{"text": "{}"}}"#, "x".repeat(2 << 20));
    rig.submit("among-the-half-sent", &large).unwrap();
    assert_eq!(read_until_closed(&mut half_sent[0]), b"");
    nimbus.wait_for_output("dropped the half-sent call");
    let peak = peak_mebibytes(nimbus.pid());
    assert!(peak < 500.0, "768 MB of unfinished calls took {peak:.0} MiB");
}
