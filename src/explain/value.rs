//! The life of one value: what it became, what that became, and the changes to its operands that led there.

use super::history::{Run, definitions, histories, is_change, labels, lineages};
use super::style::{Style, Text, item};
use super::{Format, json, remarks, rewrites};
use crate::{Diagnostic, Record, Remark};
use irc_ir::{Code, OrderedMap, OrderedSet};
use irc_opt::records::{Dump, Rewrite};

struct Life<'r> {
    /// The first dump that has the value.
    first: &'r Dump,
    /// The runs from then on, each with just the rewrites that matter, and the label that the value had as it began.
    runs: Vec<(Run<'r>, Option<&'r str>)>,
    fate: Fate<'r>,
    /// Whether changes to operands further back are left out.
    is_cut: bool,
}

enum Fate<'r> {
    /// It is still there, or the value of this label stands for it.
    Lives(&'r str),
    Constant(&'r str),
    Dropped,
}

pub fn answer(records: &[Record], label: &str, format: Format) -> Result<String, Diagnostic> {
    let lives: Vec<_> = lineages(records).into_iter().filter_map(|runs| Life::trace(runs, label)).collect();
    if lives.is_empty() {
        return Err(unknown(records, label));
    }
    let Format::Text(colour) = format else {
        let runs = lives.iter().flat_map(|life| &life.runs);
        return Ok(json::lines(runs.flat_map(|(run, _)| &run.rewrites).copied().map(json::rewrite)));
    };
    let (mut text, remarks) = (Text::new(colour), remarks(records).collect::<Vec<_>>());
    lives.iter().for_each(|life| life.write(&mut text, label, &remarks));
    Ok(text.finish())
}

fn unknown(records: &[Record], label: &str) -> Diagnostic {
    let all = histories(records);
    let firsts = all.values().flat_map(|runs| runs.first()?.stage.before.as_deref());
    let error = Code::UnknownName.error(None, format!("no function that was optimized has a value {label}"));
    error.suggest(label, firsts.flat_map(|dump| definitions(dump).into_keys()))
}

impl<'r> Life<'r> {
    fn trace(mut runs: Vec<Run<'r>>, label: &str) -> Option<Self> {
        rewrites::drop_repeats(&mut runs);
        let find = |dump: &'r Dump| {
            let own = dump.text.contains(label).then(|| definitions(dump))?.get_key_value(label).map(|entry| *entry.0);
            Some((dump, own?))
        };
        let start = |(at, run): (usize, &Run<'r>)| match run.stage.before.as_deref().and_then(find) {
            Some(found) => Some((at, found, true)),
            None => Some((at, find(&run.stage.after)?, false)),
        };
        let (at, (first, label), mut is_born) = runs.iter().enumerate().find_map(start)?;
        let (mut fate, mut life) = (Fate::Lives(label), Vec::new());
        for run in runs.drain(at..) {
            let Fate::Lives(label) = fate else { break };
            let own = std::mem::replace(&mut is_born, true).then_some(label);
            if let Some(rewrite) = run.rewrites.iter().rfind(|rewrite| Some(&*rewrite.value) == own) {
                fate = Fate::after(rewrite, &run.stage.after);
            }
            life.push((run, own));
        }
        let is_cut = keep_causes(&mut life);
        Some(Self { first, runs: life, fate, is_cut })
    }

    fn write(&self, text: &mut Text, label: &str, remarks: &[&Remark]) {
        let Some((last, _)) = self.runs.last() else { return };
        let (at, line) = definitions(self.first)[label];
        text.paragraph().put(Style::Heading, format!("{label} in {}", item(&last.stage.function)));
        text.place(self.first.lines[at].place.as_ref()).end_line();
        text.line(format!("  at first: {}", line.trim().trim_end_matches(" {")));
        if self.is_cut {
            text.put(Style::Faint, "  of the changes to its operands, only the nearest are shown").end_line();
        }
        let mut is_changed = false;
        for (run, own) in &self.runs {
            let news = own.is_none().then(|| format!("makes {label}"));
            if news.is_some() || !run.rewrites.is_empty() {
                rewrites::heading(text, run.stage.pass);
                is_changed = true;
                rewrites::write_origins(text, run.stage);
            }
            run.rewrites.iter().for_each(|rewrite| rewrites::write(text, rewrite, remarks));
            news.into_iter().for_each(|news| text.line(format!("    {news}")));
        }
        let end = match self.fate {
            Fate::Lives(own) => definitions(&last.stage.after).get(own).map(|&(at, last)| match at {
                _ if !is_changed && last == line => "the same".into(),
                0 => format!("the parameter {own}"),
                _ => last.trim().into(),
            }),
            Fate::Constant(constant) => Some(constant.into()),
            Fate::Dropped => None,
        };
        let end = end.unwrap_or("gone".into());
        text.put(Style::Plain, "  in the end: ").put(Style::Heading, end).end_line();
    }
}

impl<'r> Fate<'r> {
    fn after(rewrite: &'r Rewrite, dump: &Dump) -> Self {
        match &rewrite.after {
            None => Fate::Dropped,
            Some(form) if form.text.starts_with('%') => Fate::Lives(&form.text),
            Some(_) if definitions(dump).contains_key(&*rewrite.value) && !is_constant(rewrite) => {
                Fate::Lives(&rewrite.value)
            }
            Some(form) if is_constant(rewrite) => Fate::Constant(&form.text),
            Some(_) => Fate::Dropped,
        }
    }
}

fn is_constant(rewrite: &Rewrite) -> bool {
    let is_literal = |text: &str| !text.starts_with('(') || (text.starts_with("(make ") && labels(text).count() == 0);
    rewrite.after.as_ref().is_some_and(|form| is_literal(&form.text))
}

/// Going back in time, keeps the rewrites of the value, and of each operand that changed under a value that is kept.
/// Returns whether there were too many of those.
fn keep_causes<'r>(life: &mut [(Run<'r>, Option<&'r str>)]) -> bool {
    const MOST_FOLLOWED: usize = 16;
    let (mut wanted, mut is_cut) = (OrderedSet::default(), false);
    for (run, own) in life.iter_mut().rev().filter(|(run, _)| !run.rewrites.is_empty()) {
        let lines = run.stage.before.as_deref().map(definitions).unwrap_or_default();
        let changed = run.rewrites.iter().filter(|rewrite| is_change(rewrite) && rewrite.after.is_some());
        let changed: OrderedMap<&str, &Rewrite> = changed.map(|rewrite| (&*rewrite.value, *rewrite)).collect();
        // Before a value existed, its label may have been another value's.
        wanted.retain(|label| lines.contains_key(label));
        own.iter().for_each(|&own| _ = wanted.insert_before(0, own));
        let mut next = 0;
        while let Some(&user) = wanted.get_index(next).filter(|_| next < MOST_FOLLOWED) {
            let operands = lines.get(user).into_iter().flat_map(|(_, line)| labels(line));
            let operands = operands.filter(|&(label, is_defined)| !is_defined && changed.contains_key(label));
            wanted.extend(operands.map(|(label, _)| label));
            // A rule matches through operands, so a change to their operands is a cause too.
            if changed.get(user).is_some_and(|rewrite| !rewrite.steps.is_empty()) {
                wanted.extend(lines.get(user).into_iter().flat_map(|(_, line)| labels(line)).map(|(label, _)| label));
            }
            next += 1;
        }
        is_cut |= next < wanted.len();
        let is_cause = |rewrite: &Rewrite| changed.contains_key(&*rewrite.value) && wanted.contains(&*rewrite.value);
        run.rewrites.retain(|rewrite| Some(&*rewrite.value) == *own || (is_change(rewrite) && is_cause(rewrite)));
    }
    is_cut
}
