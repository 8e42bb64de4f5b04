//! `irc effects`.

use crate::flags::{Input, Optimizing, Output};
use crate::report::{Failure, Outcome};
use irc::ir::Place;
use irc::{Colour, Diagnostic, EffectStatus, InstanceEffects, Link, TableChanges};
use irc_ir::Keyword;
use serde_json::{Value, json};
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
        let Effects { mut input, output, json: as_json, compare_table, opt } = self;
        let Some(mut table) = compare_table else {
            let instances = irc::effects(&input.module()?, &opt.options(&input)?)?;
            return output.write(if as_json { json(&instances) } else { text(&instances) });
        };
        // With no name of its own, the flag takes the file that follows it for one.
        input.files.extend(table.take_if(|name| name == "-" || name.ends_with(".ir")).map(Into::into));
        let usage = || Failure::Usage("--compare-table needs a table's name, or --table".into());
        let table = table.or_else(|| input.table.take()).ok_or_else(usage)?;
        input.table.take_if(|own| *own == table);
        let changes = irc::compare_tables(&input.module()?, &opt.options(&input)?, &table)?;
        output.write(if as_json { changes_json(&changes) } else { changes_text(&changes) })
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

fn place_json(place: &Option<Place>) -> Value {
    place
        .as_ref()
        .map_or(Value::Null, |place| json!({ "file": &*place.file, "line": place.line, "column": place.column }))
}

fn link_json(link: &Link) -> Value {
    json!({ "function": link.function, "overlay": link.overlay, "message": link.message, "place": place_json(&link.place) })
}

fn json(instances: &[InstanceEffects]) -> String {
    let row = |instance: &InstanceEffects| {
        let with = |wanted: &'static [EffectStatus]| {
            instance.effects.iter().filter(move |report| wanted.contains(&report.status))
        };
        let words = |wanted| with(wanted).map(|report| report.effect.word()).collect::<Vec<_>>();
        let missing = with(&[EffectStatus::Missing]).map(|report| {
            let chain: Vec<Value> = report.chain.iter().map(link_json).collect();
            json!({ "effect": report.effect.word(), "chain": chain, "weakened_by": report.weakened_by.as_ref().map(link_json) })
        });
        let convergent = instance.convergent.then_some("convergent");
        json!({
            "function": instance.function,
            "side": instance.side.word(),
            "signature": instance.signature,
            "overlay": instance.overlay,
            "place": place_json(&instance.place),
            "effects": words(&[EffectStatus::Proved, EffectStatus::Promised]).into_iter().chain(convergent).collect::<Vec<_>>(),
            "proved": words(&[EffectStatus::Proved]),
            "promised": words(&[EffectStatus::Promised]),
            "missing": missing.collect::<Vec<_>>(),
        })
    };
    format!("{:#}\n", instances.iter().map(row).collect::<Value>())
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

fn changes_json(changes: &TableChanges) -> String {
    let remark = |remark: &Diagnostic| {
        let notes =
            remark.notes.iter().map(|note| json!({ "message": note.message, "place": place_json(&note.place) }));
        json!({ "message": remark.message, "place": place_json(&remark.place), "notes": notes.collect::<Vec<_>>() })
    };
    let section = |(name, remarks): (&str, &[Diagnostic])| (name.to_string(), remarks.iter().map(remark).collect());
    format!("{:#}\n", Value::Object(sections(changes).into_iter().map(section).collect()))
}
