//! The `irc` command.

mod args;
mod effects;
mod files;
mod native;

use args::{Cli, Command, Input, Lowering, Optimizing};
use clap::{CommandFactory, Parser};
use irc::{Colour, Diagnostic, Ending, Limits, Module, Severity, StopKind};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

const REFUSED: u8 = 1;
const THREW: u8 = 3;
const STOPPED: u8 = 4;

enum Failure {
    Refused(Vec<Diagnostic>),
    Usage(String),
}

impl Failure {
    fn message(message: impl ToString) -> Self {
        Failure::Refused(vec![Diagnostic::error(None, message.to_string())])
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(errors: Vec<Diagnostic>) -> Self {
        Failure::Refused(errors)
    }
}

fn main() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(status) => status.into(),
        Err(Failure::Usage(message)) => Cli::command().error(clap::error::ErrorKind::InvalidValue, message).exit(),
        Err(Failure::Refused(errors)) => {
            report(&errors);
            REFUSED.into()
        }
    }
}

fn report<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>) {
    let wants_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let colour = if wants_colour { Colour::On } else { Colour::Off };
    let texts: Vec<String> = diagnostics.into_iter().map(|diagnostic| irc::render(diagnostic, colour)).collect();
    // There is nowhere left to say that standard error is closed.
    _ = io::stderr().write_all(texts.join("\n").as_bytes());
}

fn optimized(input: &Input, opt: &Optimizing) -> Result<&'static Module, Failure> {
    // The process is about to end, which is quicker than freeing a large module.
    let source = Box::leak(Box::new(files::read_module(&input.files)?));
    let result = irc::optimize(source, &args::options(input, opt))?;
    report(result.warnings.iter().chain(result.remarks().map(|remark| &remark.diagnostic)));
    Ok(Box::leak(Box::new(result.module)))
}

/// Gives the exit status.
fn execute(command: Command) -> Result<u8, Failure> {
    let (output, bytes) = match command {
        Command::Check { input, opt, arch, overlays } => return check(&input, &opt, arch, overlays),
        Command::Run { input, opt, devices, native: true, .. } => {
            let lowering = Lowering { devices, ..Lowering::default() };
            return Ok(native::run(optimized(&input, &opt)?, input.device, &lowering)? as u8);
        }
        Command::Run { input, opt, stats, .. } => return interpret(&input, &opt, stats),
        Command::Build { input, opt, lowering, output } => {
            return native::build(optimized(&input, &opt)?, input.device, &lowering, &output).map(|()| 0);
        }
        Command::Fmt { file, output } => (output, irc::print(&files::read_module(&[file])?).into()),
        Command::Import { file, output } => (output, irc::print(&irc::import(&files::read(&file)?)?).into()),
        Command::Opt { input, opt, output } => (output, irc::print(optimized(&input, &opt)?).into()),
        Command::Lower { input, opt, lowering, output, side, emit } => {
            (output, native::lower(optimized(&input, &opt)?, input.device, &lowering, side, emit)?)
        }
        Command::Effects { input, opt, output, json, compare_table: None } => {
            let instances = irc::effects(&files::read_module(&input.files)?, &args::options(&input, &opt))?;
            (output, if json { effects::json(&instances) } else { effects::text(&instances) }.into())
        }
        Command::Effects { input, opt, output, json, compare_table: Some(table) } => {
            let changes = compare(input, &opt, table)?;
            (output, if json { effects::changes_json(&changes) } else { effects::changes_text(&changes) }.into())
        }
    };
    files::write(output.output.as_deref(), &bytes).map(|()| 0)
}

fn check(input: &Input, opt: &Optimizing, arch: Option<String>, overlays: bool) -> Result<u8, Failure> {
    let source = files::read_module(&input.files)?;
    let mut diagnostics = irc::check(&source, &irc::Options { arch, ..args::options(input, opt) })?;
    diagnostics.extend(overlays.then(|| irc::check_overlays(&source)).into_iter().flatten());
    report(&diagnostics);
    Ok(if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) { REFUSED } else { 0 })
}

fn compare(mut input: Input, opt: &Optimizing, mut table: Option<String>) -> Result<irc::TableChanges, Failure> {
    // With no name of its own, the flag takes the file that follows it for one.
    input.files.extend(table.take_if(|name| name == "-" || name.ends_with(".ir")).map(Into::into));
    let usage = || Failure::Usage("--compare-table needs a table's name, or --table".into());
    let table = table.or_else(|| input.table.take()).ok_or_else(usage)?;
    input.table.take_if(|own| *own == table);
    Ok(irc::compare_tables(&files::read_module(&input.files)?, &args::options(&input, opt), &table)?)
}

fn interpret(input: &Input, opt: &Optimizing, stats: bool) -> Result<u8, Failure> {
    let source = files::read_module(&input.files)?;
    let stdout = io::stdout().lock();
    let mut output: Box<dyn Write> =
        if stdout.is_terminal() { Box::new(stdout) } else { Box::new(io::BufWriter::new(stdout)) };
    let run = irc::interpret(&source, &args::options(input, opt), Limits::RUN, &mut output)?;
    let status = match &run.report.ending {
        Ending::Returned(status) => *status as u8,
        Ending::Stopped(stop) => match stop.kind {
            StopKind::Output(io::ErrorKind::BrokenPipe) => return Ok(0),
            StopKind::Threw(_) => THREW,
            _ => STOPPED,
        },
    };
    if let Some(error) = output.flush().err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        return Err(Failure::message(format!("cannot write the output: {error}")));
    }
    report(&run.diagnostics);
    if stats {
        let irc::RunReport { instructions, launches, bytes_to_device, bytes_to_host, .. } = run.report;
        let counts = serde_json::json!({
            "instructions": instructions,
            "launches": launches,
            "bytes_to_device": bytes_to_device,
            "bytes_to_host": bytes_to_host,
        });
        _ = writeln!(io::stderr(), "{counts}");
    }
    Ok(status)
}
