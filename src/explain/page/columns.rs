//! The columns of one function, from its source to the optimizer's result.

use super::super::history::Run;
use crate::Source;
use irc_ir::{OrderedMap, Place};
use irc_opt::records::{Dump, Rewrite};
use std::collections::BTreeMap;

pub struct Column<'r> {
    pub title: String,
    pub summary: &'static str,
    pub contents: Contents<'r>,
    pub rewrites: Vec<&'r Rewrite>,
}

pub enum Contents<'r> {
    /// Its labels are those of the other columns of this kind.
    Optimized(&'r Dump),
    Legalized(Dump),
    /// Lines of any other language, each with its place in the source.
    Text(Vec<(String, Option<Place>)>),
}

impl<'r> Column<'r> {
    pub fn new(title: impl Into<String>, summary: &'static str, contents: Contents<'r>) -> Self {
        Self { title: title.into(), summary, contents, rewrites: Vec::new() }
    }
}

/// The function as it was first seen, and after each pass that changed it.
pub fn of_passes<'r>(runs: &[Run<'r>]) -> Vec<Column<'r>> {
    let (mut columns, mut counts) = (Vec::new(), OrderedMap::<_, usize>::default());
    let mut latest = runs.first().and_then(|run| run.stage.before.as_deref());
    if let Some(dump) = latest {
        let (title, summary) = match runs[0].stage.origins.is_empty() {
            true => ("as written", "As the first pass finds it, with its calls resolved."),
            false => ("as copied", "The function that it is a copy of, at that time."),
        };
        columns.push(Column::new(title, summary, Contents::Optimized(dump)));
    }
    for Run { stage, rewrites, .. } in runs {
        if stage.has_changed() {
            let title = match *counts.entry(stage.pass).and_modify(|count| *count += 1).or_insert(1) {
                1 => stage.pass.to_string(),
                count => format!("{} {count}", stage.pass),
            };
            columns.push(Column::new(title, stage.pass.summary(), Contents::Optimized(&stage.after)));
            latest = Some(&stage.after);
        }
        columns.last_mut().into_iter().for_each(|column| column.rewrites.extend(rewrites));
    }
    // Effects are inferred between passes, so the last dump may know more than the last change did.
    let count = columns.len();
    if let (Some(column), Some(latest), Some(run)) = (columns.last_mut(), latest, runs.last()) {
        let (body, last) = (|dump: &'r Dump| dump.text.split_once('\n').map(|(_, body)| body), &*run.stage.after);
        match body(latest) == body(last) {
            true if count > 1 => column.contents = Contents::Optimized(last),
            _ if latest.text == last.text => {}
            _ => {
                let summary = "With the names and effects that it has in the result.";
                columns.push(Column::new("in the end", summary, Contents::Optimized(last)));
            }
        }
    }
    columns
}

/// The lines of the source that any of the columns comes from, with the short gaps between them, as far as their text is known.
pub fn of_source<'r>(columns: &[Column], sources: &[(&Source, Vec<&str>)]) -> Option<Column<'r>> {
    const LONGEST_GAP: u32 = 4;
    let dumps = columns
        .iter()
        .filter_map(|column| if let Contents::Optimized(dump) = column.contents { Some(dump) } else { None });
    let places = dumps.flat_map(|dump| &dump.lines).filter_map(|line| line.place.as_ref());
    let places: BTreeMap<_, _> = places.map(|place| ((&place.file, place.line), place)).collect();
    let (mut lines, mut previous) = (Vec::new(), None);
    for ((file, line), place) in places {
        let whole = sources.iter().find(|(source, _)| source.name == *file).map(|(_, lines)| lines);
        let text_of = |line: u32| whole?.get((line as usize).checked_sub(1)?).copied();
        let Some(text) = text_of(line).or(place.excerpt().map(|excerpt| excerpt.0)) else { continue };
        let row = |text: &str, line| (text.to_owned(), Some(Place::new(file.clone(), line, 1)));
        match previous.replace((file, line)) {
            Some((same, last))
                if same == file && (line - last == 1 || (line - last <= LONGEST_GAP && whole.is_some())) =>
            {
                lines.extend((last + 1..line).filter_map(|line| Some(row(text_of(line)?, line))));
            }
            Some(_) => lines.push(("…".into(), None)),
            None => {}
        }
        lines.push(row(text, line));
    }
    (!lines.is_empty())
        .then(|| Column::new("source", "The lines that this function comes from.", Contents::Text(lines)))
}
