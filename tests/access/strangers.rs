//! Peers that have no business with a daemon or a worker.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use jstorm_testkit::{Cluster, Node, WordCount, files_under, wait_for, wait_until};
use tokio::net::TcpSocket;

use crate::read_until_closed;
use crate::rig::Rig;

/// Linux gives every connection to loopback the first of these as its source.
const ALLOWED: [&str; 2] = ["127.0.0.1", "127.0.1.0/24"];

/// Whether the Thrift port answers a call from `source`.
fn answers(rig: &Rig, source: &str, address: &str) -> bool {
    let mut socket = rig.run(async {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::new(source.parse().unwrap(), 0)).unwrap();
        socket.connect(address.parse().unwrap()).await.unwrap().into_std().unwrap()
    });
    socket.set_nonblocking(false).unwrap();
    let _ = socket.write_all(b"\0\0\0\x0e\x80\x01\0\x01\0\0\0\x01x\0\0\0\0\0");
    socket.read(&mut [0]).is_ok_and(|count| count == 1)
}

#[test]
fn thrift_ports_serve_only_the_allowed_networks() {
    let builder = Cluster::builder().drpc().conf("storm.allowed.networks", ALLOWED.to_vec());
    let rig = Rig::without_workers(builder, 0, 0);
    let (nimbus, drpc) = (&rig.cluster.nimbuses[0], &rig.cluster.drpc[0]);
    let invocations = format!("{}:{}", drpc.host, drpc.port("drpc.invocations.port"));
    for address in [nimbus.address(), drpc.address(), invocations] {
        assert!(answers(&rig, "127.0.1.7", &address), "{address}");
        assert!(!answers(&rig, "127.0.2.7", &address), "{address}");
    }
    let tells = |node: &Node| {
        node.logs().contains("from 127.0.2.7; to allow it, add it to storm.allowed.networks")
    };
    wait_until("the refusals to be logged", || tells(nimbus) && tells(drpc));
}

#[test]
fn a_worker_takes_nothing_from_a_peer_without_the_secret_and_no_shell_reads_its_options() {
    let options = "-XX:TieredStopAtLevel=1 -Da=$(>marker) -Db=`>marker`;>marker";
    let rig = Rig::new(Cluster::builder().conf("topology.worker.childopts", options));
    let words = WordCount::new(&rig.cluster, "words", 200);
    words.submit(&rig.cluster, &["workers=2"]);
    let mut workers = rig.assignment(&rig.info("words").topology.id).workers;
    workers.sort_by_key(|worker| worker.port);
    let (dialer, acceptor) = (&workers[0], &workers[1]);
    let address = (acceptor.hostname.as_str(), acceptor.port);
    let connect = || wait_for("the worker to listen", || TcpStream::connect(address).ok());
    // More than the worker waits for at once, and likely before its real peer has dialled.
    let silent: Vec<_> = (0..300).map(|_| connect()).collect();
    wait_until("words to be counted", || words.total("words") > 0);

    // It poses as the real peer, and follows its guess at the proof with a frame that says
    // "tuples were lost", which would fail open trees.
    let node = dialer.node_id.as_bytes();
    let port = dialer.port.to_le_bytes();
    let hello = [b"JSRS\x01\0", &[0; 24][..], &port, &[node.len() as u8], node].concat();
    for attempt in [[&hello[..], &[0; 32], b"\x01\0\0\0\x06"].concat(), vec![0xff; 64]] {
        let mut socket = connect();
        socket.write_all(&attempt).unwrap();
        read_until_closed(&mut socket);
    }
    wait_until("both to be refused", || {
        let logs = rig.cluster.supervisors[0].logs();
        logs.contains("it is not a worker of words-") && logs.contains("it is not a native worker")
    });
    words.finish_and_check(&rig.cluster, true);
    drop(silent);
    assert!(!files_under(rig.cluster.sandbox().path()).iter().any(|file| file.ends_with("marker")));
}
