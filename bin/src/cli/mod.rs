//! Runs one verb. Its result goes to standard output, and everything else to standard error.
//!
//! `arguments` has every verb. Those that run something are in `daemons`, and those that talk to a
//! cluster in `submit`, `inspect` and `manage`. `check` and `jars` prepare a host.

mod arguments;
mod check;
mod daemons;
mod inspect;
mod jars;
mod manage;
mod manual;
mod session;
mod submit;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use jstorm_common::conf::Layers;
use jstorm_common::logging;
use jstorm_nimbus::NimbusServer;

use self::arguments::{Arguments, Verb};
use self::daemons::{Daemon, init, local};
use self::inspect::{list, logs, setting, top};
use self::manage::{blobstore, zktool};
use self::submit::jar;

/// Ends the command with a status whose cause has been shown already.
#[derive(Debug)]
struct Exit(u8);

impl std::fmt::Display for Exit {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "exit status {}", self.0)
    }
}

impl std::error::Error for Exit {}

pub fn main() -> ExitCode {
    let outcome = Arguments::from_command_line().and_then(|arguments| match arguments.verb {
        Verb::Worker => jstorm_worker::run_process(Default::default()),
        Verb::Completions { shell } => manual::completions(shell),
        Verb::Manual { folder } => manual::pages(&folder),
        _ if init::is_first_process() => init::run(),
        Verb::FetchJars { .. } => jars::fetch::create_home().and_then(|()| start(arguments)),
        _ => start(arguments),
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let Exit(status) = error.downcast().unwrap_or_else(|error| {
        terminal::note(format_args!("jstorm: {error:#}"));
        Exit(1)
    });
    ExitCode::from(status)
}

fn start(arguments: Arguments) -> Result<()> {
    let layers = Layers::load(arguments.config.as_deref(), &arguments.options)?;
    let mut runtime = if arguments.verb.serves() {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        logging::warnings_to_stderr();
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(run(&arguments, &layers));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run(arguments: &Arguments, layers: &Layers) -> Result<()> {
    let conf = &layers.conf;
    match &arguments.verb {
        Verb::Nimbus => daemons::run(Daemon::Nimbus, layers).await,
        Verb::Supervisor => daemons::run(Daemon::Supervisor, layers).await,
        Verb::Drpc => daemons::run(Daemon::Drpc, layers).await,
        Verb::Worker | Verb::Completions { .. } | Verb::Manual { .. } => {
            unreachable!("these run without a storm.yaml")
        }
        Verb::Local(local) => local::run(local, arguments, layers).await,
        Verb::Check { daemons } => check::run(daemons, layers).await,
        Verb::Jar(jar) => jar::run(jar, arguments, conf).await,
        Verb::Submit(submit) => submit::run(submit, layers).await,
        Verb::List(list) => list::run(list, conf).await,
        Verb::Top(top) => top::run(top, conf).await,
        Verb::Logs(logs) => logs::run(logs, conf).await,
        Verb::FetchJars { version } => jars::fetch::run(version, layers),
        Verb::Manage(request) => manage::run(request, conf).await,
        Verb::Blobstore(action) => blobstore::run(action, conf).await,
        Verb::Zktool { action, target } => zktool::run(*action, target, conf).await,
        Verb::Token => terminal::print(NimbusServer::token(conf)?),
        Verb::Localconfvalue { key } => setting::run(key, layers),
        Verb::Classpath => terminal::print(jars::class_path(Vec::new(), arguments, conf)?),
    }
}
