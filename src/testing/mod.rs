//! Tests for a front end's own IR and rules, of the kind that irc has for its own.
//!
//! ```
//! let text = "export fn @f(%x: i64) -> i64 { entry: %y: i64 = mul %x, 3  ret %y }";
//! let module = irc::parse(&[irc::Source::new("triple.ir", text)])?;
//! let mut options = irc::Options::default();
//! options.opt.rules.add(&irc::Source::new("mine.rules", "triple: (mul ?x 3) => (add (shl ?x 1) ?x)"))?;
//! // Or `insta::assert_snapshot!`, or any other way to compare a text with a file.
//! assert!(irc::testing::snapshot(&module, &options).contains("shl %x, 1"));
//! # Ok::<(), irc::Errors>(())
//! ```

mod requests;

use crate::explain::{Comparison, bisect};
use crate::{
    Colour, Diagnostic, Ending, Errors, EvalMode, Extraction, Level, Limits, Module, Options, Program, Request, Source,
    Topic, Watch,
};
use irc_interp::StopKind;
use irc_ir::Code;

/// The optimized module, followed by the warnings and remarks; or else the errors. Each pass is verified.
pub fn snapshot(module: &Module, options: &Options) -> String {
    let mut options = options.clone();
    (options.opt.watch, options.opt.verify_each) = (Watch::new([Topic::Remarks]), true);
    let optimized = match crate::optimize(module, &options) {
        Ok(optimized) => optimized,
        Err(errors) => return refused(&errors),
    };
    let remarks = optimized.remarks().map(|remark| &remark.diagnostic);
    let said: String = optimized.warnings.iter().chain(remarks).map(|it| crate::render(it, Colour::Off)).collect();
    // A remark's place says as much as its excerpt does.
    let is_excerpt =
        |line: &str| line.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9']).starts_with('|');
    let brief: String = said.split_inclusive('\n').filter(|line| !is_excerpt(line)).collect();
    format!("{}\n{brief}", crate::print(&optimized.module))
}

/// The [`snapshot`] of a text of the IR, or the errors from parsing it.
pub fn snapshot_of_text(source: &Source, options: &Options) -> String {
    crate::parse(std::slice::from_ref(source))
        .map_or_else(|errors| refused(&errors), |module| snapshot(&module, options))
}

/// The [`snapshot`] of a function named `@request`, which makes the call that a request stands for. The request chooses the
/// tables. The program's exports do not count, and it is left as it was.
pub fn snapshot_of_request(program: &mut Program, request: &Request, options: &Options) -> String {
    requests::library(program, request, options)
        .map_or_else(|errors| refused(&errors), |(module, options)| snapshot(&module, &options))
}

/// [`check_behaviour`] for the call that a request stands for. Each argument that is not constant must be a number or a `bool`,
/// and takes a range of sample values. A kernel runs as one thread.
pub fn check_request(
    program: &mut Program,
    request: &Request,
    options: &Options,
    limits: Limits,
) -> Result<(), Errors> {
    let (module, options) = requests::trial(program, request, options)?;
    check_behaviour(&module, &options, limits)
}

fn refused(errors: &[Diagnostic]) -> String {
    errors.iter().flat_map(|error| ["\n".into(), crate::render(error, Colour::Off)]).collect()
}

/// Interprets `@main` as it is written, and then optimized in several ways, among them with the worst form of each
/// value. It is an error unless all print the same and end alike, which finds rules that are not identities. The
/// error names the rule or the pass that is at fault.
pub fn check_behaviour(module: &Module, options: &Options, limits: Limits) -> Result<(), Errors> {
    let written = behaviour(module, options, limits)?;
    // Evaluation would fold much of a test before any rule saw it.
    let ways = [
        (options.opt.level, options.opt.eval, options.opt.extraction),
        (Level::Eager, EvalMode::Off, Extraction::Best),
        (Level::Saturate, EvalMode::Off, Extraction::Worst),
    ];
    for (level, eval, extraction) in ways {
        let mut options = options.clone();
        (options.opt.level, options.opt.eval, options.opt.extraction) = (level, eval, extraction);
        options.opt.verify_each = true;
        let text = crate::print(&crate::optimize(module, &options)?.module);
        if let Comparison::Different(culprit) = bisect(module, &options, limits, |_| {})? {
            let way = format!("this is at level {level:?}, with evaluation {eval} and the {extraction:?} forms");
            return Err(culprit.diagnostic.note(way).into());
        }
        options.tables.table = None;
        let optimized = behaviour(&crate::parse(&[Source::new("optimized.ir", text)])?, &options, limits)?;
        if optimized != written {
            let error = Code::BehaviourChanged
                .error(None, "the optimized module does something else once it is printed and parsed");
            let way = format!("at level {level:?}, with evaluation {eval} and the {extraction:?} forms");
            return Err(error.note(format!("as written it {written}")).note(format!("{way} it {optimized}")).into());
        }
    }
    Ok(())
}

fn behaviour(module: &Module, options: &Options, limits: Limits) -> Result<String, Errors> {
    let mut output = Vec::new();
    let run = crate::interpret(module, options, limits, &mut output)?;
    let ending = match &run.report.ending {
        Ending::Returned(status) => format!("returns {status}"),
        Ending::Stopped(stop) if let StopKind::Threw(name) = &stop.kind => format!("throws {name}"),
        Ending::Stopped(_) => return Err(run.diagnostics.into()),
    };
    Ok(format!("prints \"{}\" and {ending}", output.escape_ascii()))
}
