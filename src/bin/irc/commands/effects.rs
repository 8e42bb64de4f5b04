//! `irc effects`.

use crate::explaining::Explaining;
use crate::flags::{Input, Optimizing, Output};
use crate::report::{Failure, Outcome};
use irc::ir::{Keyword, Side};
use irc::{Colour, Diagnostic, Effect, EffectReport, EffectStatus, InstanceEffects, Link, Place, TableChanges};
use serde::Serialize;
use std::fmt::Write;

/// Show each instance's effects, and why it lacks the others
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc effects program.ir
  irc effects --compare-table gpu program.ir")]
pub struct Effects {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Show what this table changes, against --table; or with no name, what --table changes
    #[arg(long, value_name = "NAME", num_args = 0..=1)]
    compare_table: Option<Option<String>>,
    #[command(flatten)]
    opt: Optimizing,
}

impl Effects {
    pub fn run(self) -> Outcome {
        Explaining::reporting(self.json, self.answer())
    }

    fn answer(self) -> Outcome {
        let Effects { mut input, output, json: as_json, compare_table, opt } = self;
        let Some(mut table) = compare_table else {
            let instances = irc::effects(&input.module(opt.jobs)?, &opt.options(&input)?)?;
            return output.write(if as_json {
                json(&Vec::from_iter(instances.iter().map(row)))
            } else {
                text(&instances)
            });
        };
        // If `--compare-table` is given no name, clap takes the file that follows it for its value.
        input.files.extend(table.take_if(|name| name == "-" || name.ends_with(".ir")).map(Into::into));
        let usage = || Failure::Usage("--compare-table needs a table's name, or --table".into());
        let table = table.or_else(|| input.table.take()).ok_or_else(usage)?;
        input.table.take_if(|own| *own == table);
        let changes = irc::compare_tables(&input.module(opt.jobs)?, &opt.options(&input)?, &table)?;
        output.write(if as_json { json(&changes) } else { changes_text(&changes) })
    }
}

fn at(place: &Option<Place>) -> String {
    place.as_ref().map_or(String::new(), |place| format!(" ({place})"))
}

fn text(instances: &[InstanceEffects]) -> String {
    let mut out = String::new();
    for instance in instances {
        let table =
            instance.overlay.as_ref().map_or(String::new(), |table| format!("overlay(@{}) ", table.escape_debug()));
        let (name, gap) = (instance.function.escape_debug(), if out.is_empty() { "" } else { "\n" });
        _ = writeln!(out, "{gap}{table}@{name}{}, {}{}", instance.signature, instance.side, at(&instance.place));
        for report in &instance.effects {
            _ = writeln!(out, "  {:<22} {}", report.effect.word(), report.status);
            if let Some(link) = &report.weakened_by {
                _ = writeln!(
                    out,
                    "    the promise does not hold under this table: {}{}",
                    link.message,
                    at(&link.place)
                );
            }
            report.chain.iter().for_each(|link| _ = writeln!(out, "    {}{}", link.message, at(&link.place)));
        }
        out.push_str(if instance.convergent { "  convergent\n" } else { "" });
    }
    out
}

/// One element of the list that `--json` writes.
#[derive(Serialize)]
struct Row<'e> {
    function: &'e str,
    side: Side,
    signature: &'e str,
    overlay: &'e Option<String>,
    place: &'e Option<Place>,
    effects: Vec<&'static str>,
    proved: Vec<&'static str>,
    promised: Vec<&'static str>,
    missing: Vec<MissingEffect<'e>>,
}

#[derive(Serialize)]
struct MissingEffect<'e> {
    effect: Effect,
    chain: &'e [Link],
    weakened_by: &'e Option<Link>,
}

fn row(instance: &InstanceEffects) -> Row<'_> {
    let with =
        |wanted: &'static [EffectStatus]| instance.effects.iter().filter(|report| wanted.contains(&report.status));
    let words = |wanted| with(wanted).map(|report| report.effect.word()).collect::<Vec<_>>();
    let missing = with(&[EffectStatus::Missing]).map(|EffectReport { effect, chain, weakened_by, .. }| MissingEffect {
        effect: *effect,
        chain,
        weakened_by,
    });
    let mut effects = words(&[EffectStatus::Proved, EffectStatus::Promised]);
    effects.extend(instance.convergent.then_some("convergent"));
    let InstanceEffects { function, side, signature, overlay, place, .. } = instance;
    let (proved, promised) = (words(&[EffectStatus::Proved]), words(&[EffectStatus::Promised]));
    Row { function, side: *side, signature, overlay, place, effects, proved, promised, missing: missing.collect() }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string") + "\n"
}

fn sections(changes: &TableChanges) -> [(&str, &[Diagnostic]); 3] {
    [("calls", &changes.calls), ("effects", &changes.effects), ("folds", &changes.folds)]
}

fn changes_text(changes: &TableChanges) -> String {
    let section = |(name, remarks): (&str, &[Diagnostic])| {
        let rendered = remarks.iter().map(|remark| format!("\n{}", irc::render(remark, Colour::Off)));
        format!("Changed {name}: {}\n{}", remarks.len(), rendered.collect::<String>())
    };
    sections(changes).map(section).join("\n")
}
