//! The `irc` command. Each file in `commands` has one command's flags and work; `flags` has those that several share.

mod allocator;
mod clang;
mod commands;
mod explaining;
mod files;
mod flags;
mod guard;
mod native;
mod questions;
mod report;
mod signals;

use clap::{ArgAction, CommandFactory, Parser};
use report::{Failure, Status};
use std::process::ExitCode;

#[derive(Parser)]
#[command(name = "irc", version, about = "A compiler middle-end with effects, overlay tables and an e-graph optimizer")]
#[command(disable_help_flag = true)]
#[command(after_help = "Examples:
  irc run program.ir
  irc opt --table gpu --remarks program.ir
  irc import code.ll | irc lower -")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Print a summary; `irc help COMMAND` has every flag
    #[arg(short, long, global = true, action = ArgAction::HelpShort, display_order = 999)]
    help: Option<bool>,
}

fn main() -> ExitCode {
    allocator::keep_free_pages();
    signals::survive_file_size_limit();
    let status = match Cli::parse().command.run() {
        Ok(status) => status,
        Err(Failure::Usage(message)) => Cli::command().error(clap::error::ErrorKind::InvalidValue, message).exit(),
        Err(Failure::AsJson(failure)) => report::as_json(*failure),
        Err(Failure::Refused(errors)) => {
            report::report(&errors);
            Status::REFUSED
        }
    };
    status.0.into()
}
