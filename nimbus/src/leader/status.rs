//! The life cycle of a topology, as one table.

use jstorm_common::cluster::Status;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Activate,
    Deactivate,
    Kill,
    /// A restart or a hot deploy: the topology is killed and another takes its name.
    Replace,
    Update,
    Rebalance,
    Rebalanced {
        resume: Status,
    },
    /// Whole workers change slots, for the monitor or a drain.
    Move,
    Upgrade,
    /// More workers are told to upgrade.
    Release,
    Rollback,
    Complete,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("cannot {} {name} while it is {}; {}", event.verb(), describe(*status), advice(*status))]
pub struct Refused {
    name: String,
    status: Status,
    event: Event,
}

/// The status that `event` leads to. Asking for what is so already succeeds.
pub fn transition(name: &str, status: Status, event: Event) -> Result<Status, Refused> {
    use Status::*;
    match (status, event) {
        (Active | Inactive, Event::Activate) => Ok(Active),
        (Active | Inactive, Event::Deactivate) => Ok(Inactive),
        (Active | Inactive, Event::Update) => Ok(status),
        (Active | Inactive, Event::Rebalance) => Ok(Rebalancing),
        (Rebalancing, Event::Rebalanced { resume }) => Ok(resume),
        (Active | Inactive | Rebalancing | Rollback, Event::Move) => Ok(status),
        (Active, Event::Upgrade) | (Upgrading, Event::Release) => Ok(Upgrading),
        (Upgrading | Rollback, Event::Rollback) => Ok(Rollback),
        (Active | Upgrading | Rollback, Event::Complete) => Ok(Active),
        (Active | Inactive | Rebalancing | Upgrading | Rollback, Event::Replace) => Ok(Killed),
        (_, Event::Kill) => Ok(Killed),
        _ => Err(Refused { name: name.to_owned(), status, event }),
    }
}

impl Event {
    fn verb(self) -> &'static str {
        match self {
            Self::Activate => "activate",
            Self::Deactivate => "deactivate",
            Self::Kill => "kill",
            Self::Replace => "replace",
            Self::Update => "update",
            Self::Rebalance | Self::Rebalanced { .. } => "rebalance",
            Self::Move => "move workers of",
            Self::Upgrade => "start an upgrade of",
            Self::Release => "upgrade workers of",
            Self::Rollback => "roll back",
            Self::Complete => "complete an upgrade of",
        }
    }
}

fn describe(status: Status) -> &'static str {
    match status {
        Status::Rollback => "rolling back",
        _ => status.as_str(),
    }
}

fn advice(status: Status) -> &'static str {
    match status {
        Status::Active => {
            "no upgrade is under way, and one starts by submitting with topology.upgrade=true"
        }
        Status::Inactive => "activate it first",
        Status::Rebalancing | Status::Rollback => "wait for that to end",
        Status::Upgrading => "finish with complete_upgrade or rollback first",
        Status::Killed => "submit it again once it is gone",
    }
}
