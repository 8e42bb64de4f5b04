//! The nodes of the e-graph.

use egg::{Id, Language};
use irc_ir::{Bits, Op, Type, Value, copy_short};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) enum Head {
    /// A value of the control-flow skeleton: a parameter, or the result of an instruction that keeps its place.
    Leaf(Value),
    Op(Op),
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Node {
    pub head: Head,
    pub ty: Type,
    pub args: SmallVec<[Id; 4]>,
}

// egg clones each node three times and hashes it twice, and a `SmallVec` is slow at both.
impl Clone for Node {
    #[inline]
    fn clone(&self) -> Self {
        Self { args: copy_short(&self.args), ..*self }
    }
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.head, self.ty).hash(state);
        self.args.iter().for_each(|arg| arg.hash(state));
    }
}

impl Node {
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Id]) -> Self {
        Self { head: Head::Op(op), ty, args: copy_short(args) }
    }

    pub fn leaf(value: Value, ty: Type) -> Self {
        Self { head: Head::Leaf(value), ty, args: SmallVec::new() }
    }

    pub fn bits(ty: Type, bits: u64) -> Self {
        Self::new(Op::Const(Bits::new(bits)), ty, &[])
    }

    /// A leaf counts as a parameter.
    pub fn op(&self) -> Op {
        if let Head::Op(op) = self.head { op } else { Op::Param }
    }
}

impl Language for Node {
    type Discriminant = usize;

    fn discriminant(&self) -> usize {
        crate::rules::Opcode::of(self.op()).index()
    }

    fn matches(&self, other: &Self) -> bool {
        (self.head, self.ty, self.args.len()) == (other.head, other.ty, other.args.len())
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}
