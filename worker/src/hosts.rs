//! Gives each task to the host of its language.

use std::sync::Arc;

use jstorm_common::cluster::WorkerSlot;
use jstorm_common::launch::Launch;

use crate::engine::{Host, Language, Severity, Task};
use crate::multilang::ShellHost;
use crate::rust::{Components, RustHost};

pub struct Hosts {
    /// Absent from a build without the `java` feature.
    java: Option<Box<dyn Host>>,
    rust: RustHost,
    shell: ShellHost,
}

impl Hosts {
    #[cfg_attr(not(feature = "java"), allow(unused_variables))]
    pub fn new(
        launch: &Launch,
        slot: &WorkerSlot,
        components: Components,
    ) -> std::io::Result<Self> {
        #[cfg(feature = "java")]
        let java = Some(Box::new(crate::java::JavaHost::new(launch, slot)?) as Box<dyn Host>);
        #[cfg(not(feature = "java"))]
        let java = None;
        Ok(Self { java, rust: RustHost::new(components, launch), shell: ShellHost::new(launch) })
    }
}

impl Host for Hosts {
    fn start(&self, task: Arc<Task>) {
        match (task.plan().graph.components[task.component()].language, &self.java) {
            (Language::Rust, _) => self.rust.start(task),
            (Language::Shell, _) => self.shell.start(task),
            (Language::Java, Some(java)) => java.start(task),
            (Language::Java, None) => task.report(
                Severity::Fatal,
                "this program cannot run Java components; submit them in a jar".into(),
            ),
        }
    }
}
