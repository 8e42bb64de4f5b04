//! Functions before and after passes, whole or as differences.

use super::history::{block_at, histories};
use super::style::{Style, Text, item};
use super::{Format, json};
use crate::records::{Dump, Stage};
use crate::{Pass, Record};
use irc_ir::OrderedSet;
use similar::{Algorithm, ChangeTag, TextDiff};

/// Which runs of passes to show. A pass runs many times, so only the runs that change a function are shown; where a
/// pass that is asked for by `before` or `after` never does, its first run is.
#[derive(Clone, Debug, Default)]
pub struct StageChoice {
    /// Show the function as these passes find it, as a module that parses.
    pub before: Vec<Pass>,
    /// The same, as they leave it.
    pub after: Vec<Pass>,
    /// Show what these passes change, as a diff.
    pub changed: Vec<Pass>,
}

pub fn answer(records: &[Record], choice: &StageChoice, format: Format) -> String {
    let all = histories(records);
    let stages = || all.values().flatten().map(|run| run.stage);
    let mut shown: OrderedSet<_> =
        stages().filter(|stage| stage.has_changed()).map(|stage| (&stage.function, stage.pass)).collect();
    let is_whole = |pass| choice.before.contains(&pass) || choice.after.contains(&pass);
    let is_everything = choice.before.len().max(choice.after.len()) >= Pass::ALL.len();
    let chosen: Vec<&Stage> = stages()
        .filter(|stage| match stage.has_changed() {
            true => is_whole(stage.pass) || choice.changed.contains(&stage.pass),
            false => is_whole(stage.pass) && !is_everything && shown.insert((&stage.function, stage.pass)),
        })
        .collect();
    let Format::Text(colour) = format else { return json::lines(chosen.into_iter().map(json::stage)) };
    let mut text = Text::new(colour);
    for stage in chosen {
        if let Some(before) = stage.before.as_ref().filter(|_| choice.before.contains(&stage.pass)) {
            dump(&mut text, stage, "before", before);
        }
        if choice.changed.contains(&stage.pass) && stage.has_changed() {
            heading(&mut text, stage, "changed by");
            diff(&mut text, stage.before.as_deref(), &stage.after);
        }
        if choice.after.contains(&stage.pass) {
            dump(&mut text, stage, "after", &stage.after);
        }
    }
    let text = text.finish();
    if !text.is_empty() {
        return text;
    }
    if choice.changed.is_empty() { "// no such pass ran\n" } else { "// nothing changed\n" }.into()
}

fn heading(text: &mut Text, stage: &Stage, relation: &str) {
    let idle = if stage.has_changed() { "" } else { ", which changes nothing" };
    let heading = format!("// {} {relation} {}{idle}", item(&stage.function), stage.pass);
    text.paragraph().put(Style::Heading, heading).end_line();
}

fn dump(text: &mut Text, stage: &Stage, relation: &str, dump: &Dump) {
    heading(text, stage, relation);
    dump.to_string().lines().for_each(|line| text.line(line));
}

/// The lines that differ, with a few around them. A gap names the block that it ends in.
pub fn diff(text: &mut Text, before: Option<&Dump>, after: &Dump) {
    const CONTEXT: usize = 3;
    let old = before.map_or("", |dump| &dump.text);
    let diff = TextDiff::configure().algorithm(Algorithm::Patience).diff_lines(old, &after.text);
    for group in diff.grouped_ops(CONTEXT) {
        let start = group.first().map_or(0, |first| first.new_range().start);
        if start > 0 {
            text.put(Style::Name, format!("@@ in {}", block_at(after, start).unwrap_or_default())).end_line();
        }
        for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let style = match change.tag() {
                ChangeTag::Equal => Style::Plain,
                ChangeTag::Delete => Style::Removed,
                ChangeTag::Insert => Style::Added,
            };
            text.put(style, format!("{}{}", change.tag(), change.value().trim_end())).end_line();
        }
    }
}
