//! Where things came from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

/// A position: in a parsed text, in a front end's own source, or inside an inlined call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Loc(u32);

const FOREIGN: u32 = 1 << 30;
const INLINED: u32 = 2 << 30;
const COPIED: u32 = 3 << 30;
const PAYLOAD: u32 = FOREIGN - 1;

impl Loc {
    /// No known position.
    pub const NONE: Loc = Loc(0);

    /// The position `bytes` further on in the same parsed text.
    pub fn plus(self, bytes: usize) -> Loc {
        Loc(self.0 + bytes as u32)
    }

    /// The position for one of [`SourceMap::places`].
    pub(crate) fn foreign(position: usize) -> Loc {
        Loc(FOREIGN | position as u32)
    }

    pub(crate) fn foreign_position(self) -> Option<usize> {
        self.is_foreign().then_some((self.0 & PAYLOAD) as usize)
    }

    pub(crate) fn inlined(site: usize) -> Loc {
        Loc(INLINED | site as u32)
    }

    pub(crate) fn inline_site(self) -> Option<usize> {
        (self.0 & !PAYLOAD == INLINED).then_some((self.0 & PAYLOAD) as usize)
    }

    /// Whether it is a position in a front end's own source.
    pub fn is_foreign(self) -> bool {
        self.0 & !PAYLOAD == FOREIGN
    }
}

/// A text, of the IR or of a front end's own language, and the file name by which diagnostics refer to it.
#[derive(Clone, Debug)]
pub struct Source {
    /// The file name. Nothing reads the file.
    pub name: Arc<str>,
    /// The whole text.
    pub text: Arc<str>,
    /// The line and column at each multiple of [`STRETCH`].
    milestones: OnceLock<Vec<(u32, u32)>>,
}

impl Source {
    /// A text under a file name, which need not exist.
    pub fn new(name: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), text: text.into(), milestones: OnceLock::new() }
    }

    /// The place of the character at a byte offset, or of the end. A diagnostic there can show the line.
    pub fn place(&self, offset: usize) -> Place {
        let offset = self.text.floor_char_boundary(offset);
        let between = |stretch: usize, end: usize| {
            &self.text[self.text.floor_char_boundary(stretch * STRETCH)..self.text.floor_char_boundary(end)]
        };
        let milestones = self.milestones.get_or_init(|| {
            let mut all = vec![(1, 1)];
            for stretch in 0..self.text.len() / STRETCH {
                all.push(after(all[stretch], between(stretch, (stretch + 1) * STRETCH)));
            }
            all
        });
        let (line, column) = after(milestones[offset / STRETCH], between(offset / STRETCH, offset));
        Place { file: self.name.clone(), line, column, text: Some((self.text.clone(), offset)) }
    }
}

/// The most bytes that are read to find a place, however long its line is.
const STRETCH: usize = 512;

/// The line and column at the end of a text that starts at the given ones.
fn after((line, column): (u32, u32), text: &str) -> (u32, u32) {
    let (column, last) = text.rsplit_once('\n').map_or((column, text), |(_, last)| (1, last));
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32;
    (line + lines, column + last.trim_start_matches('\u{feff}').chars().count() as u32)
}

/// A position as a person reads it. Lines and columns count from 1, columns in characters.
#[derive(Clone, serde::Serialize)]
pub struct Place {
    /// The file's name, as it was given.
    pub file: Arc<str>,
    /// The first is 1.
    pub line: u32,
    /// The first is 1.
    pub column: u32,
    /// The file's text and the byte offset in it, when irc has the text.
    #[serde(skip)]
    text: Option<(Arc<str>, usize)>,
}

impl Place {
    /// A place in a file whose text irc does not have.
    pub fn new(file: impl Into<Arc<str>>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line, column, text: None }
    }

    /// The source line, and the byte offset of this place in it, unless the line is too long to show.
    pub fn excerpt(&self) -> Option<(&str, usize)> {
        const LONGEST: usize = 4096;
        let (text, offset) = self.text.as_ref()?;
        let from = text.floor_char_boundary(offset.saturating_sub(LONGEST + 1));
        let start = text[from..*offset].rfind('\n').map_or(from, |newline| from + newline + 1);
        let line = text[start..text.ceil_char_boundary(start + LONGEST + 1)].lines().next().unwrap_or("");
        (line.len() <= LONGEST).then_some((line, (offset - start).min(line.len())))
    }
}

/// Two places are equal if they read the same, whatever the rest of their files has.
impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        (&self.file, self.line, self.column) == (&other.file, other.line, other.column)
            && self.excerpt() == other.excerpt()
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.file, self.line, self.column, self.excerpt()).hash(state);
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Place({self})")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Clone, Debug)]
struct File {
    source: Source,
    start: u32,
}

/// Gives meaning to the [`Loc`]s of a module.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<File>,
    foreign: Vec<Place>,
}

impl SourceMap {
    /// Adds a text and returns the position of its first byte, unless the texts together pass 1 GiB.
    pub fn add(&mut self, source: Source) -> Option<Loc> {
        let start = self.files.last().map_or(1, |file| file.start as usize + file.source.text.len() + 1);
        (start + source.text.len() < PAYLOAD as usize).then(|| {
            self.files.push(File { source, start: start as u32 });
            Loc(start as u32)
        })
    }

    /// Adds a position in a front end's own source.
    pub fn foreign(&mut self, place: Place) -> Loc {
        self.foreign.push(place);
        Loc::foreign(self.foreign.len() - 1)
    }

    /// Adds a position of another map, without the rest of the text that it may be in.
    pub(crate) fn copy(&mut self, from: &SourceMap, loc: Loc) -> Loc {
        let copy = from.place(loc).map_or(Loc::NONE, |place| self.foreign(place));
        if loc.is_foreign() || copy == Loc::NONE { copy } else { Loc(copy.0 | COPIED) }
    }

    /// Forgets the positions that `for_each` does not visit, with the texts that only they point into, and renumbers the others
    /// in their order. It is called twice.
    pub(crate) fn retain(&mut self, mut for_each: impl FnMut(&mut dyn FnMut(&mut Loc))) {
        let position = |loc: &Loc| (loc.0 & FOREIGN != 0).then_some((loc.0 & PAYLOAD) as usize);
        let mut is_live = vec![false; self.foreign.len()];
        for_each(&mut |loc| position(loc).into_iter().for_each(|at| is_live[at] = true));
        let renumbered = Vec::from_iter(
            is_live.iter().scan(0, |next, &is_live| Some(std::mem::replace(next, *next + u32::from(is_live)))),
        );
        for_each(&mut |loc| position(loc).into_iter().for_each(|at| loc.0 = loc.0 & !PAYLOAD | renumbered[at]));
        let mut is_live = is_live.into_iter();
        self.foreign.retain(|_| is_live.next() == Some(true));
    }

    /// The positions that lie in no parsed text of this map.
    pub(crate) fn places(&self) -> &[Place] {
        &self.foreign
    }

    /// Resolves a position that is not inside an inlined call; see [`crate::Body::origin`] for those.
    pub fn place(&self, loc: Loc) -> Option<Place> {
        if loc.0 & FOREIGN != 0 {
            return self.foreign.get((loc.0 & PAYLOAD) as usize).cloned();
        }
        let file = &self.files[self.files.partition_point(|file| file.start <= loc.0).checked_sub(1)?];
        let offset = (loc.0 - file.start) as usize;
        file.source.text.is_char_boundary(offset).then(|| file.source.place(offset))
    }
}
