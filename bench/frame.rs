//! Runs each case on each side in turn, and prints medians and ratios.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use clap::Parser;
use comfy_table::{Table, presets};
use jstorm_testkit::{Cluster, ClusterBuilder, Flavor, Jdk};

#[derive(Parser)]
pub struct Options {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// How long each measurement lasts
    #[arg(long, default_value = "10", value_parser = seconds)]
    pub seconds: Duration,
    /// How long the load runs before it is measured
    #[arg(long, default_value = "8", value_parser = seconds)]
    pub warm_up: Duration,
    /// Runs of each case on each side, of which the median is shown
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Leave the peers out
    #[arg(long)]
    ours: bool,
    /// Print the names of the cases
    #[arg(long)]
    list: bool,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// One figure from one run.
pub struct Measure {
    unit: String,
    value: f64,
    more_is_better: bool,
}

impl Measure {
    /// A figure that should be high, such as `million words/s`.
    pub fn rate(unit: &str, value: f64) -> Measure {
        Measure { unit: unit.to_owned(), value, more_is_better: true }
    }

    /// A figure that should be low, such as `p99 ms`.
    pub fn cost(unit: &str, value: f64) -> Measure {
        Measure { more_is_better: false, ..Measure::rate(unit, value) }
    }
}

type Run = dyn Fn(Flavor, &Options) -> Vec<Measure>;
type PeerRun = dyn Fn(&Options) -> Vec<Measure>;

pub struct Case {
    name: String,
    /// Ours comes first.
    sides: &'static [Flavor],
    run: Box<Run>,
    peers: Vec<(&'static str, Box<PeerRun>)>,
}

impl Case {
    /// `run` starts what it needs, checks the results, and returns the same figures every time.
    pub fn new(name: &str, run: impl Fn(Flavor, &Options) -> Vec<Measure> + 'static) -> Case {
        let sides = &[Flavor::Ours, Flavor::Stock];
        Case { name: name.to_owned(), sides, run: Box::new(run), peers: Vec::new() }
    }

    /// A case that stock has no part in.
    pub fn ours(name: &str, run: impl Fn(&Options) -> Vec<Measure> + 'static) -> Case {
        Case { sides: &[Flavor::Ours], ..Case::new(name, move |_, options| run(options)) }
    }

    /// Adds a side that is no JStorm cluster. Its figures are matched to ours by their units.
    pub fn beside(
        mut self,
        peer: &'static str,
        run: impl Fn(&Options) -> Vec<Measure> + 'static,
    ) -> Case {
        self.peers.push((peer, Box::new(run)));
        self
    }
}

/// Ours on its defaults, or stock on its best settings, with the same JDK and heap.
pub fn tuned_cluster(flavor: Flavor) -> ClusterBuilder {
    let builder = Cluster::builder()
        .flavor(flavor)
        .jdk(Jdk::oldest())
        .conf("worker.memory.size", 2_i64 << 30);
    match flavor {
        // The test kit's own options favour a quick start over speed.
        Flavor::Ours => builder.conf("topology.worker.childopts", ""),
        Flavor::Stock => builder
            .conf("topology.worker.childopts", "-XX:+UseParallelGC")
            .conf("topology.enable.metrics", false)
            .conf("task.msg.batch.size", 200)
            // The test kit's quick polling would take CPU from the workers.
            .conf("supervisor.monitor.frequency.secs", 10)
            .conf("nimbus.monitor.freq.secs", 10),
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn run(mut cases: Vec<Case>, options: &Options) {
    let wanted = |case: &Case| options.filters.iter().any(|filter| case.name.contains(filter));
    cases.retain(|case| options.filters.is_empty() || wanted(case));
    assert!(!cases.is_empty(), "no case matches; --list shows them all");
    if options.list {
        return cases.iter().for_each(|case| println!("{}", case.name));
    }
    let jdk = Jdk::oldest().major;
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    println!("{cores} cores, workers on JDK {jdk}, median of {}", options.repeats);
    if jdk != 8 {
        println!("JStorm's users run JDK 8: set JSTORM_TEST_JDKS to the home of one.");
    }
    let mut table = Table::new();
    let header = ["Case", "Unit", "Side", "Median", "Range", "Ours is better by"];
    table.load_style(presets::ASCII_MARKDOWN).set_header(header);
    let mut ours_failed = false;
    for case in &cases {
        let sides = measure(case, options);
        ours_failed |= sides[0].failures > 0;
        table.add_rows(rows(case, &sides));
    }
    println!("{table}");
    assert!(!ours_failed, "some of our runs failed their checks");
}

/// What the runs of one side gave. Ours is the first.
struct Side {
    name: &'static str,
    measures: Vec<Measure>,
    failures: u32,
}

type Attempt<'a> = Box<dyn Fn() -> Vec<Measure> + 'a>;

fn measure(case: &Case, options: &Options) -> Vec<Side> {
    let mut attempts: Vec<(&str, Attempt)> = Vec::new();
    for &flavor in case.sides {
        let name = if flavor == Flavor::Ours { "ours" } else { "JStorm" };
        attempts.push((name, Box::new(move || (case.run)(flavor, options))));
    }
    for (name, run) in &case.peers {
        attempts.push((name, Box::new(move || run(options))));
    }
    attempts.truncate(if options.ours { 1 } else { usize::MAX });
    let side = |&(name, _): &(_, _)| Side { name, measures: Vec::new(), failures: 0 };
    let mut sides: Vec<_> = attempts.iter().map(side).collect();
    // The sides take turns, so that a drifting machine slows them all.
    for _ in 0..options.repeats {
        for (side, (_, attempt)) in sides.iter_mut().zip(&attempts) {
            let Ok(measures) = catch_unwind(AssertUnwindSafe(attempt)) else {
                side.failures += 1;
                continue;
            };
            for Measure { value, unit, .. } in &measures {
                eprintln!("{} on {}: {} {unit}", case.name, side.name, shown(*value));
            }
            side.measures.extend(measures);
        }
    }
    sides
}

fn rows(case: &Case, sides: &[Side]) -> Vec<[String; 6]> {
    let mut rows = Vec::new();
    let mut units = HashSet::new();
    let kinds = sides.iter().flat_map(|side| &side.measures).filter(|it| units.insert(&it.unit));
    for Measure { unit, more_is_better, .. } in kinds {
        let mut ours = None;
        for (index, side) in sides.iter().enumerate() {
            let values = side.measures.iter().filter(|it| it.unit == *unit).map(|it| it.value);
            let Some(least) = values.clone().reduce(f64::min) else { continue };
            let range = [least, values.clone().fold(least, f64::max)].map(shown).join(" to ");
            let middle = median(values.collect());
            let ratio = ours.map(|ours: f64| {
                format!("{:.2}x", if *more_is_better { ours / middle } else { middle / ours })
            });
            ours = ours.or((index == 0).then_some(middle));
            let (name, ratio) = (side.name.into(), ratio.unwrap_or_default());
            rows.push([case.name.clone(), unit.clone(), name, shown(middle), range, ratio]);
        }
    }
    for Side { name, failures, .. } in sides.iter().filter(|side| side.failures > 0) {
        rows.push(
            [&case.name, "failed runs", name, &failures.to_string(), "", ""].map(String::from),
        );
    }
    rows
}

/// Three significant digits.
fn shown(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
