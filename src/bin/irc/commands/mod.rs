//! The commands.

mod build;
mod check;
mod completions;
mod effects;
mod fmt;
mod import;
mod lower;
mod opt;
mod reduce;
mod run;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Check),
    Fmt(fmt::Fmt),
    Run(run::Run),
    Effects(effects::Effects),
    Opt(opt::Opt),
    Lower(lower::Lower),
    Build(build::Build),
    Import(import::Import),
    Reduce(reduce::Reduce),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> crate::report::Outcome {
        match self {
            Command::Check(command) => command.run(),
            Command::Fmt(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Effects(command) => command.run(),
            Command::Opt(command) => command.run(),
            Command::Lower(command) => command.run(),
            Command::Build(command) => command.run(),
            Command::Import(command) => command.run(),
            Command::Reduce(command) => command.run(),
            Command::Completions(command) => command.run(),
        }
    }
}
