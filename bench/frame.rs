//! Runs each case on each side in turn, and prints medians and ratios.

use std::time::Duration;

use clap::Parser;
use comfy_table::{Table, presets};
use jstorm_testkit::{Cluster, ClusterBuilder, Flavor, Jdk};

#[derive(Parser)]
pub struct Options {
    /// Run only the cases whose names contain this
    filter: Option<String>,
    /// How long each measurement lasts
    #[arg(long, default_value = "10", value_parser = seconds)]
    pub seconds: Duration,
    /// How long the load runs before it is measured
    #[arg(long, default_value = "8", value_parser = seconds)]
    pub warm_up: Duration,
    /// Runs of each case on each side, of which the median is shown
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Leave stock out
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

pub struct Case {
    name: String,
    /// Without [`Flavor::Stock`], the case has no ratio.
    pub sides: &'static [Flavor],
    run: Box<Run>,
}

impl Case {
    /// `run` starts what it needs, checks the results, and returns the same figures every time.
    pub fn new(name: &str, run: impl Fn(Flavor, &Options) -> Vec<Measure> + 'static) -> Case {
        Case { name: name.to_owned(), sides: &[Flavor::Ours, Flavor::Stock], run: Box::new(run) }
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
    cases.retain(|case| case.name.contains(options.filter.as_deref().unwrap_or("")));
    assert!(!cases.is_empty(), "no case matches; --list shows them all");
    if options.list {
        return cases.iter().for_each(|case| println!("{}", case.name));
    }
    let jdk = Jdk::oldest().major;
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    println!("{cores} cores, workers on JDK {jdk}, median of {}", options.repeats);
    if jdk != 8 {
        println!("Stock's users run JDK 8: set JSTORM_TEST_JDKS to the home of one.");
    }
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "Case",
        "Unit",
        "Ours",
        "Stock",
        "Ours is better by",
    ]);
    for case in &cases {
        let (mut ours, mut stock) = (Vec::new(), Vec::new());
        // The sides take turns, so that a drifting machine slows both.
        for _ in 0..options.repeats {
            for side in case.sides.iter().filter(|side| !options.ours || **side == Flavor::Ours) {
                let measures = (case.run)(*side, options);
                for Measure { value, unit, .. } in &measures {
                    eprintln!("{} on {side:?}: {value:.2} {unit}", case.name);
                }
                if *side == Flavor::Ours { &mut ours } else { &mut stock }.push(measures);
            }
        }
        table.add_rows((0..ours[0].len()).map(|figure| row(case, figure, &ours, &stock)));
    }
    println!("{table}");
}

fn row(case: &Case, figure: usize, ours: &[Vec<Measure>], stock: &[Vec<Measure>]) -> [String; 5] {
    let Measure { unit, more_is_better, .. } = &ours[0][figure];
    let [ours, stock] = [ours, stock].map(|runs| {
        (!runs.is_empty()).then(|| median(runs.iter().map(|run| run[figure].value).collect()))
    });
    let ratio = ours.zip(stock).map(|(a, b)| if *more_is_better { a / b } else { b / a });
    let shown =
        |value: Option<f64>, mark| value.map_or(String::new(), |value| format!("{value:.2}{mark}"));
    [case.name.clone(), unit.clone(), shown(ours, ""), shown(stock, ""), shown(ratio, "x")]
}
