//! Which ports this host offers.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use jstorm_common::conf::Conf;
use sysinfo::System;
use tokio::net::TcpSocket;

const SLOTS_MIN: usize = 4;
/// Smaller hosts hold back no memory.
const RESERVE_ABOVE_BYTES: u64 = 8 << 30;
/// On so few cores the load says too little to withdraw slots by.
const ADJUST_ABOVE_CORES: usize = 4;

/// What one worker is expected to take, and what is kept from workers.
struct Formula {
    cores_per_slot: f64,
    bytes_per_slot: f64,
    reserved_bytes: u64,
    reserved_cpu_percent: f64,
}

impl Formula {
    fn from_conf(conf: &Conf) -> Result<Formula> {
        let positive = |key, default| {
            let value =
                conf.typed(key, "above 0", |value| value.as_f64().filter(|it| *it > 0.0))?;
            anyhow::Ok(value.unwrap_or(default))
        };
        Ok(Formula {
            cores_per_slot: positive("supervisor.slots.port.cpu.weight", 1.2)?,
            bytes_per_slot: positive("supervisor.slots.port.mem.weight", 0.8)?
                * positive("worker.memory.size", (2_u64 << 30) as f64)?,
            reserved_bytes: conf.int_or("storm.machine.resource.reserve.mem", 1 << 30)?,
            reserved_cpu_percent: conf
                .float_or("storm.machine.resource.reserve.cpu.percent", 30.0)?,
        })
    }

    fn fitting(&self, cores: f64, bytes: u64) -> usize {
        ((cores / self.cores_per_slot).min(bytes as f64 / self.bytes_per_slot) as usize).max(1)
    }

    fn total(&self, cores: usize, memory_bytes: u64) -> usize {
        let reserved = if memory_bytes > RESERVE_ABOVE_BYTES { self.reserved_bytes } else { 0 };
        self.fitting(cores as f64, memory_bytes.saturating_sub(reserved)).max(SLOTS_MIN)
    }

    /// How many more workers a host under load can take.
    fn spare(&self, cores: usize, cpu_percent: f64, free_bytes: u64) -> usize {
        if free_bytes < self.reserved_bytes || cpu_percent + self.reserved_cpu_percent > 100.0 {
            return 0;
        }
        let idle_cores = ((100.0 - cpu_percent) / 100.0 * cores as f64).round();
        self.fitting(idle_cores, free_bytes - self.reserved_bytes)
    }
}

/// The ports that a supervisor with this conf offers while its host is healthy.
pub fn slot_ports(conf: &Conf) -> Result<BTreeSet<u16>> {
    Ok(Slots::from_conf(conf)?.ports)
}

pub struct Slots {
    pub ports: BTreeSet<u16>,
    formula: Formula,
    /// Present when free slots are withdrawn under load.
    load: Option<System>,
    _reservations: Vec<TcpSocket>,
}

impl Slots {
    pub fn from_conf(conf: &Conf) -> Result<Slots> {
        let formula = Formula::from_conf(conf)?;
        let mut system = System::new()?;
        let mut ports: Vec<u16> = conf.ints("supervisor.slots.ports")?;
        if ports.is_empty() {
            let count = formula.total(cores(), memory(&mut system).0);
            let base = conf.int_or("supervisor.slots.ports.base", 6900)?;
            ports = (base..=u16::MAX)
                .take(count)
                .map(|port| if base == 0 { 0 } else { port })
                .collect();
            ensure!(
                ports.len() == count,
                "supervisor.slots.ports.base leaves no room for {count} ports"
            );
        }
        let mut reservations = Vec::new();
        for port in ports.iter_mut().filter(|port| **port == 0) {
            let socket = reserve().context("cannot find a free port for a slot")?;
            *port = socket.local_addr()?.port();
            reservations.push(socket);
        }
        let adjusts = conf.bool_or("supervisor.enable.auto.adjust.slots", false)?;
        let load = (adjusts && cores() > ADJUST_ABOVE_CORES).then_some(system);
        Ok(Slots { ports: ports.into_iter().collect(), formula, load, _reservations: reservations })
    }

    /// How many free ports to offer, by the load since the last call.
    pub fn spare(&mut self) -> usize {
        let Some(system) = &mut self.load else { return usize::MAX };
        system.refresh_cpu_usage();
        self.formula.spare(cores(), system.global_cpu_usage().into(), memory(system).1)
    }

    /// The ports in use, and up to `spare` others.
    pub fn offer(&self, used: &BTreeSet<u16>, spare: usize) -> BTreeSet<u16> {
        self.ports
            .intersection(used)
            .chain(self.ports.difference(used).take(spare))
            .copied()
            .collect()
    }
}

/// A socket that is bound but does not listen keeps the kernel from giving its port away, and
/// still lets the worker bind it.
fn reserve() -> std::io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::UNSPECIFIED, 0).into())?;
    Ok(socket)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Total and available bytes, within the container's limit if there is one.
fn memory(system: &mut System) -> (u64, u64) {
    system.refresh_memory();
    match system.cgroup_limits().filter(|limits| limits.total_memory < system.total_memory()) {
        Some(limits) => (limits.total_memory, limits.free_memory),
        None => (system.total_memory(), system.available_memory()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn the_scarcer_of_cores_and_memory_sets_the_count() {
        let formula = Formula::from_conf(&Conf::new()).unwrap();
        assert_eq!(formula.total(32, 128 * GIB), 26);
        assert_eq!(formula.total(32, 16 * GIB), 9);
        assert_eq!(formula.total(32, 8 * GIB), 5);
        assert_eq!(formula.total(1, GIB), SLOTS_MIN);
    }

    #[test]
    fn load_withdraws_free_slots_only() {
        let conf = Conf::new().with("supervisor.slots.ports", vec![1, 2, 3, 4]);
        let slots = Slots::from_conf(&conf).unwrap();
        assert_eq!(slots.formula.spare(8, 75.0, 64 * GIB), 0);
        assert_eq!(slots.formula.spare(8, 10.0, GIB / 2), 0);
        assert_eq!(slots.formula.spare(8, 50.0, 64 * GIB), 3);
        assert_eq!(slots.offer(&[3, 9].into(), 1), [1, 3].into());
    }

    #[test]
    fn port_zero_becomes_a_port_that_a_worker_can_bind() {
        let slots =
            Slots::from_conf(&Conf::new().with("supervisor.slots.ports", vec![0, 0])).unwrap();
        assert_eq!(slots.ports.len(), 2);
        for port in &slots.ports {
            std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).unwrap();
        }
    }
}
