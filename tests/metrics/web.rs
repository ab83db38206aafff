//! Nimbus's HTTP port, as Prometheus and the UI read it.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Command;

use jstorm_testkit::debian::PROMTOOL;
use serde_json::Value;

pub struct Web(pub String);

pub struct Scrape(pub String);

impl Web {
    pub fn text(&self, path: &str) -> String {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let reply = runtime.block_on(jstorm_http::client::get(&self.0, path)).unwrap();
        assert!(reply.status.is_success(), "{path}: {}", reply.text());
        reply.text()
    }

    /// `path` follows `/api/v1/topologies/`.
    pub fn topology(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("/api/v1/topologies/{path}"))).unwrap()
    }

    pub fn scrape(&self) -> Scrape {
        Scrape(self.text("/metrics"))
    }
}

/// The figures of a component, in the API's answer for a topology.
pub fn figures<'a>(topology: &'a Value, component: &str) -> &'a Value {
    let mut components = topology["components"].as_array().unwrap().iter();
    &components.find(|it| it["name"] == component).unwrap()["figures"]
}

impl Scrape {
    /// The values of the series of this name whose labels contain `labels`.
    pub fn values(&self, name: &str, labels: &str) -> Vec<f64> {
        let start = format!("jstorm_{name}{{");
        let lines = self.0.lines().filter(|line| line.starts_with(&start) && line.contains(labels));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
    }

    pub fn assert_valid(&self) {
        let mut input: File = tempfile::tempfile().unwrap();
        input.write_all(self.0.as_bytes()).unwrap();
        input.rewind().unwrap();
        let mut promtool = Command::new(PROMTOOL.find());
        let verdict = promtool.args(["check", "metrics"]).stdin(input).output().unwrap();
        assert!(verdict.status.success(), "{verdict:?}");
        // A server drops a series that comes twice, and promtool does not look for that.
        let series = self.0.lines().map(|line| line.rsplit_once(' ').unwrap().0);
        let mut series: Vec<_> = series.collect();
        series.sort_unstable();
        assert_eq!(series.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
