//! Makes JVM flags that were written for Java 7 or 8 harmless on the Java at hand.
//!
//! `-XX:+IgnoreUnrecognizedVMOptions` would also hide a mistyped flag, so only flags known to be
//! gone are dropped.

/// A part of a flag's name, with the first Java that refuses it or warns that it does nothing.
const RETIRED: [(&str, u32); 29] = [
    ("PermSize", 8),
    ("PermGen", 8),
    ("UseSplitVerifier", 8),
    ("UseFastAccessorMethods", 9),
    ("UseParNewGC", 9),
    ("CMSCompactAtFullCollection", 9),
    ("CMSFullGCsBeforeCompaction", 9),
    ("CMSIncremental", 9),
    ("PrintGCDateStamps", 9),
    ("PrintGCTimeStamps", 9),
    ("PrintGCApplication", 9),
    ("PrintGCCause", 9),
    ("PrintHeapAtGC", 9),
    ("PrintTenuringDistribution", 9),
    ("PrintReferenceGC", 9),
    ("PrintAdaptiveSizePolicy", 9),
    ("PrintPromotionFailure", 9),
    ("PrintFLSStatistics", 9),
    ("GCLogFile", 9),
    ("ExplicitGCInvokesConcurrentAndUnloadsClasses", 9),
    ("UnlockCommercialFeatures", 11),
    ("UseCGroupMemoryLimitForHeap", 11),
    ("AggressiveOpts", 12),
    ("PrintSafepointStatistics", 12),
    ("ConcMarkSweep", 14),
    ("CMS", 14),
    ("ParGCCardsPerStrideChunk", 14),
    ("UseParallelOldGC", 15),
    ("BiasedLocking", 18),
];
/// The `java` command reads these itself, and the JVM does not know them.
const LAUNCHER_ONLY: [&str; 3] = ["-server", "-client", "-d64"];
/// The `java` command lets their value be the next word. The JVM wants `=`.
const TAKE_A_VALUE: [&str; 4] = ["--add-opens", "--add-exports", "--add-modules", "--add-reads"];

/// Returns the flags to pass, and those that this Java has retired.
pub fn adapt(flags: Vec<String>, java_major: u32) -> (Vec<String>, Vec<String>) {
    let (mut kept, mut retired) = (Vec::new(), Vec::new());
    let mut flags = flags.into_iter().filter(|flag| !LAUNCHER_ONLY.contains(&flag.as_str()));
    while let Some(flag) = flags.next() {
        let name =
            flag.strip_prefix("-XX:").and_then(|rest| rest.split('=').next()).unwrap_or_default();
        if RETIRED.iter().any(|&(part, since)| java_major >= since && name.contains(part)) {
            retired.push(flag);
        } else if TAKE_A_VALUE.contains(&flag.as_str()) {
            kept.push(format!("{flag}={}", flags.next().unwrap_or_default()));
        } else {
            kept.push(flag);
        }
    }
    (kept, retired)
}

pub fn choose_a_collector(flags: &[String]) -> bool {
    let collectors = [
        "Serial",
        "Parallel",
        "ParallelOld",
        "ParNew",
        "ConcMarkSweep",
        "G1",
        "Z",
        "Shenandoah",
        "Epsilon",
    ];
    let chosen = |flag: &String| {
        flag.strip_prefix("-XX:+Use")?.strip_suffix("GC").map(|name| collectors.contains(&name))
    };
    flags.iter().any(|flag| chosen(flag) == Some(true))
}

pub fn size_the_heap(flags: &[String]) -> bool {
    let prefixes = [
        "-Xmx",
        "-Xms",
        "-Xmn",
        "-XX:NewSize",
        "-XX:MaxNewSize",
        "-XX:NewRatio",
        "-XX:MaxHeapSize",
    ];
    flags.iter().any(|flag| prefixes.iter().any(|prefix| flag.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapted(flags: &str, java_major: u32) -> String {
        adapt(flags.split(' ').map(String::from).collect(), java_major).0.join(" ")
    }

    #[test]
    fn only_flags_that_this_java_has_retired_are_dropped() {
        let flags = "-server -XX:MaxPermSize=64m -XX:+UseConcMarkSweepGC -XX:+Mistyped -XX:OnError=CMS -Dx=CMS";
        assert_eq!(
            adapted(flags, 8),
            "-XX:+UseConcMarkSweepGC -XX:+Mistyped -XX:OnError=CMS -Dx=CMS"
        );
        assert_eq!(adapted(flags, 17), "-XX:+Mistyped -XX:OnError=CMS -Dx=CMS");
        assert_eq!(
            adapted("--add-opens a/b=ALL-UNNAMED -ea", 17),
            "--add-opens=a/b=ALL-UNNAMED -ea"
        );
    }
}
