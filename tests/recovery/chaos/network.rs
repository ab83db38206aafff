//! A network namespace for each host, joined by a bridge in one more. Nothing leads out of them.

use std::fs;

use jstorm_testkit::{Daemon, Sandbox, run};

/// No interface has it, so what is sent there is dropped without a word.
const NOBODY: &str = "02:00:00:00:00:ff";

/// A namespace lasts as long as a process in it, so none outlives the sandbox.
pub struct Network {
    hub: Daemon,
    hosts: Vec<Daemon>,
}

impl Network {
    /// Needs root, `unshare`, `nsenter` and `ip`.
    pub fn new(sandbox: &Sandbox, hosts: usize) -> Network {
        let hosts = (0..hosts).map(|_| namespace(sandbox)).collect();
        let network = Network { hub: namespace(sandbox), hosts };
        let hub = |words: &str| ip(sandbox, &network.hub, words);
        hub("link add name hub type bridge");
        hub("address add 10.213.0.1/24 dev hub");
        hub("link set dev hub up");
        for (index, host) in network.hosts.iter().enumerate() {
            hub(&format!("link add name to{index} type veth peer name eth0 netns {}", host.pid()));
            hub(&format!("link set dev to{index} master hub up"));
            ip(sandbox, host, &format!("address add {}/24 dev eth0", Network::address(index)));
            ip(sandbox, host, "link set dev eth0 up");
        }
        network
    }

    pub fn address(host: usize) -> String {
        format!("10.213.0.{}", 10 + host)
    }

    /// What to put before a command to run it on a host, or else where all hosts can be reached.
    pub fn wrapper(&self, host: Option<usize>) -> Vec<String> {
        enter(host.map_or(&self.hub, |host| &self.hosts[host]))
    }

    /// Drops the packets that go one way.
    pub fn cut(&self, sandbox: &Sandbox, from: usize, to: usize) {
        let to = Network::address(to);
        let words = format!("neighbour replace {to} lladdr {NOBODY} nud permanent dev eth0");
        ip(sandbox, &self.hosts[from], &words);
    }

    pub fn heal(&self, sandbox: &Sandbox) {
        self.hosts
            .iter()
            .for_each(|host| ip(sandbox, host, "neighbour flush nud permanent dev eth0"));
    }
}

fn namespace(sandbox: &Sandbox) -> Daemon {
    let mut unshare = sandbox.command("unshare");
    unshare.args(["--net", "sleep", "infinity"]);
    let mut holder = Daemon::start(&mut unshare, &sandbox.path().join("unshare.out"));
    // Until then, entering it would lead into this machine's own network.
    let ours = fs::read_link("/proc/self/ns/net").unwrap();
    holder.wait_until("a network namespace, which needs root", |holder| {
        fs::read_link(format!("/proc/{}/ns/net", holder.pid())).is_ok_and(|its| its != ours)
    });
    ip(sandbox, &holder, "link set dev lo up");
    holder
}

fn enter(holder: &Daemon) -> Vec<String> {
    ["nsenter", "--net", "--target", &holder.pid().to_string()].map(String::from).into()
}

fn ip(sandbox: &Sandbox, holder: &Daemon, words: &str) {
    run(sandbox.wrapped(&enter(holder), "ip").args(words.split(' '))).ok();
}
