//! Abstract memory regions, and which of them each pointer of a body may point to.

use super::Summary;
use irc_ir::{Arena, Block, Body, Cfg, EntityRef, FuncId, GlobalId, Math, Module, Op, Symbol, Value};
use std::ops::{BitOr, BitOrAssign, Index, Sub};

/// A set of abstract memory regions, as one function sees them.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Memory(u64);

impl Memory {
    /// The empty set.
    pub const NONE: Memory = Memory(0);
    /// Slots and objects made during the call.
    pub const FRESH: Memory = Memory(1);
    /// Strings and `const`s.
    pub const CONSTANT: Memory = Memory(1 << 1);
    /// Global variables. Each maps to one of these bits, which it may share with others.
    pub const GLOBAL: Memory = Memory(u64::MAX << 32);
    /// Whatever a loaded pointer points to, and all state outside the program.
    pub const OTHER: Memory = Memory(1 << 2);
    const FIRST_ARGUMENT: usize = 3;
    /// What the pointers in any argument lead to.
    pub const ARGUMENTS: Memory = Memory((u32::MAX << Self::FIRST_ARGUMENT) as u64);
    /// All memory that a caller can observe.
    pub const ANY: Memory = Memory(u64::MAX << 2);

    /// What the pointers in one argument lead to. Late arguments of a long list count as [`Memory::OTHER`].
    pub fn argument(position: usize) -> Memory {
        u32::try_from(position + Self::FIRST_ARGUMENT)
            .ok()
            .and_then(|bit| 1u32.checked_shl(bit))
            .map_or(Self::OTHER, |bit| Memory(bit.into()))
    }

    /// The part of [`Memory::GLOBAL`] that holds this variable.
    pub fn global(id: GlobalId) -> Memory {
        Memory(1 << (32 + id.index() % 32))
    }

    /// Whether it has no memory at all.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the two sets may have memory in common.
    pub fn meets(self, other: Memory) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether all of it is reached through arguments.
    pub fn only_arguments(self) -> bool {
        (self - Self::ARGUMENTS).is_empty()
    }

    /// Whether it may include what this argument leads to.
    pub fn has_argument(self, position: usize) -> bool {
        self.meets(Self::argument(position))
    }

    /// The same set, once a function takes only the arguments that are `kept`.
    pub(super) fn for_kept_arguments(self, kept: &[bool]) -> Memory {
        // The set may date from before the function's body got a constant in place of a dropped argument.
        if (0..kept.len()).any(|position| !kept[position] && self.has_argument(position)) {
            return self | Self::ANY;
        }
        let old_positions = (0..kept.len()).filter(|&position| kept[position]);
        let moved = old_positions.enumerate().filter(|&(_, old)| self.has_argument(old));
        moved.fold(self - Self::ARGUMENTS, |all, (new, _)| all | Self::argument(new))
    }

    /// The part that outlives the call and can change.
    pub(super) fn shared(self) -> Memory {
        Memory(self.0 & Self::ANY.0)
    }
}

impl BitOr for Memory {
    type Output = Memory;

    fn bitor(self, other: Memory) -> Memory {
        Memory(self.0 | other.0)
    }
}

impl BitOrAssign for Memory {
    fn bitor_assign(&mut self, other: Memory) {
        self.0 |= other.0;
    }
}

impl Sub for Memory {
    type Output = Memory;

    fn sub(self, other: Memory) -> Memory {
        Memory(self.0 & !other.0)
    }
}

/// Where the pointers in each value may lead.
pub(super) struct Origins(Arena<Value, Memory>);

impl Origins {
    pub fn new(module: &Module, body: &Body, cfg: &Cfg, summaries: &impl Index<FuncId, Output = Summary>) -> Self {
        let of_constant = |inst: &irc_ir::Inst| match inst.op {
            Op::Address(symbol) if module.is_read_only(symbol) => Memory::CONSTANT,
            Op::Address(Symbol::Global(id)) => Memory::global(id),
            _ => Memory::NONE,
        };
        let mut origins = Origins(body.values.values().map(of_constant).collect());
        for (position, &param) in body.params().iter().enumerate() {
            if module.types.holds_address(body.ty(param)) {
                origins.0[param] = Memory::argument(position);
            }
        }
        // Each sweep propagates origins through one more level of loops. They seldom change after the second.
        while cfg.order.iter().fold(false, |again, &block| origins.sweep(module, body, cfg, summaries, block) | again) {
        }
        origins
    }

    /// Returns whether an origin changed in a block that the sweep has already visited.
    fn sweep(
        &mut self,
        module: &Module,
        body: &Body,
        cfg: &Cfg,
        summaries: &impl Index<FuncId, Output = Summary>,
        block: Block,
    ) -> bool {
        for &value in body[block].insts.iter().filter(|&&value| module.types.holds_address(body.ty(value))) {
            let inst = &body[value];
            self.0[value] = match inst.op {
                Op::Alloca(..) | Op::New | Op::Spill => Memory::FRESH,
                op if op.math() == Some(Math::Inttoptr) => Memory::OTHER,
                Op::Call(callee) => self.through_call(summaries[callee].returns, &inst.args),
                op if op.is_pure() || op.is_checked() => self.of_all(&inst.args),
                _ => Memory::OTHER,
            };
        }
        let mut again = false;
        for edge in &body[block].exit.edges {
            for (&arg, &param) in edge.args.iter().zip(&body[edge.target].params) {
                let (before, after) = (self.0[param], self.0[param] | self.0[arg]);
                self.0[param] = after;
                again |= after != before && cfg.is_retreating(block, edge.target);
            }
        }
        again
    }

    pub fn of(&self, value: Value) -> Memory {
        self.0[value]
    }

    pub fn of_all(&self, values: &[Value]) -> Memory {
        values.iter().fold(Memory::NONE, |all, &value| all | self.0[value])
    }

    /// Translates a callee's set of regions into its caller's, by way of the call's arguments.
    pub fn through_call(&self, memory: Memory, args: &[Value]) -> Memory {
        let passed = args.iter().enumerate().filter(|(position, _)| memory.has_argument(*position));
        passed.fold(memory - Memory::ARGUMENTS, |all, (_, &arg)| all | self.0[arg])
    }
}
