//! The command line: stock's verbs and flags, and a few more.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use super::daemons::{Daemon, local};
use super::inspect::{list, logs, top};
use super::manage::{self, blobstore, zktool};
use super::submit::{self, jar};
use super::{Exit, manual};

/// Stock's script takes these from any position, even after the class name of `jar`.
const GLOBAL_FLAGS: [&str; 4] = ["-c", "--config", "--exclude-jars", "--include-jars"];
const UNKNOWN_VERB_STATUS: u8 = 255;

/// Runs and manages a JStorm cluster
#[derive(Parser)]
#[command(name = "jstorm", version = manual::version(), args_override_self = true)]
pub struct Arguments {
    /// Override a setting; the value is JSON, or else text
    #[arg(short = 'c', value_name = "KEY=VALUE")]
    pub options: Vec<String>,
    /// Read this file in place of storm.yaml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Leave JStorm's jars with these words in their names off the class path
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub exclude_jars: Vec<String>,
    /// Add these jars to the client's class path
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub include_jars: Vec<PathBuf>,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Run the daemon that decides what runs where
    Nimbus,
    /// Run the daemon that keeps this host's workers running
    Supervisor,
    /// Run a DRPC server
    Drpc,
    #[command(hide = true)]
    Worker,
    /// Run a whole cluster on loopback until Ctrl-C
    Local(local::Local),
    /// Examine this host's settings, ZooKeeper, ports and Java before a start
    Check {
        /// The daemons that will run here [default: all]
        daemons: Vec<Daemon>,
    },
    /// Run a class that submits a topology
    Jar(jar::Jar),
    /// Submit a Rust program, or multilang components wired in a YAML file
    Submit(submit::Submit),
    /// Show the cluster, or one topology with its errors
    List(list::List),
    /// Watch a topology's rates, latencies and bottleneck
    Top(top::Top),
    /// Print the end of a topology's logs, from every host
    Logs(logs::Logs),
    #[command(flatten)]
    Manage(manage::Request),
    /// Import the code of a JStorm 2.1 nimbus, or clear blob records
    Blobstore(blobstore::Action),
    /// Look at or repair the cluster's state in ZooKeeper
    Zktool {
        #[arg(ignore_case = true)]
        action: zktool::Action,
        target: String,
    },
    /// Print the token that the web UI needs for changes; run it on nimbus's host
    Token,
    /// Print one of this host's settings
    #[command(visible_alias = "remoteconfvalue")]
    Localconfvalue { key: String },
    /// Print the class path of JStorm's jars
    Classpath,
    /// Download JStorm's jars into this host's home, with Maven
    #[command(name = "fetch_jars", alias = "fetch-jars")]
    FetchJars {
        /// The version of jstorm-core
        #[arg(id = "release", value_name = "VERSION", default_value = "2.2.1")]
        version: String,
    },
    /// Print a shell's completions for this command
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

impl Verb {
    /// Whether it runs until it is stopped.
    pub fn serves(&self) -> bool {
        matches!(self, Verb::Nimbus | Verb::Supervisor | Verb::Drpc | Verb::Local(_))
    }
}

impl Arguments {
    pub fn from_command_line() -> Result<Arguments> {
        let words = std::env::args_os().map(|word| {
            word.into_string().map_err(|word| anyhow::anyhow!("the argument {word:?} is not UTF-8"))
        });
        Arguments::try_parse_from(normalize(words.collect::<Result<_>>()?)).map_err(|error| {
            let _ = error.print();
            let status = match error.kind() {
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => 0,
                ErrorKind::InvalidSubcommand
                | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => UNKNOWN_VERB_STATUS,
                _ => 1,
            };
            Exit(status).into()
        })
    }
}

/// Rewrites stock's conventions as clap's.
fn normalize(words: Vec<String>) -> Vec<String> {
    let mut words = words.into_iter();
    let (mut front, mut rest) = (Vec::from_iter(words.next()), Vec::new());
    while let Some(word) = words.next() {
        if GLOBAL_FLAGS.contains(&word.as_str()) {
            front.push(word);
            front.extend(words.next());
        } else {
            rest.push(word);
        }
    }
    match &mut rest[..] {
        [verb, help] if help == "help" && verb != "help" => *help = "--help".to_owned(),
        [verb, flags @ ..] if verb == "update_topology" => {
            let one_dash = flags.iter_mut().filter(|flag| *flag == "-jar" || *flag == "-conf");
            one_dash.for_each(|flag| flag.insert(0, '-'));
        }
        _ => {}
    }
    [front, rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stocks_flags_count_anywhere_and_the_rest_reaches_the_class() {
        let words = [
            "storm", "jar", "a.jar", "Main", "--wait", "-c", "k=v", "-h", "a b", "--", "-c", "x=y",
        ];
        let arguments = Arguments::parse_from(normalize(words.map(String::from).to_vec()));
        assert_eq!(arguments.options, ["k=v", "x=y"]);
        let Verb::Jar(jar) = arguments.verb else { panic!("not the jar verb") };
        assert_eq!(jar.program, ["a.jar", "Main", "--wait", "-h", "a b", "--"]);
        assert_eq!(jar.wait.marks().to_json(), "{}");
    }
}
