//! `irc completions`.

use crate::flags::Output;
use crate::report::Outcome;
use clap::CommandFactory;

/// Print a script with which a shell completes irc's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(irc completions bash)
  irc completions fish -o ~/.config/fish/completions/irc.fish")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
    #[command(flatten)]
    output: Output,
}

impl Completions {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "irc", &mut script);
        self.output.write(script)
    }
}
