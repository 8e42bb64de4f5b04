//! What passes made of values, step by step.

use super::history::{Run, histories, is_change};
use super::style::{Cell, Style, Text, item};
use super::{Format, json, remarks};
use crate::{Pass, Record, Remark, RemarkKind};
use irc_ir::OrderedSet;
use irc_opt::records::{Form, Justification, Rewrite, Stage};

pub fn answer(records: &[Record], format: Format) -> String {
    let (mut all, remarks) = (histories(records), remarks(records).collect::<Vec<_>>());
    all.values_mut().for_each(|runs| drop_repeats(runs));
    let Format::Text(colour) = format else {
        return json::lines(all.values().flatten().flat_map(|run| &run.rewrites).copied().map(json::rewrite));
    };
    let mut text = Text::new(colour);
    for (function, runs) in &all {
        let mut runs = runs.iter().filter(|run| run.stage.has_changed() || !run.rewrites.is_empty()).peekable();
        let idle = if runs.peek().is_none() { ": no pass changed it" } else { "" };
        text.paragraph().put(Style::Heading, item(function)).line(idle);
        for run in runs {
            heading(&mut text, run.stage.pass);
            write_origins(&mut text, run.stage);
            let (dropped, others): (Vec<&Rewrite>, Vec<_>) = run.rewrites.iter().partition(|one| one.after.is_none());
            others.iter().for_each(|rewrite| write(&mut text, rewrite, &remarks));
            let dropped: Vec<&str> = dropped.iter().map(|rewrite| &*rewrite.value).collect();
            dropped.chunks(12).for_each(|some| text.line(format!("    drops {}", some.join(", "))));
            if run.rewrites.is_empty() && run.stage.origins.is_empty() {
                let what = if run.stage.before.is_some() { "changes it, but replaces no value" } else { "makes it" };
                text.put(Style::Faint, format!("    {what}")).end_line();
            }
        }
    }
    if all.is_empty() { "no pass ran\n".into() } else { text.finish() }
}

/// Drops repeated records of the forms that a value was preferred to. They are shown once, and not at all after the
/// value has changed.
pub fn drop_repeats(runs: &mut [Run]) {
    let mut told = OrderedSet::default();
    for run in runs {
        run.rewrites.retain(|rewrite| {
            let form = rewrite.after.as_ref().map(|form| form.text.clone());
            told.insert((rewrite.value.clone(), form, rewrite.pass)) || is_change(rewrite)
        });
    }
}

pub fn heading(text: &mut Text, pass: Pass) {
    text.put(Style::Plain, "  pass ").put(Style::Heading, pass.name()).end_line();
}

pub fn write_origins(text: &mut Text, Stage { function, origins, .. }: &Stage) {
    if !origins.is_empty() {
        let origins = Vec::from_iter(origins.iter().map(|name| item(name))).join(" and ");
        text.line(format!("    makes {} from {origins}", item(function)));
    }
}

pub fn ground_name(ground: &Justification) -> &str {
    match ground {
        Justification::Rule(name) => name,
        Justification::Folded => "folded",
        Justification::KnownBits => "known bits",
        Justification::KnownResult => "known result",
        Justification::Evaluated => "evaluated",
        Justification::Repeated => "computed before",
        _ => "other",
    }
}

/// Writes what one pass did to one value, with the remarks that say more about it if it is a call.
pub fn write(text: &mut Text, rewrite: &Rewrite, remarks: &[&Remark]) {
    const MOST_RIVALS: usize = 5;
    let Rewrite { before, after, steps, rivals, .. } = rewrite;
    text.put(Style::Plain, "    ").put(Style::Name, &rewrite.value).place(rewrite.place.as_ref());
    let Some(after) = after else { return text.line(format!(": {} is dropped", before.text)) };
    if steps.is_empty() && rivals.is_empty() {
        let change = (before != after).then(|| format!("{} => {}", before.text, after.text));
        let motion = rewrite.moved.iter().map(|(from, to)| format!("moves from {from} to {to}"));
        return text.line(format!(": {}", Vec::from_iter(change.into_iter().chain(motion)).join(", and ")));
    }
    text.end_line();
    let row = |label: Cell, what: Cell, cost: Option<String>| {
        [label, what].into_iter().chain(cost.map(|cost| (Style::Faint, cost))).collect::<Vec<_>>()
    };
    let state = |word: &str, style, form: &Form, no_cost: Option<&str>| {
        let cost = form.cost.map(|cost| format!("cost {cost}")).or(no_cost.map(String::from));
        row((Style::Faint, word.into()), (style, form.text.clone()), cost)
    };
    let mut rows = Vec::new();
    let is_one_step = matches!(&steps[..], [only] if (&only.from.text, &only.to.text) == (&before.text, &after.text));
    let is_told_by_step = is_one_step && rivals.is_empty();
    if is_change(rewrite) {
        rows.extend((!is_told_by_step).then(|| state("was", Style::Removed, before, None)));
        rows.extend(steps.iter().map(|step| {
            let costs = step.from.cost.zip(step.to.cost).map(|(from, to)| format!("cost {from} => {to}"));
            let what = format!("{} => {}", step.from.text, step.to.text);
            row((Style::Heading, ground_name(&step.ground).into()), (Style::Plain, what), costs)
        }));
    }
    let outcome = if is_change(rewrite) { "now" } else { "stays" };
    rows.extend((!is_told_by_step).then(|| state(outcome, Style::Added, after, None)));
    let mut rivals: Vec<&Form> = rivals.iter().collect();
    rivals.sort_by_key(|form| form.cost.unwrap_or(u32::MAX));
    let lost = rivals.iter().take(MOST_RIVALS);
    let relation = |form: &Form| if form.cost.is_some() { "beats" } else { "equals" };
    rows.extend(lost.map(|form| state(relation(form), Style::Plain, form, Some("not weighed"))));
    if rivals.len() > MOST_RIVALS {
        rows.push(vec![(Style::Faint, format!("and {} more", rivals.len() - MOST_RIVALS))]);
    }
    text.table(6, &rows);
    reasons(rewrite, remarks).for_each(|note| text.line(format!("      = {note}")));
}

/// Why a call could be evaluated, or could take the result of another.
fn reasons<'r>(rewrite: &Rewrite, remarks: &[&'r Remark]) -> impl Iterator<Item = &'r irc_ir::Note> {
    let kind = rewrite.steps.iter().find_map(|step| match step.ground {
        Justification::Evaluated => Some((RemarkKind::Evaluated, &step.to.text)),
        Justification::Repeated if step.from.text.starts_with("(call ") => Some((RemarkKind::Reused, &step.to.text)),
        _ => None,
    });
    let remark = kind.and_then(|(kind, result)| {
        let here = || {
            let of_kind = remarks.iter().filter(|remark| remark.kind == kind && remark.function == rewrite.function);
            of_kind.filter(|remark| remark.diagnostic.place == rewrite.place)
        };
        // Each copy of an inlined call has the same place.
        here().find(|remark| remark.diagnostic.message.ends_with(&format!(" {result}"))).or(here().next()).copied()
    });
    remark.into_iter().flat_map(|remark| &remark.diagnostic.notes)
}
