//! Keeps a task supplied with a child: starts one, and replaces it when it fails.

use std::io::ErrorKind;
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, bail};

use super::child::Child;
use super::fault::Fault;
use super::program::Program;
use super::session::Session;
use super::{ShellTask, handshake};
use crate::engine::Severity;

/// The time between two starts doubles over this range while children keep dying young.
const SPACING_MIN: Duration = Duration::from_millis(100);
const SPACING_MAX: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(50);

/// A spout's or a bolt's side of the conversation.
pub trait Role {
    /// Readies a child that has just shaken hands.
    fn prepare(&mut self, session: &mut Session<'_>, program: &Program) -> Result<(), Fault>;

    /// Goes on until the child fails or the task stops.
    fn serve(&mut self, session: &mut Session<'_>) -> Result<std::convert::Infallible, Fault>;

    /// Gives up the tuples of a child that is gone.
    fn drop_tuples(&mut self);
}

/// Returns when the task stops. Fails if a child cannot even start, since the next could not either.
pub fn keep(shell: &ShellTask, role: &mut impl Role) -> anyhow::Result<()> {
    let mut spacing = SPACING_MIN;
    while !shell.is_stopping() {
        let began = Instant::now();
        run_child(shell, role)?;
        if began.elapsed() > SPACING_MAX {
            spacing = SPACING_MIN;
        }
        while began.elapsed() < spacing && !shell.is_stopping() {
            sleep(STOP_POLL);
        }
        spacing = (spacing * 2).min(SPACING_MAX);
    }
    Ok(())
}

fn run_child(shell: &ShellTask, role: &mut impl Role) -> anyhow::Result<()> {
    let plan = shell.task.plan();
    let component = plan.component_of(shell.task.id()).context("the task has left the topology")?;
    let program = Program::new(&plan, component, &shell.folder)?;
    let _ = fs::remove_dir_all(&shell.pid_dir);
    fs::create_dir_all(&shell.pid_dir)
        .with_context(|| format!("cannot make {}", shell.pid_dir.display()))?;
    let child = match program.command().and_then(|command| Child::spawn(command, &shell.label)) {
        Ok(child) => child,
        Err(error) => bail!("`{program}` could not be started: {error}{}", advice(&error)),
    };
    log::info!("{} runs `{program}` as process {}", shell.label, child.pid());

    let mut session = Session::new(shell, child, program.timeout);
    let handshake = handshake::message(&plan, component, shell.task.id(), &shell.pid_dir);
    let started =
        session.shake_hands(&handshake).and_then(|()| role.prepare(&mut session, &program));
    let has_started = started.is_ok();
    let Err(fault) = started.and_then(|()| role.serve(&mut session));
    role.drop_tuples();
    match fault {
        Fault::Stopped => session.close(),
        Fault::Host(error) => return Err(error),
        _ if has_started => {
            let story = session.kill_and_explain(&fault);
            shell
                .task
                .report(Severity::Grave, format!("`{program}` is replaced, because it {story}"));
        }
        _ => bail!("`{program}` did not start: it {}", session.kill_and_explain(&fault)),
    }
    Ok(())
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::NotFound => {
            "; install it on every supervisor's PATH, or ship it and write ./ before its name"
        }
        ErrorKind::PermissionDenied => "; make it executable, or name its interpreter first",
        _ => "",
    }
}
