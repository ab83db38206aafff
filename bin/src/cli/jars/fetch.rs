//! `fetch_jars`: gives a host without a JStorm release the jars that Java topologies run against.

use std::io::ErrorKind;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::java_home::ApiJars;

use crate::cli::terminal;

/// Every other verb refuses a `$JSTORM_HOME` that does not exist. This one makes a new home.
pub fn create_home() -> Result<()> {
    let Some(home) = env::var_os("JSTORM_HOME") else { return Ok(()) };
    fs::create_dir_all(&home).with_context(|| {
        format!("cannot make {}; set JSTORM_HOME to a folder of yours", home.display())
    })
}

/// Maven knows the user's mirrors and proxies, and checks what it downloads.
pub fn run(version: &str, layers: &Layers) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    ensure!(version.chars().all(is_plain), "{version:?} is not a version such as 2.2.1");
    if let Ok(ApiJars { core, .. }) = ApiJars::find(&layers.conf) {
        return terminal::print(format_args!("{} is there already", core.display()));
    }
    let lib = layers.home.join("lib");
    let unwritable =
        || format!("cannot write to {}; set JSTORM_HOME to a folder of yours", lib.display());
    fs::create_dir_all(&lib).with_context(unwritable)?;
    let draft = tempfile::tempdir_in(&lib).with_context(unwritable)?;
    fs::write(draft.path().join("pom.xml"), pom(version))?;

    terminal::note(format_args!("fetching jstorm-core {version} and its libraries"));
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "--strict-checksums", "dependency:copy-dependencies"]);
    maven.arg("-DoutputDirectory=.").current_dir(draft.path()).stdout(std::io::stderr());
    match maven.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "this needs Maven, and mvn is not on PATH; install it, or copy lib/ from another host"
        ),
        status => ensure!(
            status.context("cannot run mvn")?.success(),
            "Maven could not fetch jstorm-core {version}, for the reason above"
        ),
    }
    // The core jar goes last, since a home that has it counts as complete.
    let mut jars = ApiJars::find(&Conf::new().with("jstorm.home", draft.path()))?.jars;
    jars.reverse();
    for jar in &jars {
        fs::rename(jar, lib.join(jar.file_name().unwrap_or_default())).with_context(unwritable)?;
    }
    terminal::print(format_args!("{} jars are in {}", jars.len(), lib.display()))
}

fn pom(version: &str) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\
         <groupId>jstorm</groupId><artifactId>home</artifactId><version>1</version>\
         <dependencies><dependency><groupId>com.alibaba.jstorm</groupId>\
         <artifactId>jstorm-core</artifactId><version>{version}</version>\
         </dependency></dependencies></project>"
    )
}
