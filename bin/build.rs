//! Finds the commit that `jstorm --version` names.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A debug build names none, or else every commit would rebuild every test.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    if !is_release || env::var_os("CARGO_FEATURE_CLI").is_none() || !Path::new("../.git").exists() {
        return;
    }
    if let Some(commit) = git(&["log", "-1", "--format=%h %cd", "--date=short"]) {
        println!("cargo::rustc-env=JSTORM_COMMIT={commit}");
    }
    let moves_with_head = git(&["rev-parse", "--git-path", "logs/HEAD"]);
    if let Some(file) = moves_with_head.filter(|file| Path::new(file).exists()) {
        println!("cargo::rerun-if-changed={file}");
    }
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
