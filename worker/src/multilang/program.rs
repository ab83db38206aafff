//! What a task runs, and the conf keys that steer it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, bail};
use jstorm_common::conf::Conf;
use jstorm_common::launch::LAUNCH_VARIABLE;
use jstorm_thrift::types::{ComponentObject, ShellComponent};

use super::{ACTIVATION_KEY, ARGUMENTS_KEY, ENVIRONMENT_KEY};
use crate::engine::{Component, Plan};

pub struct Program {
    executable: String,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    folder: PathBuf,
    pub timeout: Duration,
    pub run_tuples_max: usize,
    pub wants_activation: bool,
}

impl Program {
    pub fn new(plan: &Plan, component: &Component, folder: &Path) -> anyhow::Result<Self> {
        let ComponentObject::Shell(ShellComponent { execution_command: Some(executable), script }) =
            &component.object
        else {
            bail!("{} has no command to run", component.name);
        };
        let conf = plan.conf_of(component);
        let timeout = match conf.secs("topology.subprocess.timeout.secs")? {
            Some(timeout) => timeout,
            None => conf.secs_or("supervisor.worker.timeout.secs", 240)?,
        };
        Ok(Self {
            executable: executable.clone(),
            arguments: script
                .iter()
                .cloned()
                .chain(component.conf.strings(ARGUMENTS_KEY)?)
                .collect(),
            environment: [environment(&plan.conf)?, environment(&component.conf)?].concat(),
            folder: folder.to_owned(),
            timeout: timeout.max(Duration::from_secs(1)),
            run_tuples_max: conf.int_or("topology.shellbolt.max.pending", 100)?.max(1),
            wants_activation: conf.bool_or(ACTIVATION_KEY, false)?,
        })
    }

    pub fn command(&self) -> io::Result<Command> {
        // A jar need not have any resources.
        std::fs::create_dir_all(&self.folder)?;
        let mut command = match self.executable.contains('/') {
            true => Command::new(self.folder.join(&self.executable)),
            false => Command::new(&self.executable),
        };
        command.args(&self.arguments).current_dir(&self.folder);
        // With it, a child that links our library would take itself for a worker.
        command.env_remove(LAUNCH_VARIABLE).envs(self.environment.iter().cloned());
        Ok(command)
    }
}

fn environment(conf: &Conf) -> anyhow::Result<Vec<(String, String)>> {
    let variables = conf.map(ENVIRONMENT_KEY)?.into_iter().flatten();
    variables
        .map(|(name, value)| {
            let text = value
                .as_text()
                .with_context(|| format!("{name} in {ENVIRONMENT_KEY} must be text"));
            Ok((name.clone(), text?))
        })
        .collect()
}

/// Later arguments and the values of flags are left out, since they may hold secrets.
impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let script = self.arguments.iter().position(|word| !word.starts_with('-'));
        let shown = &self.arguments[..script.map_or(0, |at| at + 1)];
        out.write_str(&self.executable)?;
        shown.iter().filter(|word| !word.contains('=')).try_for_each(|word| write!(out, " {word}"))
    }
}
