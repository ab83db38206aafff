//! Submits topologies of `python/components.py`, and reads what they note.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use jstorm_testkit::python::{self, PYSTORM};
use jstorm_testkit::{Cluster, files_under, repository, wait_for};
use serde_json::Value;

/// Tests that run at the same time share it.
pub fn shared_cluster() -> Arc<Cluster> {
    static CLUSTER: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
    let mut shared = CLUSTER.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let cluster =
        shared.upgrade().unwrap_or_else(|| Arc::new(Cluster::builder().slots(32).start()));
    *shared = Arc::downgrade(&cluster);
    cluster
}

pub fn packages() -> PathBuf {
    python::fetch(&[PYSTORM])
}

pub fn components() -> PathBuf {
    repository().join("tests/multilang/python")
}

pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
    pub out: PathBuf,
}

impl<'a> Run<'a> {
    pub fn new(cluster: &'a Cluster, name: &'a str) -> Self {
        Self { cluster, name, out: cluster.sandbox().dir(&format!("journals/{name}")) }
    }

    pub fn submit(cluster: &'a Cluster, name: &'a str, config: &str, wiring: &str) -> Self {
        let run = Self::new(cluster, name);
        cluster.jstorm(&["submit", &run.write_file(config, wiring)]).ok();
        run
    }

    /// In `wiring`, `run: Class` stands for the command that runs that class.
    pub fn write_file(&self, config: &str, wiring: &str) -> String {
        let text = format!(
            "name: {}\nfolder: {:?}\nenvironment: {{PYTHONPATH: {:?}}}\nconfig: {{out: {:?}, {config}}}\n{}",
            self.name,
            components(),
            packages(),
            self.out,
            wiring.replace("\n        ", "\n").replace("run: ", "command: python3 components.py ")
        );
        self.cluster.sandbox().write(&format!("{}.yaml", self.name), text)
    }

    pub fn events(&self, component: &str, event: &str) -> Vec<Value> {
        events(&self.out.join(component), event)
    }

    #[track_caller]
    pub fn await_events(&self, component: &str, event: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} times {event} at {component}"), || {
            Some(self.events(component, event)).filter(|events| events.len() >= count)
        })
    }

    /// Waits until a `Numbers` spout has had each of its ids acked, and no other.
    #[track_caller]
    pub fn await_acks(&self, spout: &str, count: usize) {
        let acked = numbers(&self.await_events(spout, "ack", count), "id");
        assert_eq!(acked, Vec::from_iter(1..=count as i64));
    }

    pub fn starts(&self, component: &str) -> usize {
        self.events(component, "start").len()
    }

    pub fn info(&self) -> Value {
        self.cluster.jstorm(&["list", self.name]).json()
    }

    /// The stored error of a component that holds `text`.
    #[track_caller]
    pub fn await_error(&self, component: &str, text: &str) -> String {
        wait_for(&format!("{component} to store an error with {text:?}"), || {
            self.errors(component).into_iter().find(|error| error.contains(text))
        })
    }

    pub fn errors(&self, component: &str) -> Vec<String> {
        let info = self.info();
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let own = items(&info["components"]).into_iter().find(|found| found["name"] == component);
        let ids = items(&own.expect("the component exists")["taskIds"]);
        let tasks = items(&info["tasks"]).into_iter().filter(|task| ids.contains(&task["taskId"]));
        let errors = tasks.flat_map(|task| items(&task["errors"]));
        errors.map(|error| error["error"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        // The sandbox prints logs only if the last test to hold the cluster is the one that failed.
        if std::thread::panicking() {
            for log in files_under(&self.cluster.supervisors[0].log_dir().join(self.name)) {
                eprintln!("{:.20000}", fs::read_to_string(log).unwrap_or_default());
            }
        }
        let _ = self.cluster.jstorm(&["kill", self.name, "0"]);
    }
}

/// A line that is still being written does not parse, and is left for the next look.
fn events(journal: &Path, event: &str) -> Vec<Value> {
    let text = fs::read_to_string(journal).unwrap_or_default();
    let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["event"] == event).collect()
}

/// One field of each event, sorted.
pub fn numbers(events: &[Value], field: &str) -> Vec<i64> {
    let mut numbers: Vec<_> = events.iter().map(|event| event[field].as_i64().unwrap()).collect();
    numbers.sort();
    numbers
}
