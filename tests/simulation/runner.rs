//! Gives each seed an operating-system process of its own, by running the calling test again.

use std::env;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::invariants;
use crate::world::{Host, dice, kernel, store, system};

/// One seed, or a range such as `0..1000`, in place of a test's own.
const SEEDS_VARIABLE: &str = "JSTORM_SIMULATION_SEEDS";
const CHILD_VARIABLE: &str = "JSTORM_SIMULATION_CHILD";
const TRACE_LINES_SHOWN: usize = 40;
/// Real seconds, after which a process that spins is ended.
const RUN_SECS_MAX: u32 = 1800;

pub struct Run {
    pub seed: u64,
    pub trace: String,
    pub violation: Option<String>,
}

/// Runs `scenario` with each seed, and fails with those that break a rule.
pub fn simulate<Scenario>(seeds: impl IntoIterator<Item = u64>, scenario: fn(u64) -> Scenario)
where
    Scenario: Future<Output = ()> + Send + 'static,
{
    let chosen = env::var(SEEDS_VARIABLE).ok().map(|seeds| parse_range(&seeds));
    let is_replay = chosen.as_ref().is_some_and(|seeds| seeds.end == seeds.start + 1);
    let seeds = chosen.map_or_else(|| Vec::from_iter(seeds), Vec::from_iter);
    let (next, failed) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let test = test_name(scenario);
    let run_some = || {
        while let Some(&seed) = seeds.get(next.fetch_add(1, Ordering::Relaxed)) {
            let run = run_child(&test, seed);
            if is_replay {
                print!("{}", run.trace);
            }
            if let Some(violation) = &run.violation {
                eprintln!("seed {seed}: {violation}");
                failed.lock().push(run);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| {
            scope.spawn(run_some);
        })
    });
    let failed = failed.into_inner();
    let Some(first) = failed.iter().min_by_key(|run| run.trace.len()) else { return };
    let is_routine = |line: &&str| line.contains("sets /storm/nimbus_slave/");
    let lines = Vec::from_iter(first.trace.lines().filter(|line| !is_routine(line)));
    eprintln!(
        "The end of seed {}:\n{}\n",
        first.seed,
        lines[lines.len().saturating_sub(TRACE_LINES_SHOWN)..].join("\n")
    );
    panic!("replay it: {SEEDS_VARIABLE}={} cargo test --test simulation {test}", first.seed);
}

/// Runs `scenario` with one seed, for a test that judges the run itself.
pub fn run<Scenario>(seed: u64, scenario: fn(u64) -> Scenario) -> Run
where
    Scenario: Future<Output = ()> + Send + 'static,
{
    run_child(&test_name(scenario), seed)
}

fn parse_range(text: &str) -> std::ops::Range<u64> {
    let number = |text: &str| text.parse().expect("seeds are written as 17 or 0..1000");
    text.split_once("..")
        .map_or_else(|| number(text)..number(text) + 1, |(a, b)| number(a)..number(b))
}

/// In a child, this runs the scenario and does not return.
fn test_name<Scenario>(scenario: fn(u64) -> Scenario) -> String
where
    Scenario: Future<Output = ()> + Send + 'static,
{
    if let Ok(seed) = env::var(CHILD_VARIABLE) {
        let seed = seed.parse().unwrap();
        dice(|it| it.seed(seed));
        system::take_over();
        // A new thread has drawn no random keys yet.
        std::thread::spawn(move || be_child(scenario(seed))).join().unwrap();
    }
    std::thread::current().name().unwrap().to_owned()
}

fn run_child(test: &str, seed: u64) -> Run {
    // The daemons sync many small files, which costs nothing in memory.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let output = Command::new("/proc/self/exe")
        .args([test, "--exact", "--include-ignored", "--nocapture", "--test-threads=1"])
        .env(CHILD_VARIABLE, seed.to_string())
        .env("RUST_BACKTRACE", "0")
        .current_dir(&folder)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).replace(folder.path().to_str().unwrap(), "");
    let violation = (!output.status.success())
        .then(|| format!("{} ({})", text(&output.stderr).trim(), output.status));
    Run { seed, trace: text(&output.stdout), violation }
}

fn be_child(scenario: impl Future<Output = ()> + Send + 'static) {
    nix::unistd::alarm::set(RUN_SECS_MAX);
    // Tokio would swallow the panic of a daemon's task.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{}, at {}", panic.payload_as_str().unwrap_or("?"), panic.location().unwrap());
        std::process::exit(1);
    }));
    log::set_logger(&Trace).unwrap();
    log::set_max_level(log::LevelFilter::Info);
    store::keep_time();
    kernel::run(
        &kernel::spawn("operator".to_owned(), Host::OPERATOR, scenario),
        invariants::after_step,
    );
    std::process::exit(0);
}

struct Trace;

impl log::Log for Trace {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let secs = system::now_ms() as f64 / 1000.0;
        println!("{secs:8.3} {:16} {}", kernel::current_name(), record.args());
    }

    fn flush(&self) {}
}
