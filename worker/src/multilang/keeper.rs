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
use super::{Post, handshake};
use crate::engine::Severity;

/// The time between two starts doubles over this range while children keep dying young.
const SPACING_MIN: Duration = Duration::from_millis(100);
const SPACING_MAX: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(50);

/// A spout's or a bolt's side of the conversation.
pub trait Role {
    /// Readies a child that has just shaken hands.
    fn welcome(&mut self, session: &mut Session<'_>, program: &Program) -> Result<(), Fault>;

    /// Goes on until the child fails or the task stops.
    fn serve(&mut self, session: &mut Session<'_>) -> Result<std::convert::Infallible, Fault>;

    /// Gives up what the child had in hand.
    fn part(&mut self);
}

/// Returns when the task stops. Fails if a child cannot even start, which another would not mend.
pub fn keep(post: &Post, role: &mut impl Role) -> anyhow::Result<()> {
    let mut spacing = SPACING_MIN;
    while !post.is_stopping() {
        let began = Instant::now();
        run_child(post, role)?;
        if began.elapsed() > SPACING_MAX {
            spacing = SPACING_MIN;
        }
        while began.elapsed() < spacing && !post.is_stopping() {
            sleep(STOP_POLL);
        }
        spacing = (spacing * 2).min(SPACING_MAX);
    }
    Ok(())
}

fn run_child(post: &Post, role: &mut impl Role) -> anyhow::Result<()> {
    let plan = post.task.plan();
    let component = plan.component_of(post.task.id()).context("the task has left the topology")?;
    let program = Program::new(&plan, component, &post.folder)?;
    let _ = fs::remove_dir_all(&post.pid_dir);
    fs::create_dir_all(&post.pid_dir)
        .with_context(|| format!("cannot make {}", post.pid_dir.display()))?;
    let child = match program.command().and_then(|command| Child::spawn(command, &post.label)) {
        Ok(child) => child,
        Err(error) => bail!("`{program}` could not be started: {error}{}", advice(&error)),
    };
    log::info!("{} runs `{program}` as process {}", post.label, child.pid());

    let mut session = Session::new(post, child, program.timeout);
    let handshake = handshake::message(&plan, component, post.task.id(), &post.pid_dir);
    let started =
        session.shake_hands(&handshake).and_then(|()| role.welcome(&mut session, &program));
    let has_started = started.is_ok();
    let Err(fault) = started.and_then(|()| role.serve(&mut session));
    role.part();
    match fault {
        Fault::Stopped => session.close(),
        Fault::Host(error) => return Err(error),
        _ if has_started => {
            let story = session.bury(&fault);
            post.task
                .report(Severity::Grave, format!("`{program}` is replaced, because it {story}"));
        }
        _ => bail!("`{program}` did not start: it {}", session.bury(&fault)),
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
