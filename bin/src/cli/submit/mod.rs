//! The verbs that submit. `submit`, here, uploads the topology that a Rust program or a topology
//! file describes. `jar` leaves the upload to the user's class.

mod dry_run;
pub mod jar;
pub mod topology_file;
mod wait;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use jstorm_common::conf::Layers;
use jstorm_common::launch::LAUNCH_VARIABLE;
use jstorm_common::submit::{DESCRIPTION_VARIABLE, Submission, submit_packed};
use nix::errno::Errno;
use tokio::process::Command;

use self::wait::Wait;
use super::{Exit, session, terminal};

#[derive(Args)]
pub struct Submit {
    #[command(flatten)]
    wait: Wait,
    /// Check the topology and print it, without asking a cluster
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// A program built with the jstorm library and its own arguments, or a topology.yaml
    #[arg(value_name = "PROGRAM", num_args = 1.., required = true, trailing_var_arg = true)]
    program: Vec<String>,
}

pub async fn run(submit: &Submit, layers: &Layers) -> Result<()> {
    let (program, arguments) = (Path::new(&submit.program[0]), &submit.program[1..]);
    let mut submission = if topology_file::is_one(program) {
        ensure!(arguments.is_empty(), "a topology file takes no arguments; put flags before it");
        topology_file::load(program)?
    } else {
        describe(program, arguments).await?
    };
    submission.conf.overlay(&layers.options);
    if submit.dry_run {
        return dry_run::print(&submission);
    }
    submission.conf.overlay(&submit.wait.marks());
    session::with_cluster(&layers.conf, async |cluster| {
        let jar = submission.pack()?;
        let bar = terminal::upload_bar(jar.metadata()?.len());
        submit_packed(cluster, &layers.conf, &submission, jar, |sent| bar.inc(sent)).await
    })
    .await?;
    terminal::print(format_args!("Finished submitting topology: {}", submission.name))?;
    submit.wait.until_flowing(&layers.conf).await
}

/// Runs the program, whose `Topology::run` then writes its topology to a file and exits.
async fn describe(program: &Path, arguments: &[String]) -> Result<Submission> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let description = scratch.path().join("topology.json");
    // A bare name is a file here, as for `jar`, and is not looked for on PATH.
    let mut command = Command::new(Path::new(".").join(program));
    command.args(arguments).env(DESCRIPTION_VARIABLE, &description).env_remove(LAUNCH_VARIABLE);
    let status = command.kill_on_drop(true).status().await.map_err(|error| {
        let advice = match error.raw_os_error().map(Errno::from_raw) {
            _ if program.extension().is_some_and(|end| end == "jar") => {
                "submit a jar with `jstorm jar`"
            }
            _ if !program.is_file() => "give the path of a built program",
            Some(Errno::EACCES) => "make it executable",
            _ => "build it for this host's architecture and C library",
        };
        anyhow!("cannot run {}: {error}; {advice}", program.display())
    })?;
    if let Some(signal) = status.signal() {
        bail!("{} was ended by signal {signal}, so nothing was submitted", program.display());
    }
    ensure!(status.success(), Exit(status.code().unwrap_or(1) as u8));
    let json = fs::read(description).map_err(|_| {
        anyhow!(
            "{} ended without calling Topology::run, so nothing was submitted",
            program.display()
        )
    })?;
    Submission::from_description(&json)
}
