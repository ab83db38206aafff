//! How much memory a process holds, as Linux counts it.

use std::fs;

pub fn resident_mebibytes(pid: u32) -> f64 {
    mebibytes(pid, "status", "VmRSS:")
}

/// The most that has been resident at once.
pub fn peak_mebibytes(pid: u32) -> f64 {
    mebibytes(pid, "status", "VmHWM:")
}

/// What is resident, with each page divided among the processes that share it.
pub fn proportional_mebibytes(pid: u32) -> f64 {
    mebibytes(pid, "smaps_rollup", "Pss:")
}

fn mebibytes(pid: u32, file: &str, label: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    size.unwrap().trim().parse::<f64>().unwrap() / 1024.0
}
