//! Programs that a machine may lack, unpacked from Debian's packages without root.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{cached, files_under, run};

/// A program, and the Debian packages that make it work.
pub struct Program {
    /// As it is called on `PATH`.
    pub name: &'static str,
    /// The variable that may hold its path.
    pub variable: &'static str,
    pub packages: &'static [&'static str],
    /// Where the packages put it, without the leading slash.
    pub path: &'static str,
}

pub const PROMTOOL: Program = Program {
    name: "promtool",
    variable: "JSTORM_TEST_PROMTOOL",
    packages: &["prometheus"],
    path: "usr/bin/promtool",
};

pub const CHROMIUM: Program = Program {
    name: "chromium",
    variable: "JSTORM_TEST_CHROMIUM",
    packages: &["chromium-headless-shell", "fonts-dejavu-core"],
    path: "usr/lib/chromium/chromium-headless-shell",
};

/// Apt keeps its state in the current folder and runs none of the system's hooks. It still reads
/// the system's sources and list of installed packages, so it fetches only what is missing.
const APT_CONF: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
Dir::State::Lists "./lists";
Dir::Log "./";
Dir::Cache "./";
Debug::NoLocking "true";
Acquire::Languages "none";
APT::Install-Recommends "false";
"#;

/// Runs the program with the libraries and fonts that were unpacked beside it.
const LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")/root
for libraries in "$root"/usr/lib/*-linux-gnu* "$root"/usr/lib/*-linux-gnu*/pulseaudio "$root"/lib/*-linux-gnu*; do
    export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
[ -f /etc/fonts/fonts.conf ] || export FONTCONFIG_PATH="$root/etc/fonts"
export XDG_DATA_HOME="$root/usr/share"
"#;

impl Program {
    /// The path to run: from the variable, from `PATH`, or else fetched into the cache.
    pub fn find(&self) -> PathBuf {
        let given = env::var_os(self.variable).map(PathBuf::from);
        given.or_else(|| on_path(self.name)).unwrap_or_else(|| self.fetch())
    }

    fn fetch(&self) -> PathBuf {
        let Self { name, variable, packages, path } = self;
        assert!(
            on_path("apt-get").is_some() && on_path("dpkg-deb").is_some(),
            "this test needs {name}; install it on PATH, or set {variable} to its path"
        );
        let launcher = format!("{LAUNCHER}exec \"$root/{path}\" \"$@\"\n");
        let dir = cached(name, format!("{packages:?}{launcher}").as_bytes(), |dir| {
            let apt = dir.join("apt");
            download(packages, &apt).unwrap_or_else(|cause| {
                panic!("cannot fetch {name}; install it on PATH, or set {variable}:\n{cause}")
            });
            for file in files_under(&apt.join("archives")) {
                if file.extension().is_some_and(|extension| extension == "deb") {
                    run(Command::new("dpkg-deb").arg("-x").arg(file).arg(dir.join("root"))).ok();
                }
            }
            fs::remove_dir_all(apt).unwrap();
            assert!(
                dir.join("root").join(path).exists(),
                "this system's {packages:?} hold no {path}; install {name} on PATH, or set {variable}"
            );
            fs::write(dir.join(name), &launcher).unwrap();
            fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        });
        dir.join(name)
    }
}

fn download(packages: &[&str], dir: &Path) -> Result<(), String> {
    for folder in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(dir.join(folder)).unwrap();
    }
    fs::write(dir.join("apt.conf"), APT_CONF).unwrap();
    let apt = |arguments: &[&str]| {
        run(Command::new("apt-get")
            .current_dir(dir)
            .args(["-qy", "-c", "apt.conf"])
            .args(arguments))
    };
    // A source that is out of reach fails the update, though the others may be enough.
    let update = apt(&["update"]);
    let install = apt(&[&["install", "--download-only"], packages].concat());
    if install.status.success() { Ok(()) } else { Err(update.stderr + &install.stderr) }
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|file| file.is_file())
}
