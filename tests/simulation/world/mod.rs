//! What the daemons take for the world: machines, clocks, a network and a ZooKeeper.
//!
//! A run has its operating-system process to itself, so all of this is global.

pub mod kernel;
pub mod network;
pub mod store;
pub mod system;

use std::fmt;
use std::sync::OnceLock;

use fastrand::Rng;
use parking_lot::Mutex;

/// A machine, by the last byte of its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host(pub u8);

impl Host {
    pub const ZOOKEEPER: Host = Host(1);
    pub const OPERATOR: Host = Host(2);

    pub fn of(address: &str) -> Host {
        let ip = address.split(':').next().unwrap();
        Host(ip.rsplit('.').next().unwrap().parse().unwrap())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "127.0.1.{}", self.0)
    }
}

/// A bug that the simulation is expected to catch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// The store goes on serving a session that has expired, and does not tell it.
    NoFence,
    /// The store confirms a new topology's base and drops it.
    LostWrite,
    /// Watches on assignments never fire.
    DeafWatch,
    /// The scheduler takes every slot for free.
    BlindScheduler,
    /// A supervisor does not find its predecessor's workers.
    NoAdoption,
    /// Bolts do not anchor what they emit.
    NoAnchor,
}

pub static PLANT: OnceLock<Plant> = OnceLock::new();

pub fn is_planted(plant: Plant) -> bool {
    PLANT.get() == Some(&plant)
}

static DICE: Mutex<Rng> = Mutex::new(Rng::with_seed(0));

/// Every choice of a run comes from here.
pub fn dice<T>(roll: impl FnOnce(&mut Rng) -> T) -> T {
    roll(&mut DICE.lock())
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[dice(|it| it.usize(..choices.len()))].clone()
}
