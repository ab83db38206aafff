//! What users ask of a topology. Each request holds the topology's name while it works.

mod lifecycle;
mod rebalance;
mod replace;
mod submit;
mod update;
mod upgrade;

pub use self::submit::Submission;
pub use self::upgrade::Batch;
