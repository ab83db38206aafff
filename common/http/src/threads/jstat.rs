//! What `jstat -gc` prints, from the counters that HotSpot keeps in a shared file.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tokio::fs;

/// A column's title without its `C` or `U`, and its counters.
const SPACES: [(&str, &str); 6] = [
    ("S0", "generation.0.space.1"),
    ("S1", "generation.0.space.2"),
    ("E", "generation.0.space.0"),
    ("O", "generation.1.space.0"),
    ("M", "metaspace"),
    ("CCS", "compressedclassspace"),
];
const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];

pub async fn figures(pid: u32) -> Result<String> {
    let maps = fs::read(format!("/proc/{pid}/maps")).await?;
    let maps = String::from_utf8_lossy(&maps);
    let mapping = maps.lines().find(|line| line.contains("/hsperfdata_"));
    let path = mapping.and_then(|line| Some(&line[line.find('/')?..]));
    let path = path.context("the worker has no JVM, or one that shares no counters")?;
    let file = fs::read(format!("/proc/{pid}/root{path}")).await;
    let file = file.with_context(|| format!("cannot read {path}"))?;
    let counters = parse(&file).with_context(|| format!("{path} is not in HotSpot's format"))?;
    Ok(table(|name| counters.get(name.as_bytes()).map_or(0.0, |value| *value as f64)))
}

/// The counters that are numbers. The offsets are those of HotSpot's `PerfDataPrologue` and
/// `PerfDataEntry`.
fn parse(file: &[u8]) -> Option<HashMap<&[u8], i64>> {
    let word = |bytes: &[u8], at: usize| {
        Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let mut entry = file.get(word(file, 24)?..).filter(|_| file.starts_with(&MAGIC))?;
    let mut counters = HashMap::new();
    for _ in 0..word(file, 28)?.min(file.len()) {
        let name = entry.get(word(entry, 4)?..)?.split(|byte| *byte == 0).next()?;
        if *entry.get(12)? == b'J' {
            counters
                .insert(name, i64::from_ne_bytes(*entry.get(word(entry, 16)?..)?.first_chunk()?));
        }
        entry = entry.get(word(entry, 0)?..)?;
    }
    Some(counters)
}

fn table(counter: impl Fn(&str) -> f64) -> String {
    let ticks_per_second = counter("sun.os.hrt.frequency").max(1.0);
    let mut columns = Vec::new();
    for (title, space) in SPACES {
        for (letter, figure) in [('C', "capacity"), ('U', "used")] {
            let kib = counter(&format!("sun.gc.{space}.{figure}")) / 1024.0;
            columns.push((format!("{title}{letter}"), format!("{kib:.1}")));
        }
    }
    // Both survivors' capacities come before their use.
    columns.swap(1, 2);
    let mut total_secs = 0.0;
    for (index, title) in ["YGC", "FGC"].into_iter().enumerate() {
        let runs = counter(&format!("sun.gc.collector.{index}.invocations"));
        let secs = counter(&format!("sun.gc.collector.{index}.time")) / ticks_per_second;
        columns.push((title.to_owned(), runs.to_string()));
        columns.push((format!("{title}T"), format!("{secs:.3}")));
        total_secs += secs;
    }
    columns.push(("GCT".to_owned(), format!("{total_secs:.3}")));
    let cells =
        columns.iter().map(|(title, value)| (format!(" {title:>10}"), format!(" {value:>10}")));
    let (titles, values): (String, String) = cells.unzip();
    format!("{titles}\n{values}\n")
}
