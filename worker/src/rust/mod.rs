//! The host for Rust components.

use std::sync::Arc;

use jstorm_common::launch::Launch;

use crate::engine::{Host, Severity, Task};

/// The components that this program can run.
#[derive(Clone, Default)]
pub struct Components;

pub struct RustHost;

impl RustHost {
    pub fn new(_: Components, _: &Launch) -> Self {
        Self
    }
}

impl Host for RustHost {
    fn start(&self, task: Arc<Task>) {
        task.report(Severity::Fatal, "this program has no Rust components".into());
    }
}
