//! The division of a large module into pieces, which LLVM can compile on several threads.
//!
//! The division depends on the module alone, so the code is the same for any number of threads. The first piece defines all data.
//! Each piece declares what the others define, and an internal symbol is hidden until the pieces are merged.

use super::attributes::is_always_inlined;
use super::program::Program;
use irc_ir::FuncId;
use rustc_hash::FxHashMap;

/// The fewest instructions that are worth a piece.
const LEAST_SIZE: usize = 8000;
/// Each piece declares the whole module, so their number must be bounded.
const MOST_PIECES: usize = 16;

/// How the text that is being written has an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    /// It defines the item for its own use.
    Alone,
    /// It defines the item, and other pieces use that definition.
    Shared,
    /// Another piece defines the item.
    Elsewhere,
}

#[derive(Default)]
pub(super) struct Division {
    /// The piece that defines each function. One that is not listed is copied into every piece, to be inlined there.
    homes: FxHashMap<FuncId, usize>,
    last: usize,
}

impl Division {
    pub fn of(program: &Program) -> Self {
        let functions = &program.module.functions;
        let is_copied = |id: FuncId| {
            is_always_inlined(program, id) && !program.is_visible(id) && !program.reach.address_taken.contains(&id)
        };
        let placed = program.reach.functions.iter().copied().filter(|&id| !functions[id].is_extern() && !is_copied(id));
        let total: usize = placed.clone().map(|id| functions[id].body.size()).sum();
        let limit = total.div_ceil((total / LEAST_SIZE).clamp(1, MOST_PIECES)).max(LEAST_SIZE);
        let (mut division, mut filled) = (Self::default(), 0);
        for id in placed {
            if filled > limit {
                (division.last, filled) = (division.last + 1, 0);
            }
            division.homes.insert(id, division.last);
            filled += functions[id].body.size();
        }
        division
    }

    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        (0..=self.last).map(|index| Piece { division: self, index })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Piece<'d> {
    pub division: &'d Division,
    pub index: usize,
}

impl Piece<'_> {
    pub fn function(self, id: FuncId) -> Presence {
        self.division.homes.get(&id).map_or(Presence::Alone, |&home| self.presence(home))
    }

    pub fn data(self) -> Presence {
        self.presence(0)
    }

    fn presence(self, home: usize) -> Presence {
        match () {
            _ if self.division.last == 0 => Presence::Alone,
            _ if self.index == home => Presence::Shared,
            _ => Presence::Elsewhere,
        }
    }
}
