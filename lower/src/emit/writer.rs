//! The state of the emitter while it writes one function. The other files here add its methods.

use super::lines::Scope;
use super::program::Program;
use super::support::Support;
use crate::convention::{Convention, Wire};
use crate::syntax::Operand;
use irc_ir::{Arena, Block, Body, EntityRef, Flags, FuncId, Types, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::{self, Display, Formatter};

pub(super) struct Writer<'m> {
    pub program: &'m Program<'m>,
    pub support: &'m mut Support,
    pub types: &'m Types,
    pub body: &'m Body,
    pub id: FuncId,
    pub convention: &'m Convention<'m>,
    /// The operand for each value. For a large value, that is its address.
    pub operands: Arena<Value, Operand<'m>>,
    pub incoming_edges: Arena<Block, Vec<IncomingEdge<'m>>>,
    /// The small parameters that were passed in memory.
    pub params_in_memory: FxHashMap<Value, AlignedAddress<'m>>,
    /// The generic addresses that are known to lie in AMD's constant space.
    pub constant_addresses: FxHashSet<Operand<'m>>,
    /// The text that allocates and clears the stack slots.
    pub prologue: String,
    pub text: String,
    /// How many LLVM registers have been numbered. The first ones are the LLVM function's parameters.
    pub registers: u32,
    pub labels: u32,
    /// The LLVM block being written.
    pub label: Label,
    /// The metadata node of each latch that has a [hint](super::loop_hints).
    pub latches: FxHashMap<Block, usize>,
    /// The function in the line tables, if there are any.
    pub scope: Option<Scope>,
}

/// An LLVM block. irc's blocks keep their numbers, and those that emission adds follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(pub u32);

impl Label {
    pub fn of(block: Block) -> Self {
        Label(block.index() as u32)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

/// An edge into a block that has parameters.
#[derive(Clone, Copy)]
pub(super) struct IncomingEdge<'m> {
    pub from: Label,
    pub args: &'m [Value],
}

/// An address, and the alignment that it is known to have.
#[derive(Clone, Copy)]
pub(super) struct AlignedAddress<'m> {
    pub address: Operand<'m>,
    pub align: u32,
}

/// Displays as the last operands of a `load` or `store`.
impl Display for AlignedAddress<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "ptr {}, align {}", self.address, self.align)
    }
}

/// The flags of an instruction that LLVM has under the same name, each after a space.
pub(super) fn llvm_flags(flags: Flags) -> impl fmt::Display {
    let shared = [Flags::INBOUNDS, Flags::NUW, Flags::NSW, Flags::EXACT, Flags::CONTRACT, Flags::REASSOC];
    fmt::from_fn(move |f| {
        let present = shared.into_iter().filter(|&flag| flags.contains(flag));
        present.flat_map(Flags::words).try_for_each(|word| write!(f, " {word}"))
    })
}

pub(super) fn argument(wire: Wire, value: Operand) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{wire} {value}"))
}
