//! Runs a program before and after optimizing it, and finds the step that makes the two differ.

use super::history::{histories, is_change};
use super::style::{Style, Text, item};
use super::{Format, json, rewrites, stages};
use crate::{
    Diagnostic, Ending, Errors, Limits, Module, Optimized, Options, Record, RuleSet, RunReport, StopKind, Topic, Watch,
    interpret, optimize,
};
use irc_ir::{Code, Opaque};
use irc_opt::records::{Dump, Justification, LastStep, Rewrite};
use irc_opt::rules::Rule;
use std::io::{self, Write};
use std::sync::Arc;

/// What came of running a program before and after optimizing it.
#[derive(Clone, Debug)]
pub enum Comparison {
    /// Both print and write the same, end in the same way, and leave the same in exported variables.
    Same,
    /// As it was written the program does not return or throw, so there is nothing to compare with. This says why.
    Undecided(Vec<Diagnostic>),
    /// They differ.
    Different(Box<Culprit>),
}

/// The step after which a program first does something else.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Culprit {
    /// `None` if the difference is there before any pass has run.
    pub step: Option<LastStep>,
    /// The rule to blame: that of the step, or an added one whose wrong form the step brought into use.
    pub rule: Option<String>,
    /// All of that as an error, with the difference.
    pub diagnostic: Diagnostic,
    /// The values that came out differently because of the step.
    pub rewrites: Vec<Rewrite>,
    /// Each function that it changed: without the step, unless it made the function, and with it.
    changes: Vec<(Option<Arc<Dump>>, Arc<Dump>)>,
}

impl Culprit {
    /// The error, and what the step did.
    pub fn describe(&self, format: Format) -> String {
        let error = format.diagnostics([&self.diagnostic]);
        let Format::Text(colour) = format else { return error + &json::lines(self.rewrites.iter().map(json::rewrite)) };
        let mut text = Text::new(colour);
        if !self.rewrites.is_empty() {
            text.put(Style::Heading, "the rewrite").end_line();
            self.rewrites.iter().for_each(|rewrite| rewrites::write(&mut text, rewrite, &[]));
        }
        for (right, wrong) in &self.changes {
            text.paragraph().put(Style::Heading, "the code without that step, and with it").end_line();
            stages::diff(&mut text, right.as_deref(), wrong);
        }
        [error, text.finish()].join("\n").trim_end().to_string() + "\n"
    }
}

/// Interprets `@main` as it was written and as it is optimized, and if the two differ, searches for the one rule,
/// evaluation or run of a pass that is the cause. `progress` is told how many steps are still suspect.
pub fn bisect(
    source: &Module,
    options: &Options,
    mut limits: Limits,
    mut progress: impl FnMut(u64),
) -> Result<Comparison, Errors> {
    let mut options = options.clone();
    (options.opt.watch, options.opt.progress) = (Watch::default(), None);
    let mut output = Output::default();
    let run = interpret(source, &options, limits, &mut output)?;
    if matches!(&run.report.ending, Ending::Stopped(stop) if !matches!(stop.kind, StopKind::Threw(_))) {
        return Ok(Comparison::Undecided(run.diagnostics));
    }
    // Optimizing may add a little work, but a run that takes far longer has been miscompiled into an endless one.
    limits.fuel = run.report.instructions.saturating_mul(8).saturating_add(1_000_000).min(Limits::RUN.fuel);
    let search = Bisection { source, options, limits, report: run.report, output: output.0 };
    let whole = search.stopped_at(u64::MAX, Watch::default())?;
    let Some(mut difference) = search.difference(&whole.module) else { return Ok(Comparison::Same) };
    // The program is right after fewer than `first` steps, and wrong after `wrong`.
    let (total, mut first) = (last_step(&whole).map_or(0, |step| step.number), 0);
    let mut wrong = total;
    while first < wrong {
        progress(wrong - first);
        let middle = first + (wrong - first) / 2;
        match search.difference(&search.stopped_at(middle, Watch::default())?.module) {
            Some(found) => (wrong, difference) = (middle, found),
            None => first = middle + 1,
        }
    }
    Ok(Comparison::Different(Box::new(search.blame(wrong, total, difference)?)))
}

/// What a program prints, up to a limit.
#[derive(Default)]
struct Output(Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const LIMIT: usize = 1 << 28;
        if self.0.len() < LIMIT { self.0.write(bytes) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Bisection<'m> {
    source: &'m Module,
    options: Options,
    limits: Limits,
    /// What the program does as it was written.
    report: RunReport,
    output: Vec<u8>,
}

fn last_step(optimized: &Optimized) -> Option<&LastStep> {
    optimized.records.iter().find_map(|record| if let Record::LastStep(step) = record { Some(step) } else { None })
}

impl Bisection<'_> {
    fn stopped_at(&self, limit: u64, watch: Watch) -> Result<Optimized, Errors> {
        let mut options = self.options.clone();
        (options.opt.step_limit, options.opt.watch) = (Some(limit), watch);
        optimize(self.source, &options)
    }

    /// The first way in which an optimized module behaves differently, as a sentence.
    fn difference(&self, module: &Module) -> Option<String> {
        let module = module.inner();
        if let Err(errors) = irc_ir::verify(module) {
            return Some(format!("the module is no longer valid: {}", errors.first()?.message));
        }
        let mut output = Output::default();
        let Some(main) = module.main() else { return Some("there is no @main any more".into()) };
        let Options { opt, environment, .. } = &self.options;
        let report = irc_interp::run_with(module, main, self.limits, &opt.externs, environment, &mut output);
        let ending = |ending: &Ending| match ending {
            Ending::Returned(status) => format!("returns {status}"),
            Ending::Stopped(stop) if stop.kind == StopKind::OutOfFuel => "does not end".into(),
            Ending::Stopped(stop) => stop.kind.describe(module),
        };
        let (was, is) = (ending(&self.report.ending), ending(&report.ending));
        if was != is && self.output.starts_with(&output.0) {
            return Some(format!("the program {is}; as written, it {was}"));
        }
        let changed = |(name, bytes): &&(String, Vec<u8>)| {
            report.exported.iter().any(|(other, found)| other == name && found != bytes)
        };
        let variable = self.report.exported.iter().find(changed);
        let mut files = self.report.files.iter().chain(&report.files);
        let file = files.find(|&file| !self.report.files.contains(file) || !report.files.contains(file));
        first_wrong_line(&self.output, &output.0)
            .or_else(|| file.map(|(path, _)| format!("the program writes something else to {}", path.display())))
            .or_else(|| variable.map(|(name, _)| format!("the program leaves another value in {}", item(name))))
    }

    fn blame(&self, number: u64, total: u64, difference: String) -> Result<Culprit, Errors> {
        let counted = self.stopped_at(number, Watch::new([Topic::RuleCounts]))?;
        let Some(step) = last_step(&counted).cloned() else {
            let message = "the program changes as its stack slots become values, or its effects are inferred";
            let diagnostic = self.caveats(Code::Internal.error(None, message).note(difference));
            return Ok(Culprit { step: None, rule: None, diagnostic, rewrites: Vec::new(), changes: Vec::new() });
        };
        let watch = Watch::new([Topic::Stages, Topic::Rewrites]).only_in(&step.function);
        let (right, wrong) = (self.stopped_at(number - 1, watch.clone())?, self.stopped_at(number, watch)?);
        let (rewrites, changes) = consequences(&right.records, &wrong.records);
        let own = if let Some(Justification::Rule(name)) = &step.ground { Some(name) } else { None };
        let own = self.options.opt.rules.rules().find(|rule| Some(&rule.name) == own);
        let rule = self.added_culprit(own, &counted.records).or(own);
        let subject = match (rule, &step.ground) {
            (Some(rule), _) => format!("rule `{}`", rule.name),
            (None, Some(_)) => "evaluating this call".into(),
            (None, None) => format!("pass `{}`", step.pass),
        };
        let first_changed = rewrites.iter().find(|rewrite| rewrite.after.is_some());
        let place = step.place.clone().or_else(|| first_changed?.place.clone());
        let mut diagnostic =
            Code::BehaviourChanged.error(place, format!("{subject} changes what the program does")).note(difference);
        if let Some(rule) = rule {
            diagnostic = diagnostic.note_at(Some(rule.place.clone()), format!("the rule is {}", rule.text()));
        }
        let function = step.function.as_ref().map_or("the module".into(), |name| item(name));
        let exposed = match own {
            _ if own.map(|own| &own.name) == rule.map(|rule| &rule.name) => String::new(),
            Some(own) => format!(", where rule `{}` builds on what it did", own.name),
            None => ", which builds on what it did".into(),
        };
        let when =
            format!("all is well until step {number} of {total}, in pass `{}` on {function}{exposed}", step.pass);
        let (diagnostic, rule) = (self.caveats(diagnostic.note(when)), rule.map(|rule| rule.name.clone()));
        Ok(Culprit { step: Some(step), rule, diagnostic, rewrites, changes })
    }

    /// A wrong form may stay unused in the e-graph until a later step makes it the cheapest. The built-in rules are
    /// proved, so if disabling an added rule fixes the program, that rule is blamed.
    fn added_culprit<'s>(&'s self, own: Option<&'s Rule>, records: &[Record]) -> Option<&'s Rule> {
        let built_in = RuleSet::default();
        let is_added = |rule: &&Rule| !built_in.rules().any(|known| known.text() == rule.text());
        let has_fired = |rule: &&Rule| {
            records.iter().any(|record| matches!(record, Record::RuleCount(count) if count.rule == rule.name))
        };
        let cures = |rule: &&Rule| {
            let mut options = self.options.clone();
            options.opt.rules.retain(|other| other.name != rule.name);
            optimize(self.source, &options).is_ok_and(|optimized| self.difference(&optimized.module).is_none())
        };
        own.filter(is_added).or_else(|| self.options.opt.rules.rules().filter(has_fired).filter(is_added).find(cures))
    }

    fn caveats(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.report.unwritten_reads.is_empty() {
            true => diagnostic,
            false => diagnostic.note("the program reads memory that was never written, so either result may be right"),
        }
    }
}

fn first_wrong_line(right: &[u8], wrong: &[u8]) -> Option<String> {
    const LONGEST: usize = 120;
    let lines = |bytes| <[u8]>::split_inclusive(bytes, |&byte| byte == b'\n').map(Some).chain([None]);
    let (at, (right, wrong)) = lines(right).zip(lines(wrong)).enumerate().find(|(_, (right, wrong))| right != wrong)?;
    let shown = |line: Option<&[u8]>| {
        let text = line.map(|line| String::from_utf8_lossy(&line[..line.len().min(LONGEST)]));
        text.map_or("missing".into(), |text| format!("{:?}", text.trim_end_matches('\n')))
    };
    Some(format!("line {} of the output is {}; as written, it is {}", at + 1, shown(wrong), shown(right)))
}

type Changes = Vec<(Option<Arc<Dump>>, Arc<Dump>)>;

/// What the last run of a pass did to each function that it would not have done with one step less.
fn consequences(right: &[Record], wrong: &[Record]) -> (Vec<Rewrite>, Changes) {
    const MOST_REWRITES: usize = 8;
    let (right, mut rewrites, mut changes) = (histories(right), Vec::new(), Vec::new());
    for (function, runs) in histories(wrong) {
        let (Some(last), earlier) = (runs.last(), right.get(function).and_then(|runs| runs.last())) else { continue };
        let before = earlier.map(|run| &run.stage.after).or(last.stage.before.as_ref());
        if before.is_none_or(|before| before.text != last.stage.after.text) {
            let known = earlier.map_or(&[][..], |run| &run.rewrites);
            let is_new = |new: &Rewrite| !known.iter().any(|old| (&old.value, &old.after) == (&new.value, &new.after));
            let new = last.rewrites.iter().filter(|one| is_change(one) && one.after.is_some() && is_new(one));
            rewrites.extend(new.take(MOST_REWRITES).map(|&rewrite| rewrite.clone()));
            changes.push((before.cloned(), last.stage.after.clone()));
        }
    }
    (rewrites, changes)
}
