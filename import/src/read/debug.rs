//! The source lines that LLVM's debugging information gives.

use super::Reader;
use super::cursor::unescape;
use irc_ir::{Loc, Place};
use rustc_hash::FxHashMap;

/// How many calls a location is followed through, so that a cycle in damaged input ends.
const MOST_INLINED: usize = 64;

#[derive(Default)]
pub(super) struct Metadata<'s> {
    /// The text of each numbered node.
    pub nodes: FxHashMap<&'s str, &'s str>,
    locs: FxHashMap<&'s str, Option<Loc>>,
}

fn digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

/// The number after a key. A node's strings come before the keys that are asked for, so the search starts from its end.
fn field<'s>(node: &'s str, key: &str) -> Option<&'s str> {
    node.rsplit_once(key).map(|(_, rest)| digits(rest))
}

impl<'s> Metadata<'s> {
    /// Code that was inlined has the place of the outermost call, which is in the function's own source.
    fn place(&self, id: &str) -> Option<Place> {
        let node = |node: &str, key: &str| self.nodes.get(field(node, key)?).copied();
        let calls = std::iter::successors(self.nodes.get(id).copied(), |inner| node(inner, "inlinedAt: !"));
        let location = calls.take(MOST_INLINED).last()?;
        let file = node(location, " file: !").or_else(|| node(node(location, "scope: !")?, " file: !"))?;
        let name = unescape(file.split_once("filename: \"")?.1.split_once('"')?.0);
        let line = field(location, "line: ")?.parse().ok().filter(|&line| line > 0)?;
        let column = field(location, "column: ").and_then(|column| column.parse().ok()).unwrap_or(1);
        Some(Place::new(String::from_utf8_lossy(&name), line, column.max(1)))
    }
}

impl<'s> Reader<'s> {
    /// The place in the source that the `!dbg` of the cursor's line gives.
    pub fn debug_loc(&mut self) -> Option<Loc> {
        let metadata = &mut self.file.metadata;
        let id = field(Some(self.cursor.rest_of_line()).filter(|_| !metadata.nodes.is_empty())?, "!dbg !")?;
        if let Some(&known) = metadata.locs.get(id) {
            return known;
        }
        let loc = metadata.place(id).map(|place| self.module.sources.foreign(place));
        *metadata.locs.entry(id).or_insert(loc)
    }
}
