//! Compiles the Java bridge and embeds its classes, so that hosts need only a JRE.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SOURCES: &str = "java/src/jstorm/bridge";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=java");
    println!("cargo::rerun-if-env-changed=JAVA_HOME");
    if env::var_os("CARGO_FEATURE_JAVA").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut table = String::from("&[\n");
    match find_javac() {
        Some((javac, target)) => {
            for class in compile(&javac, target, &out.join("classes"))? {
                let name = class.file_name().unwrap_or_default();
                writeln!(table, "({name:?}, include_bytes!({class:?})),")
                    .expect("a string takes any text");
            }
        }
        None => {
            println!(
                "cargo::warning=there is no javac, so jars will run on stock's Java worker; install a JDK and build again"
            );
            // A path that does not exist makes the next build look again.
            println!("cargo::rerun-if-changed=javac");
        }
    }
    fs::write(out.join("bridge_classes.rs"), table + "]")
}

/// A compiler, with the options that make it emit Java 8 classes.
fn find_javac() -> Option<(PathBuf, &'static [&'static str])> {
    let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/javac"));
    in_home.into_iter().chain(["javac".into()]).find_map(|javac| {
        let takes = |options: &[&str]| {
            Command::new(&javac)
                .args(options)
                .arg("-version")
                .output()
                .is_ok_and(|run| run.status.success())
        };
        // Java 8 has no --release, and needs none.
        let target = [&["--release", "8"][..], &[]].into_iter().find(|options| takes(options))?;
        Some((javac, target))
    })
}

fn compile(javac: &Path, target: &[&str], classes: &Path) -> io::Result<Vec<PathBuf>> {
    if classes.exists() {
        fs::remove_dir_all(classes)?;
    }
    fs::create_dir_all(classes)?;
    let mut command = Command::new(javac);
    command.args(target).args([
        "-J-XX:TieredStopAtLevel=1",
        "-encoding",
        "UTF-8",
        "-implicit:none",
        "-sourcepath",
        "java/stubs",
        "-d",
    ]);
    let status = command.arg(classes).args(files_in(Path::new(SOURCES))?).status()?;
    assert!(status.success(), "the Java bridge does not compile");
    files_in(&classes.join("jstorm/bridge"))
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}
