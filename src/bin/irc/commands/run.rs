//! `irc run`.

use crate::files;
use crate::flags::{Devices, Input, Lowering, Optimizing};
use crate::native::Native;
use crate::report::{Failure, Outcome, Status, report, say};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use irc::lower::Backend;
use irc::{Ending, Limits, StopKind};
use std::io::{self, IsTerminal, Write};

/// Run @main
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc run program.ir
  irc run --native --table gpu program.ir
  irc run program.cu -- input.txt")]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// Optimize, compile to machine code and run that, rather than interpret
    #[arg(long)]
    native: bool,
    /// Who makes the machine code; cranelift is quicker to, and needs no LLVM [default: llvm]
    #[arg(long, requires = "native")]
    #[arg(value_parser = PossibleValuesParser::new(["llvm", "cranelift"]).try_map(|word| word.parse::<Backend>()))]
    backend: Option<Backend>,
    /// Write line tables, so that a debugger or a profiler shows the source's lines
    #[arg(short = 'g', long, requires = "native", hide_short_help = true)]
    line_tables: bool,
    /// End standard error with a JSON line of counts
    #[arg(long, conflicts_with = "native")]
    stats: bool,
    #[command(flatten)]
    opt: Optimizing,
    #[command(flatten)]
    devices: Devices,
}

/// What `--stats` writes.
#[derive(serde::Serialize)]
struct Counts {
    instructions: u64,
    launches: u64,
    bytes_to_device: u64,
    bytes_to_host: u64,
}

impl Run {
    pub fn run(self) -> Outcome {
        if !self.native {
            return self.interpret();
        }
        let lowering = Lowering {
            devices: Devices { cpu: self.devices.cpu.or(Some("native".into())), ..self.devices },
            line_tables: self.line_tables,
            ..Lowering::default()
        };
        Ok(Status(
            Native::new(&self.input, &self.opt, &lowering, irc::ir::Side::Host)?
                .run(self.backend.unwrap_or_default(), &self.input.arguments)? as u8,
        ))
    }

    fn interpret(&self) -> Outcome {
        let source = self.input.module(self.opt.jobs)?;
        let stdout = io::stdout().lock();
        let mut output: Box<dyn Write> =
            if stdout.is_terminal() { Box::new(stdout) } else { Box::new(io::BufWriter::new(stdout)) };
        let run = irc::interpret(&source, &self.opt.options(&self.input)?, Limits::RUN, &mut output)?;
        let status = match &run.report.ending {
            Ending::Returned(status) => Status(*status as u8),
            Ending::Stopped(stop) => match stop.kind {
                StopKind::Output(cause) => {
                    return files::written("the output", Err(cause.into())).map(|()| Status::DONE);
                }
                StopKind::Threw(_) => Status::THREW,
                _ => Status::STOPPED,
            },
        };
        files::written("the output", output.flush())?;
        for (path, bytes) in &run.report.files {
            files::written(path.display(), std::fs::write(path, bytes))?;
        }
        say(&String::from_utf8_lossy(&run.report.standard_error));
        report(&run.diagnostics);
        if self.stats {
            let irc::RunReport { instructions, launches, bytes_to_device, bytes_to_host, .. } = run.report;
            let counts = Counts { instructions, launches, bytes_to_device, bytes_to_host };
            say(&(serde_json::to_string(&counts).map_err(Failure::message)? + "\n"));
        }
        Ok(status)
    }
}
