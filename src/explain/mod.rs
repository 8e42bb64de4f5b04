//! Answers to questions about what the optimizer did, made from its [records](crate::records).
//!
//! ```
//! use irc::explain::{Format, Question};
//!
//! let text = "export fn @f(%x: i64) -> i64 { entry: %r: i64 = mul %x, 8  ret %r }";
//! let module = irc::parse(&[irc::Source::new("example.ir", text)]).unwrap();
//! let (question, mut options) = (Question::Value("%r".into()), irc::Options::default());
//! options.opt.watch = irc::Watch::new(question.topics().iter().copied());
//! let records = irc::optimize(&module, &options).unwrap().records;
//! let answer = question.answer(&records, Format::Text(irc::Colour::Off)).unwrap();
//! assert!(answer.contains("mul-to-shift"));
//! ```

mod bisect;
mod dot;
mod history;
mod json;
mod legalized;
mod page;
mod rewrites;
mod stages;
mod style;
mod tables;
mod value;

pub use bisect::{Comparison, Culprit, bisect};
pub use dot::graphviz;
pub use legalized::check_legalization;
pub use page::{PAGE_TOPICS, PageOptions, page, page_with};
pub use stages::StageChoice;
pub use tables::{list_passes, list_rules};

use crate::{Colour, Diagnostic, Record, Remark, RemarkKind, Topic, render};
use style::Text;

/// How an answer is written.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Format {
    /// For a person.
    Text(Colour),
    /// One JSON object on a line for each record that is part of the answer.
    JsonLines,
}

impl Format {
    /// Writes some warnings or errors.
    pub fn diagnostics<'d>(self, diagnostics: impl IntoIterator<Item = &'d Diagnostic>) -> String {
        let diagnostics = diagnostics.into_iter();
        match self {
            Format::Text(colour) => diagnostics.map(|one| render(one, colour)).collect::<Vec<_>>().join("\n"),
            Format::JsonLines => json::lines(diagnostics),
        }
    }

    fn remarks(self, remarks: Vec<&Remark>) -> String {
        match self {
            Format::Text(_) => self.diagnostics(remarks.into_iter().map(|remark| &remark.diagnostic)),
            Format::JsonLines => json::lines(remarks.into_iter().map(json::remark)),
        }
    }
}

/// The two sorts of remark.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum RemarkSort {
    /// Something was done.
    Applied,
    /// Something was not done.
    Missed,
}

impl RemarkSort {
    fn of(remark: &Remark) -> Self {
        if remark.kind.is_missed() { RemarkSort::Missed } else { RemarkSort::Applied }
    }
}

/// Something to ask of the records. Each is answered for the functions that were [watched](crate::Watch::only_in).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Question {
    /// The remarks of these sorts.
    Remarks(Vec<RemarkSort>),
    /// Why calls and launches are still there: those of one function or kernel, named without the `@`, or all.
    WhyNot(Option<String>),
    /// Why the copies between host and device are still there.
    WhyCopies,
    /// Why checks are still there.
    WhyChecks,
    /// What became of the value with this label, `%` included, and of the operands that led to that.
    Value(String),
    /// What became of each value.
    Rewrites,
    /// The functions' text as it went through the passes.
    Stages(StageChoice),
    /// The time that each pass took.
    PassTimes,
    /// How often each rule fired.
    RuleCounts,
}

impl Question {
    /// What has to be watched for there to be an answer.
    pub fn topics(&self) -> &'static [Topic] {
        match self {
            Question::Remarks(_) => &[Topic::Remarks],
            Question::WhyNot(_) => &[Topic::WhyNot],
            Question::WhyCopies => &[Topic::Remarks],
            Question::WhyChecks => &[Topic::Checks],
            Question::Value(_) | Question::Rewrites => &[Topic::Rewrites, Topic::Stages, Topic::Remarks],
            Question::Stages(_) => &[Topic::Stages],
            Question::PassTimes => &[Topic::Times],
            Question::RuleCounts => &[Topic::RuleCounts],
        }
    }

    /// The answer. It is an error to ask about a value that no function has.
    pub fn answer(&self, records: &[Record], format: Format) -> Result<String, Diagnostic> {
        Ok(match self {
            Question::Remarks(sorts) => {
                let is_wanted =
                    |remark: &&Remark| sorts.contains(&RemarkSort::of(remark)) && remark.kind != RemarkKind::Check;
                format.remarks(remarks(records).filter(is_wanted).collect())
            }
            Question::WhyNot(callee) => why_not(records, callee.as_deref(), format),
            Question::WhyCopies => what_is_left(records, "copy", format, |remark| {
                remark.kind == RemarkKind::Refused && remark.callee.is_empty()
            }),
            Question::WhyChecks => what_is_left(records, "check", format, |remark| remark.kind == RemarkKind::Check),
            Question::Value(label) => value::answer(records, label, format)?,
            Question::Rewrites => rewrites::answer(records, format),
            Question::Stages(choice) => stages::answer(records, choice, format),
            Question::PassTimes => tables::pass_times(records, format),
            Question::RuleCounts => tables::rule_counts(records, format),
        })
    }
}

fn remarks(records: &[Record]) -> impl Iterator<Item = &Remark> {
    records.iter().filter_map(Record::as_remark)
}

fn what_is_left(records: &[Record], noun: &str, format: Format, is_asked: impl Fn(&&Remark) -> bool) -> String {
    match Vec::from_iter(remarks(records).filter(is_asked)) {
        left if left.is_empty() && format != Format::JsonLines => {
            format!("no {noun} is left that a pass has had to keep\n")
        }
        left => format.remarks(left),
    }
}

/// If none of a callee's calls is left, the answer is what became of them.
fn why_not(records: &[Record], callee: Option<&str>, format: Format) -> String {
    let callee = callee.map(style::item);
    let is_asked = |remark: &&Remark| {
        let is_named =
            |name| remark.callee.strip_suffix(name).is_some_and(|table| table.is_empty() || table.ends_with(") "));
        remark.kind != RemarkKind::Check && callee.as_deref().is_none_or(is_named)
    };
    let (left, gone): (Vec<_>, Vec<_>) = remarks(records).filter(is_asked).partition(|one| one.remains);
    let (Format::Text(colour), true) = (format, left.is_empty()) else { return format.remarks(left) };
    let mut text = Text::new(colour);
    text.line(callee.as_ref().map_or("no call is left".into(), |callee| format!("no call of {callee} is left")));
    match callee {
        Some(_) if !gone.is_empty() => text.finish() + "\n" + &format.remarks(gone),
        _ => text.finish(),
    }
}
