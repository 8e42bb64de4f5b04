//! Functions before and after passes, whole or as differences.

use super::history::{block_label, histories};
use super::style::{Style, Text, item};
use super::{Format, json};
use crate::{Pass, Record};
use irc_ir::OrderedSet;
use irc_opt::records::{Dump, Stage};
use similar::{Algorithm, ChangeTag, DiffOp, DiffTag};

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
            heading(
                &mut text,
                stage,
                if stage.before.is_some() && stage.origins.is_empty() { "changed by" } else { "made by" },
            );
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
    let [old, new]: [Vec<&str>; 2] =
        [before.map_or("", |dump| &dump.text), &after.text].map(|all| all.lines().collect());
    for group in similar::group_diff_ops(edits(&old, &new), CONTEXT) {
        let start = group.first().map_or(0, |first| first.new_range().start);
        let block = after.blocks[..after.blocks.partition_point(|block| block.lines.start <= start)].last();
        if let Some(block) = block {
            text.put(Style::Name, format!("@@ in {}", block_label(new[block.lines.start]))).end_line();
        }
        for change in group.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            let style = match change.tag() {
                ChangeTag::Equal => Style::Plain,
                ChangeTag::Delete => Style::Removed,
                ChangeTag::Insert => Style::Added,
            };
            text.put(style, format!("{}{}", change.tag(), change.value())).end_line();
        }
    }
}

/// The search takes time for each line that differs, so it is given only the lines that both sides have.
fn edits(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    fn shared<'t>(own: &[&'t str], other: &[&str]) -> (Vec<usize>, Vec<&'t str>) {
        let other: OrderedSet<&str> = other.iter().copied().collect();
        own.iter().copied().enumerate().filter(|(_, line)| other.contains(line)).unzip()
    }
    let ((old_positions, old_shared), (new_positions, new_shared)) = (shared(old, new), shared(new, old));
    let found = similar::capture_diff_slices(Algorithm::Patience, &old_shared, &new_shared);
    let kept = found.iter().filter(|op| op.tag() == DiffTag::Equal).flat_map(|op| op.old_range().zip(op.new_range()));
    let kept = kept.map(|(old, new)| (old_positions[old], new_positions[new], 1)).chain([(old.len(), new.len(), 0)]);
    let (mut edits, mut old_index, mut new_index) = (Vec::new(), 0, 0);
    for (old, new, count) in kept {
        let (old_len, new_len) = (old - old_index, new - new_index);
        edits.extend((old_len + new_len > 0).then_some(DiffOp::Replace { old_index, old_len, new_index, new_len }));
        match edits.last_mut() {
            Some(DiffOp::Equal { len, .. }) => *len += count,
            _ => edits.push(DiffOp::Equal { old_index: old, new_index: new, len: count }),
        }
        (old_index, new_index) = (old + count, new + count);
    }
    edits
}
