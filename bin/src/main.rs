//! The `jstorm` command: the daemons, and the verbs that talk to them.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
