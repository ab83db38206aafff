//! The systems that we are measured beside.

pub mod loops;
pub mod storm;

use std::path::{Path, PathBuf};

use jstorm_testkit::{Cluster, Node, Sandbox, compile_jar, release, repository};

/// A running cluster that takes topologies written for `backtype.storm`.
pub trait Platform {
    fn sandbox(&self) -> &Sandbox;
    /// Compiles folders of the repository.
    fn jar(&self, folders: &[&str]) -> PathBuf;
    /// Runs the platform's own client.
    fn submit(&self, jar: &Path, class: &str, arguments: &[String]);
    fn workers(&self) -> Vec<u32>;
    /// The pids of nimbus and the supervisor.
    fn daemons(&self) -> Vec<u32>;
}

fn sources(folders: &[&str]) -> Vec<PathBuf> {
    folders.iter().map(|folder| repository().join(folder)).collect()
}

impl Platform for Cluster {
    fn sandbox(&self) -> &Sandbox {
        self.sandbox()
    }

    fn jar(&self, folders: &[&str]) -> PathBuf {
        compile_jar(&sources(folders), &release::jars())
    }

    fn submit(&self, jar: &Path, class: &str, arguments: &[String]) {
        self.submit(jar, class, &Vec::from_iter(arguments.iter().map(String::as_str))).ok();
    }

    fn workers(&self) -> Vec<u32> {
        self.workers()
    }

    fn daemons(&self) -> Vec<u32> {
        self.nimbuses.iter().chain(&self.supervisors).map(Node::pid).collect()
    }
}
