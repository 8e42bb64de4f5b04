//! `irc check`.

use crate::flags::{Input, Optimizing};
use crate::native::read_library;
use crate::report::{Outcome, Status, report};
use irc::Severity;

/// Report what is wrong with a module; print nothing if all is well
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc check program.ir library.ir
  irc check --device nvptx64 --arch sm_90 kernels.ir")]
pub struct Check {
    #[command(flatten)]
    input: Input,
    /// The GPU [default: sm_70 or gfx90a]
    #[arg(long, value_name = "GPU")]
    arch: Option<String>,
    /// A library of LLVM bitcode or text, such as libdevice, that defines externs of the GPU's code
    #[arg(long, value_name = "LIBRARY")]
    link: Vec<std::path::PathBuf>,
    /// Allow externs in the GPU's code that other modules will define
    #[arg(long)]
    rdc: bool,
    /// Also run each consistent_overlay against the method it shadows
    #[arg(long)]
    overlays: bool,
    #[command(flatten)]
    opt: Optimizing,
}

impl Check {
    pub fn run(self) -> Outcome {
        let source = self.input.module(self.opt.jobs)?;
        let libraries = self.link.iter().map(|path| read_library(path)).collect::<Result<_, _>>()?;
        let mut options = self.opt.options(&self.input)?;
        (options.arch, options.libraries, options.rdc) = (self.arch, libraries, self.rdc);
        let mut diagnostics = crate::guard::guarded(&source, &options, irc::check)?;
        diagnostics.extend(self.overlays.then(|| irc::check_overlays(&source)).into_iter().flatten());
        report(&diagnostics);
        let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        Ok(if has_errors { Status::REFUSED } else { Status::DONE })
    }
}
