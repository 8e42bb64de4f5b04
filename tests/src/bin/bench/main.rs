//! Measures irc beside its peers, in one run. Arguments pick sections, groups or single subjects by name.

mod boundary;
mod compile;
mod embedding;
mod evaluation;
mod first_call;
mod kernels;
mod math;
mod objects;
mod run;
mod scaling;
mod throws;
mod timing;
mod usage;

use irc_tests::c::Outcome;
use std::cell::RefCell;
use std::process::ExitCode;

/// Measures what is selected, and prints a table.
type Section = fn(&Selection) -> Outcome<()>;

const SECTIONS: &[Section] = &[
    compile::time_to_compile,
    compile::time_to_optimize,
    scaling::growth,
    evaluation::evaluation_time,
    run::run_time,
    boundary::host_and_device,
    embedding::recompile_time,
    embedding::kernel_latency,
    first_call::time_to_first_call,
    first_call::memory_of_redefinitions,
    kernels::kernel_speed,
    math::math_speed,
    throws::cost_of_throws,
    objects::cost_of_objects,
];

/// The names on the command line. With none, everything is selected.
pub struct Selection {
    wanted: Vec<String>,
    /// Every name that a section has asked about.
    known: RefCell<Vec<String>>,
}

impl Selection {
    /// Whether to take a measurement that goes by any of these names.
    pub fn includes(&self, names: &[&str]) -> bool {
        self.known.borrow_mut().extend(names.iter().map(|&name| name.to_owned()));
        self.wanted.is_empty() || self.wanted.iter().any(|wanted| names.contains(&wanted.as_str()))
    }

    fn check_names(self) -> Outcome<()> {
        let mut known = self.known.into_inner();
        known.sort();
        known.dedup();
        let unknown = self.wanted.iter().find(|wanted| !known.contains(wanted));
        unknown.map_or(Ok(()), |name| Err(format!("there is no benchmark `{name}`; there are: {}", known.join(" "))))
    }
}

fn measure(wanted: Vec<String>) -> Outcome<()> {
    if cfg!(debug_assertions) {
        eprintln!("warning: without --release, this times an unoptimized irc");
    }
    let selection = Selection { wanted, known: RefCell::default() };
    SECTIONS.iter().try_for_each(|section| section(&selection))?;
    selection.check_names()
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let outcome = match &arguments[..] {
        [flag, rest @ ..] if flag == kernels::WORKER_FLAG => kernels::serve(rest),
        _ => measure(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::FAILURE
        }
    }
}
