//! The records, gathered by function and by run of a pass.

use irc_ir::OrderedMap;
use irc_opt::records::{Dump, Record, Rewrite, Stage};

/// One run of a pass on one function.
#[derive(Clone)]
pub struct Run<'r> {
    /// Its position among the records.
    pub order: usize,
    pub stage: &'r Stage,
    pub rewrites: Vec<&'r Rewrite>,
}

/// The runs on each function, with the functions in the order of the source.
pub fn histories(records: &[Record]) -> OrderedMap<&str, Vec<Run<'_>>> {
    let (mut all, mut rewrites) = (OrderedMap::<_, Vec<_>>::default(), Vec::new());
    for (order, record) in records.iter().enumerate() {
        match record {
            Record::Rewrite(rewrite) => rewrites.push(rewrite),
            Record::Stage(stage) => all.entry(&*stage.function).or_default().push(Run {
                order,
                stage,
                rewrites: std::mem::take(&mut rewrites),
            }),
            _ => {}
        }
    }
    all.sort_by_cached_key(|_, runs: &Vec<Run>| {
        let place = runs.first().and_then(|run| run.stage.after.lines.first()?.place.as_ref());
        place.map(|place| (place.file.clone(), place.line, place.column))
    });
    all
}

/// The history of each function that did not just give way to copies of itself, continued back through those that it is a copy of.
pub fn lineages(records: &[Record]) -> Vec<Vec<Run<'_>>> {
    let all = histories(records);
    let parent = |runs: &[Run]| match &runs.first()?.stage.origins[..] {
        [only] => all.get_full(&**only).map(|(position, ..)| (position, runs[0].order)),
        _ => None,
    };
    let mut is_superseded = vec![false; all.len()];
    for (position, birth) in all.values().filter_map(|runs| parent(runs)) {
        is_superseded[position] |= all[position].iter().all(|run| run.order < birth);
    }
    let lineage = |own: usize| {
        let links = std::iter::successors(Some((own, usize::MAX)), |&(position, _)| parent(&all[position]));
        let parts = Vec::from_iter(links.take(all.len())).into_iter().rev();
        parts.flat_map(|(position, until)| all[position].iter().filter(move |run| run.order < until)).cloned().collect()
    };
    (0..all.len()).filter(|&own| !is_superseded[own]).map(lineage).collect()
}

/// Whether a record tells of a change, and not only of rivals that lost.
pub fn is_change(rewrite: &Rewrite) -> bool {
    rewrite.after.as_ref() != Some(&rewrite.before) || rewrite.moved.is_some()
}

/// The labels of the values on a line, each with whether the line defines it.
pub fn labels(line: &str) -> impl Iterator<Item = (&str, bool)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    line.char_indices().filter_map(move |(at, letter)| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        let name = (letter == '%' && !is_quoted).then(|| &line[at + 1..])?;
        let length =
            name.find(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter)).unwrap_or(name.len());
        Some((&line[at..=at + length], name[length..].starts_with(':')))
    })
}

/// The position and the text of the line that defines each value.
pub fn definitions(dump: &Dump) -> OrderedMap<&str, (usize, &str)> {
    let defined = |(at, line)| labels(line).filter(|label| label.1).map(move |(label, _)| (label, (at, line)));
    dump.text.lines().enumerate().flat_map(defined).collect()
}

/// The label in the line that starts a block.
pub fn block_label(line: &str) -> &str {
    line.split([':', '(']).next().unwrap_or(line)
}
