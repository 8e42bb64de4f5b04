//! Narrows the generic methods of a name to those that may fit a call, so that many of them do not make it slow.

use crate::{FuncId, Function, OrderedSet, StructId, Type, TypeKind, Types};
use rustc_hash::FxHashMap;

/// Up to this many methods are simply tried in turn.
const FEW: usize = 8;

/// A type or a type constructor that occurs in a type. A method can fit only arguments that contain all the marks of
/// its parameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Struct(StructId),
    Plain(Type),
}

#[derive(Default)]
pub(super) struct Candidates {
    /// In the order in which they were added.
    pub all: Vec<FuncId>,
    /// Positions in `all`, each under its rarest mark.
    by_mark: FxHashMap<Option<Mark>, Vec<usize>>,
}

impl Candidates {
    pub fn add(&mut self, types: &Types, id: FuncId, method: &Function) {
        let marks = marks(types, method.signature.param_types());
        let rarest = marks.into_iter().min_by_key(|&mark| self.by_mark.get(&Some(mark)).map_or(0, Vec::len));
        self.by_mark.entry(rarest).or_default().push(self.all.len());
        self.all.push(id);
    }

    /// Every method that fits these arguments, and perhaps others, in the order of `all`.
    pub fn for_arguments(&self, types: &Types, args: &[Type]) -> Vec<FuncId> {
        if self.all.len() <= FEW {
            return self.all.clone();
        }
        let keys = marks(types, args.iter().copied()).into_iter().map(Some).chain([None]);
        let mut positions: Vec<usize> = keys.filter_map(|key| self.by_mark.get(&key)).flatten().copied().collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| self.all[position]).collect()
    }
}

fn marks(types: &Types, roots: impl Iterator<Item = Type>) -> OrderedSet<Mark> {
    let (mut seen, mut marks, mut next) = (roots.collect::<OrderedSet<Type>>(), OrderedSet::default(), 0);
    while let Some(&ty) = seen.get_index(next) {
        match types.kind(ty) {
            TypeKind::Param(..) => {}
            TypeKind::Array(element, length) | TypeKind::Vector(element, length) => seen.extend([*element, *length]),
            TypeKind::Builtin(_) | TypeKind::Length(_) => _ = marks.insert(Mark::Plain(ty)),
            TypeKind::Struct(id, args) => {
                marks.insert(Mark::Struct(*id));
                seen.extend(args.iter().copied());
            }
        }
        next += 1;
    }
    marks
}
