//! Prometheus's text format, version 0.0.4.

use std::fmt::Write;

use crate::metrics::Spread;

/// Labels, written out and without their braces.
#[derive(Clone, Default)]
pub struct Labels(String);

#[derive(Default)]
pub struct Exposition(pub String);

/// The lines of one metric. Its heading is written with the first of them.
pub struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
    heading: Option<(&'a str, &'a str)>,
}

impl Labels {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!("{}{comma}{name}=\"{value}\"", self.0))
    }
}

impl Exposition {
    /// `name` lacks the prefix. As in Prometheus's rules, it ends in `_total` if it is a counter.
    pub fn family<'a>(&'a mut self, name: &'a str, help: &'a str) -> Family<'a> {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        Family { text: &mut self.0, name, heading: Some((help, kind)) }
    }

    /// Takes the recent values, and the number and sum of all. Values are multiplied by `unit`.
    pub fn summaries<'a>(
        &mut self,
        (name, help, unit): (&str, &str, f64),
        summaries: impl Iterator<Item = (&'a Labels, Option<Spread>, (f64, f64))>,
    ) {
        let mut family = Family { text: &mut self.0, name, heading: Some((help, "summary")) };
        for (labels, recent, (count, sum)) in summaries {
            let quantiles =
                recent.map(|it| [(0.5, it.p50), (0.95, it.p95), (0.99, it.p99), (0.999, it.p999)]);
            for (quantile, value) in quantiles.into_iter().flatten() {
                family.line("", &labels.with("quantile", &quantile.to_string()), value * unit);
            }
            // Stock's workers upload no totals.
            if count > 0.0 {
                family.line("_sum", labels, sum * unit);
                family.line("_count", labels, count);
            }
        }
    }
}

impl Family<'_> {
    pub fn add(&mut self, labels: &Labels, value: f64) {
        self.line("", labels, value);
    }

    fn line(&mut self, suffix: &str, Labels(labels): &Labels, value: f64) {
        let Self { text, name, heading } = self;
        if let Some((help, kind)) = heading.take() {
            let _ = writeln!(text, "# HELP jstorm_{name} {help}\n# TYPE jstorm_{name} {kind}");
        }
        // Rust's `inf` and `NaN` are spellings that the format's parser takes.
        let _ = match labels.as_str() {
            "" => writeln!(text, "jstorm_{name}{suffix} {value}"),
            labels => writeln!(text, "jstorm_{name}{suffix}{{{labels}}} {value}"),
        };
    }
}
