//! The `windrow` command: arguments and presentation. The library does the work.

mod allocator;
mod answer;
mod arguments;
mod backfill;
mod bench;
mod blocks;
mod console;
mod convert;
mod headers;
mod hints;
mod input;
mod inspect;
mod interval;
mod output;
mod plans;
mod progress;
mod query;
mod range;
mod rule_files;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use windrow::Error;

use crate::console::{print, tell};
use crate::hints::{remedy, with_flags};

#[global_allocator]
static ALLOCATOR: allocator::Explaining = allocator::Explaining;

/// PromQL and MetricsQL over files of samples, Prometheus's blocks and running servers
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Evaluate an expression
    Query(query::Query),
    /// Time an expression on these files
    Bench(bench::Bench),
    /// Compile a workload to a plan file
    Plan(plans::Compile),
    /// Show what a plan computes, keeps and needs, or what a backfill of a rule file reads
    Explain(plans::Explain),
    /// Run a plan
    Run(plans::Run),
    /// Copy raw samples into another format
    Convert(convert::Convert),
    /// Recompute recording and alerting rules over a long range
    Backfill(backfill::Backfill),
    /// Show how files are read, and what is in them
    Inspect(inspect::Inspect),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Query(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Plan(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Convert(command) => command.run(),
        Command::Backfill(command) => match command.run() {
            Ok(false) => return ExitCode::FAILURE,
            outcome => outcome.map(drop),
        },
        Command::Inspect(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Error::Rules(errors)) => {
            for error in errors {
                tell("error", error);
            }
            ExitCode::FAILURE
        }
        Err(error) => {
            tell("error", with_flags(&error.message()));
            if let Some(remedy) = remedy(&error) {
                tell("note", remedy);
            }
            ExitCode::FAILURE
        }
    }
}

fn completions(shell: clap_complete::Shell) -> windrow::Result<()> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "windrow", &mut script);
    print(String::from_utf8_lossy(&script))
}
