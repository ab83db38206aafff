//! What Linux tells of any process's threads, even a frozen one's.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::time::{Duration, Instant};

use jstorm_common::local::files;

const SAMPLE_TIME: Duration = Duration::from_millis(250);
/// Linux gives programs its times in hundredths, whatever its own clock.
const TICKS_PER_SECOND: f64 = 100.0;

struct Thread {
    name: String,
    state: String,
    cpu_secs: f64,
    waits_in: String,
}

/// A table, with the busiest thread first.
pub async fn threads(pid: u32) -> String {
    let sample = async || {
        let threads = tokio::task::spawn_blocking(move || read_all(pid)).await;
        (threads.unwrap_or_default(), Instant::now())
    };
    let (before, start) = sample().await;
    tokio::time::sleep(SAMPLE_TIME).await;
    let (after, end) = sample().await;
    let busy = |(id, thread): (u32, Thread)| {
        let used = before.get(&id).map_or(0.0, |earlier| thread.cpu_secs - earlier.cpu_secs);
        ((100.0 * used / (end - start).as_secs_f64()).min(100.0), id, thread)
    };
    let mut rows: Vec<_> = after.into_iter().map(busy).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.2.cpu_secs.total_cmp(&a.2.cpu_secs)));
    let mut table = format!("The threads of process {pid}:\n");
    table += "      ID  NAME             STATE  CPU NOW  CPU TIME  WAITS IN\n";
    for (percent, id, Thread { name, state, cpu_secs, waits_in }) in rows {
        let _ = writeln!(
            table,
            "{id:8}  {name:16} {state:5} {percent:7.0}% {cpu_secs:8.2}s  {waits_in}"
        );
    }
    table
}

fn read_all(pid: u32) -> BTreeMap<u32, Thread> {
    let ids = files::numbers(format!("/proc/{pid}/task").as_ref()).unwrap_or_default();
    ids.into_iter().filter_map(|id| Some((id, read(pid, id)?))).collect()
}

fn read(pid: u32, id: u32) -> Option<Thread> {
    let file = |name| fs::read(format!("/proc/{pid}/task/{id}/{name}")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&file("stat")).into_owned();
    // The name may hold anything, brackets included.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    let ticks = |index: usize| fields.get(index)?.parse::<f64>().ok();
    Some(Thread {
        name: name.to_owned(),
        state: (*fields.first()?).to_owned(),
        cpu_secs: (ticks(11)? + ticks(12)?) / TICKS_PER_SECOND,
        waits_in: String::from_utf8_lossy(&file("wchan")).trim_start_matches('0').to_owned(),
    })
}
