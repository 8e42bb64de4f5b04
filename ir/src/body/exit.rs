//! Terminators, which irc calls exits, and the edges that leave them.

use super::inst::{Block, Operands, Value, copy_short};
use crate::{Loc, StrId, Type};
use smallvec::{SmallVec, smallvec};

/// A control-flow edge, with the arguments for its target's parameters.
#[derive(PartialEq, Eq, Hash, Debug)]
pub struct Edge {
    /// The block that it enters.
    pub target: Block,
    /// One for each of the target's parameters.
    pub args: Operands,
}

impl Clone for Edge {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(self.target, &self.args)
    }
}

impl Edge {
    /// An edge that passes `args`. For one that passes nothing, convert the block.
    #[inline]
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self { target, args: copy_short(args) }
    }
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self::new(target, &[])
    }
}

/// The instruction that ends a block.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub enum ExitKind {
    /// Leaves the function, with the operand if there is one.
    Return,
    /// Takes its one edge.
    Jump,
    /// The first edge is taken on true.
    Branch,
    /// The first edge is the default, and the others go with these values, which are signed once verified.
    Switch(Box<[i128]>),
    /// Throws the name that this string holds, with the operand as its payload if there is one. An edge leads to a handler.
    Throw(StrId),
    /// Throws again what its operand has [caught](crate::Op::Caught). An edge leads to a handler. Legalization writes it with no
    /// operand, to pass on the throw that is pending.
    Rethrow,
    /// Takes the first edge if the block's last instruction completes, and the second, to a handler, if that throws. The
    /// instruction's result is defined in the first edge's block, if nothing else leads there.
    Catch,
    /// Reaching it is undefined.
    #[default]
    Unreachable,
}

/// How a block ends.
#[derive(PartialEq, Eq, Hash, Debug, Default)]
pub struct Exit {
    /// Which exit it is. That decides how many edges it has.
    pub kind: ExitKind,
    /// What is returned, thrown, or branched on.
    pub operand: Option<Value>,
    /// Where it may go next.
    pub edges: SmallVec<[Edge; 2]>,
    /// Where the source has it.
    pub loc: Loc,
}

// Written by hand because the derived version would call `SmallVec::clone`, which is slower.
impl Clone for Exit {
    #[inline]
    fn clone(&self) -> Self {
        let edges = match &self.edges[..] {
            [first, second] => SmallVec::from_buf([first.clone(), second.clone()]),
            [only] => SmallVec::from_buf_and_len([only.clone(), Block::ENTRY.into()], 1),
            _ => self.edges.clone(),
        };
        Self { kind: self.kind.clone(), edges, ..*self }
    }
}

impl Exit {
    /// A `ret`, of nothing or of a value.
    pub fn ret(operand: Option<Value>, loc: Loc) -> Self {
        Self { kind: ExitKind::Return, operand, edges: SmallVec::new(), loc }
    }

    /// A `jump`.
    pub fn jump(edge: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Jump, operand: None, edges: smallvec![edge], loc }
    }

    /// A `br` on a `bool`.
    pub fn branch(condition: Value, on_true: Edge, on_false: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Branch, operand: Some(condition), edges: smallvec![on_true, on_false], loc }
    }

    /// A `switch` on an integer, which takes `default` if no case equals it.
    pub fn switch(operand: Value, default: Edge, cases: impl IntoIterator<Item = (i128, Edge)>, loc: Loc) -> Self {
        let (values, edges): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        let edges = [default].into_iter().chain(edges).collect();
        Self { kind: ExitKind::Switch(values.into()), operand: Some(operand), edges, loc }
    }

    /// A `throw`.
    pub fn throw(name: StrId, loc: Loc) -> Self {
        Self { kind: ExitKind::Throw(name), loc, ..Self::default() }
    }

    /// A `rethrow`.
    pub fn rethrow(caught: Option<Value>, loc: Loc) -> Self {
        Self { kind: ExitKind::Rethrow, operand: caught, loc, ..Self::default() }
    }

    /// A `catch`.
    pub fn catch(completed: Block, handler: Edge, loc: Loc) -> Self {
        Self { kind: ExitKind::Catch, operand: None, edges: smallvec![completed.into(), handler], loc }
    }

    /// An `unreachable`.
    pub fn unreachable(loc: Loc) -> Self {
        Self { loc, ..Self::default() }
    }

    /// The position of the edge that is taken when the operand has these bits.
    pub fn taken(&self, ty: Type, bits: u64) -> usize {
        match &self.kind {
            ExitKind::Branch => usize::from(bits == 0),
            ExitKind::Switch(cases) => {
                cases.iter().position(|&case| case == ty.signed(bits).into()).map_or(0, |at| at + 1)
            }
            _ => 0,
        }
    }

    /// The edge to a handler, if there is one.
    pub fn handler(&self) -> Option<&Edge> {
        self.edges.last().filter(|_| matches!(self.kind, ExitKind::Throw(_) | ExitKind::Rethrow | ExitKind::Catch))
    }

    /// The target of each edge. A block that two edges enter comes twice.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.edges.iter().map(|edge| edge.target)
    }

    /// The operand and the arguments of every edge.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand.into_iter().chain(self.edges.iter().flat_map(|edge| edge.args.iter().copied()))
    }

    /// Visits each of [`Exit::uses`], in plain loops, which are faster than that iterator.
    #[inline(always)]
    pub fn for_each_use(&self, mut visit: impl FnMut(Value)) {
        self.operand.into_iter().for_each(&mut visit);
        self.edges.iter().for_each(|edge| edge.args.iter().for_each(|&arg| visit(arg)));
    }

    /// Replaces each of [`Exit::uses`].
    #[inline]
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.operand = self.operand.map(&mut map);
        for edge in &mut self.edges {
            edge.args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }
}
