//! Formatting that keeps comments.
//!
//! A module holds no comments, so they are carried over from the source to the printed text. Both are split into items,
//! which are paired by name, and the tokens of a pair are aligned by a diff. A comment at the end of a line stays after
//! the token before it, and any other stays before the token after it.

use super::lexer::{Kind, Token, token_at};
use super::parser::ITEM_WORDS;
use crate::{Errors, Source};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::BTreeMap;
use std::ops::Range;

/// A text in canonical form, as [`print`](super::print) writes it, with its comments.
pub fn format(source: &Source) -> Result<String, Errors> {
    let printed = super::print(&super::parse(std::slice::from_ref(source))?);
    if !source.text.contains("//") {
        return Ok(printed);
    }
    let (old, new) = (Tokens::new(&source.text), Tokens::new(&printed));
    Ok(new.with_comments(place_comments(&old, &new)))
}

struct Tokens<'t> {
    text: &'t str,
    /// Without the one for the end of the text.
    tokens: Vec<Token>,
}

/// An item's keyword, its name, whether it is `extern`, and how many like it come before it.
type ItemKey<'t> = (&'t str, &'t str, bool, usize);

/// The comments between two tokens.
#[derive(Default)]
struct Comments<'t> {
    /// Those on the first token's line.
    trailing: Vec<&'t str>,
    /// Those on lines of their own. An empty one stands for a blank line.
    lines: Vec<&'t str>,
}

/// Gives the comments by the position of the printed token that they come before.
fn place_comments<'t>(old: &Tokens<'t>, new: &Tokens) -> BTreeMap<usize, Comments<'t>> {
    let (mut placed, printed_items) = (BTreeMap::<usize, Comments>::new(), FxHashMap::from_iter(new.items()));
    // What stands at the top and is set off by a blank line is about the file, and not about its first item.
    let mut waiting = old.comments_before(0).lines;
    let header = waiting.iter().rposition(|line| line.is_empty()).map_or(0, |blank| blank + 1);
    placed.entry(0).or_default().lines.extend(waiting.drain(..header));
    for (key, from) in old.items() {
        let after: Vec<Comments> = from.clone().map(|at| old.comments_before(at + 1)).collect();
        // The printer leaves out an `extern` that another item provides. Its comments go to the next item.
        let Some(to) = printed_items.get(&key) else {
            waiting.extend(after.into_iter().flat_map(|it| it.trailing.into_iter().chain(it.lines)));
            continue;
        };
        placed.entry(to.start).or_default().lines.append(&mut waiting);
        let has_inner = after.iter().rev().skip(1).any(|it| !it.trailing.is_empty() || !it.lines.is_empty());
        let kept = if has_inner { align(old, from.clone(), new, to.clone()) } else { Vec::new() };
        for (at, comments) in from.clone().zip(after).filter(|(_, it)| !it.trailing.is_empty() || !it.lines.is_empty())
        {
            let next = kept.partition_point(|pair| pair.0 <= at);
            if at + 1 == from.end {
                placed.entry(to.end).or_default().trailing.extend(comments.trailing);
                waiting = comments.lines;
                continue;
            }
            let end_of_previous = next.checked_sub(1).map_or(to.start, |last| kept[last].1) + 1;
            let start_of_next = kept.get(next).map_or(to.end - 1, |pair| pair.1);
            // Tokens that the printer has changed, such as a number that it spells otherwise, stay with their line.
            let is_break = |&at: &usize| new.gap_before(at).contains('\n');
            let line_break = (end_of_previous..=start_of_next).find(is_break);
            let place = placed.entry(line_break.unwrap_or(start_of_next.max(end_of_previous))).or_default();
            place.trailing.extend(comments.trailing);
            place.lines.extend(comments.lines);
        }
    }
    placed.entry(new.tokens.len()).or_default().lines.append(&mut waiting);
    placed
}

/// The positions of the tokens of an item that printing has kept, in the source and in the printed text.
fn align(old: &Tokens, from: Range<usize>, new: &Tokens, to: Range<usize>) -> Vec<(usize, usize)> {
    let before = Vec::from_iter(from.clone().map(|at| old.word(at)));
    let after = Vec::from_iter(to.clone().map(|at| new.word(at)));
    let mut pairs = Vec::new();
    for step in capture_diff_slices(Algorithm::Patience, &before, &after) {
        if let DiffOp::Equal { old_index, new_index, len } = step {
            pairs.extend((from.start + old_index..).zip(to.start + new_index..).take(len));
        }
    }
    pairs
}

impl<'t> Tokens<'t> {
    fn new(text: &'t str) -> Self {
        let all = std::iter::successors(Some(token_at(text, 0)), |token| Some(token_at(text, token.end)));
        Self { text, tokens: all.take_while(|token| token.kind != Kind::End).collect() }
    }

    fn word(&self, at: usize) -> &'t str {
        self.tokens.get(at).map_or("", |token| &self.text[token.start..token.end])
    }

    /// The white space and comments before a token, or before the end.
    fn gap_before(&self, at: usize) -> &'t str {
        let start = at.checked_sub(1).map_or(0, |previous| self.tokens[previous].end);
        &self.text[start..self.tokens.get(at).map_or(self.text.len(), |token| token.start)]
    }

    fn comments_before(&self, at: usize) -> Comments<'t> {
        let (mut found, gap) = (Comments::default(), self.gap_before(at));
        for (number, line) in gap.split_inclusive('\n').enumerate() {
            match line.find("//").map(|start| line[start..].trim_end()) {
                Some(comment) if number == 0 && at > 0 => found.trailing.push(comment),
                Some(comment) => found.lines.push(comment),
                None if line.ends_with('\n') && found.lines.last().is_some_and(|last| !last.is_empty()) => {
                    found.lines.push("")
                }
                None => {}
            }
        }
        found
    }

    /// The tokens of each item. The text is known to parse.
    fn items(&self) -> Vec<(ItemKey<'t>, Range<usize>)> {
        let (mut items, mut counts) = (Vec::<(ItemKey, Range<usize>)>::new(), FxHashMap::<_, usize>::default());
        let (mut start, mut depth) = (None, 0usize);
        for at in 0..self.tokens.len() {
            let (word, previous) = (self.word(at), at.checked_sub(1).map_or("", |at| self.word(at)));
            depth = match word {
                "(" | "[" | "{" | "<" => depth + 1,
                ")" | "]" | "}" | ">" => depth.saturating_sub(1),
                _ => depth,
            };
            if depth > 0 || !ITEM_WORDS.contains(&word) || ["for", "struct", ":", "->"].contains(&previous) {
                continue;
            }
            let first = *start.get_or_insert(at);
            if ["fn", "struct", "table", "global", "const"].contains(&word) {
                let name = self.word(at + 1).trim_start_matches('@').trim_matches('"');
                let is_extern = self.word(first) == "extern";
                let count = counts.entry((word, name, is_extern)).or_default();
                items.last_mut().into_iter().for_each(|last| last.1.end = first);
                items.push(((word, name, is_extern, *count), first..self.tokens.len()));
                (*count, start) = (*count + 1, None);
            }
        }
        items
    }

    /// The printed text with the comments in its gaps. A comment in the middle of a line breaks that line.
    fn with_comments(&self, mut placed: BTreeMap<usize, Comments>) -> String {
        let (mut out, mut indent) = (String::new(), "");
        for at in 0..=self.tokens.len() {
            let (gap, word) = (self.gap_before(at), self.word(at));
            let starts_line = at == 0 || gap.contains('\n');
            indent = if starts_line { gap.trim_start_matches('\n') } else { indent };
            let Comments { trailing, mut lines } = placed.remove(&at).unwrap_or_default();
            if trailing.is_empty() && lines.is_empty() {
                out.extend([gap, word]);
                continue;
            }
            out.extend(trailing.first().into_iter().flat_map(|comment| [" ", comment]));
            lines.splice(..0, trailing.into_iter().skip(1));
            lines.pop_if(|last| last.is_empty() && word.is_empty());
            let is_set_off = gap.starts_with("\n\n") || (word.is_empty() && !lines.is_empty());
            out += match at {
                0 => "",
                _ if is_set_off => "\n\n",
                _ => "\n",
            };
            let inner = if starts_line && word != "}" { "" } else { "  " };
            for line in lines {
                out.extend(if line.is_empty() { ["", "", "", "\n"] } else { [indent, inner, line, "\n"] });
            }
            out.extend([indent, if ["}", "]", ")"].contains(&word) { "" } else { inner }, word]);
        }
        out
    }
}
