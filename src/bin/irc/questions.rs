//! The flags that ask what the optimizer did.

use crate::report::Failure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use irc::explain::{Question, StageChoice};
use irc::ir::Keyword;
use irc::lower::LegalizePass;
use irc::{Diagnostic, Module, Optimized, Pass, Severity};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Explaining")]
pub struct Questions {
    /// Narrow all output to this function; may be repeated
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Show how a %value, or each value of a @function, came to be what it is
    #[arg(long, value_name = "WHAT", num_args = 0..=1)]
    explain: Option<Option<String>>,
    /// Say why the calls or launches of a function, or `copies`, or `checks`, are still there
    #[arg(long, value_name = "CALLEE", num_args = 0..=1)]
    why_not: Option<Option<String>>,
    /// Show what each pass changed, or each of these, as a diff
    #[arg(long, value_name = "PASSES", value_parser = passes(), hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all", value_delimiter = ',')]
    print_changed: Vec<Passes>,
    /// Print functions as these passes find them; `all` is every pass
    #[arg(long, value_name = "PASSES", value_parser = passes(), hide_possible_values = true)]
    #[arg(value_delimiter = ',', hide_short_help = true)]
    print_before: Vec<Passes>,
    /// Print functions as these passes leave them; `all` is every pass of the optimizer, and `lower` also takes those of legalization
    #[arg(long, value_name = "PASSES", value_parser = all_passes(), hide_possible_values = true)]
    #[arg(value_delimiter = ',', hide_short_help = true)]
    print_after: Vec<Passes>,
    /// Say how long each pass took
    #[arg(long, hide_short_help = true)]
    time_passes: bool,
    /// Say how often each rule fired
    #[arg(long, hide_short_help = true)]
    count_rules: bool,
}

#[derive(Clone, Copy)]
enum Passes {
    All,
    One(Pass),
    Legalizing(LegalizePass),
}

fn passes() -> impl TypedValueParser<Value = Passes> {
    let words = Pass::ALL.iter().map(|pass| pass.name()).chain(["all"]);
    PossibleValuesParser::new(words).map(|word| Pass::from_name(&word).map_or(Passes::All, Passes::One))
}

fn all_passes() -> impl TypedValueParser<Value = Passes> {
    let words =
        Pass::ALL.iter().map(|pass| pass.name()).chain(LegalizePass::ALL.iter().map(|pass| pass.word())).chain(["all"]);
    PossibleValuesParser::new(words).map(|word| {
        Pass::from_name(&word)
            .map(Passes::One)
            .or(LegalizePass::from_word(&word).map(Passes::Legalizing))
            .unwrap_or(Passes::All)
    })
}

fn chosen(flag: &[Passes]) -> Vec<Pass> {
    let is_chosen = |pass: &Pass| {
        flag.iter().any(|choice| matches!(choice, Passes::All) || matches!(choice, Passes::One(other) if other == pass))
    };
    Pass::ALL.iter().copied().filter(is_chosen).collect()
}

impl Questions {
    /// In `irc opt --why-not program.ir`, the flag has taken the only file for its value.
    pub fn give_back_file(&mut self, files: &mut Vec<PathBuf>) {
        for value in [&mut self.explain, &mut self.why_not].into_iter().flatten() {
            let is_file = |word: &mut String| files.is_empty() && (word == "-" || std::path::Path::new(word).exists());
            let file = value.take_if(is_file);
            files.extend(file.map(PathBuf::from));
        }
    }

    /// The passes of legalization that `--print-after` names.
    pub fn after_legalizing(&self) -> Vec<LegalizePass> {
        self.print_after
            .iter()
            .filter_map(|&choice| if let Passes::Legalizing(pass) = choice { Some(pass) } else { None })
            .collect()
    }

    /// The functions to watch (an empty list means all), and the questions to answer about them.
    pub fn settle(&self, source: &Module, remarks: Option<Question>) -> Result<(Vec<String>, Vec<Question>), Failure> {
        let mut functions = self.func.iter().map(|name| function(source, name)).collect::<Result<Vec<_>, _>>()?;
        let [before, after, changed] = [&self.print_before, &self.print_after, &self.print_changed].map(|f| chosen(f));
        let has_stages = before.len() + after.len() + changed.len() > 0;
        let mut questions =
            Vec::from_iter(has_stages.then_some(Question::Stages(StageChoice { before, after, changed })));
        questions.extend(match self.explain.as_ref().map(Option::as_deref) {
            None => None,
            Some(None) => Some(Question::Rewrites),
            Some(Some(label)) if label.starts_with('%') => Some(Question::Value(label.into())),
            Some(Some(name)) if name.starts_with('@') || source.function_names().any(|known| known == name) => {
                functions.push(function(source, name)?);
                Some(Question::Rewrites)
            }
            Some(Some(name)) => Some(Question::Value(format!("%{name}"))),
        });
        questions.extend(remarks);
        if let Some(subject) = &self.why_not {
            questions.push(match subject.as_deref().map(|word| (word, function(source, word))) {
                Some(("copies", Err(_))) => Question::WhyCopies,
                Some(("checks", Err(_))) => Question::WhyChecks,
                callee => Question::WhyNot(callee.map(|(_, name)| name).transpose()?),
            });
        }
        questions.extend(self.count_rules.then_some(Question::RuleCounts));
        questions.extend(self.time_passes.then_some(Question::PassTimes));
        Ok((functions, questions))
    }
}

fn unknown<'n>(name: &str, known: impl Iterator<Item = &'n str>) -> Failure {
    Failure::usage(Diagnostic::error(None, format!("there is no function @{name}")).suggest(name, known))
}

/// The function name that an argument means, with or without its `@` and its quotes. It may name an instance, such as
/// `at.i64`, which can only be checked after resolution.
fn function(source: &Module, word: &str) -> Result<String, Failure> {
    let name = source.function_written_as(word).unwrap_or(word.strip_prefix('@').unwrap_or(word));
    let fits = |known: &str| name.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    if source.function_names().any(fits) { Ok(name.into()) } else { Err(unknown(name, source.function_names())) }
}

/// A warning for each function that was asked for and is not in the result.
pub fn absent(source: &Module, result: &Optimized, functions: &[String]) -> Result<Vec<Diagnostic>, Failure> {
    let (module, mut warnings) = (&result.module, Vec::new());
    for name in functions {
        if module.has_function(name) {
            continue;
        }
        let is_recorded = |record: &irc::Record| record.function() == Some(name);
        if !source.function_names().any(|known| known == name) && !result.records.iter().any(is_recorded) {
            return Err(unknown(name, module.function_names().chain(source.function_names())));
        }
        let warning = Diagnostic::new(Severity::Warning, None, format!("@{name} is not in the optimized module"));
        warnings.push(warning.note("no root reaches it, or each call of it was inlined, evaluated or removed"));
    }
    Ok(warnings)
}
