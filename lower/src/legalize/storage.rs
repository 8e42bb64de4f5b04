//! Decides in which memory each large value lives.
//!
//! A value's slot is overwritten when its definition runs again. That is safe, because every value that borrows the
//! slot is dominated by that definition, and a value from an earlier iteration survives only as a copy in a block
//! parameter.

use crate::layout::is_large;
use irc_ir::{Arena, Block, Body, Cfg, Flags, Inst, Module, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The alignment of an address that is `offset` past one with this alignment.
pub(crate) fn align_at(align: u32, offset: u64) -> u32 {
    1 << (u64::from(align) | offset).trailing_zeros()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// A stack slot of its own.
    Slot,
    /// Memory that does not change while the value is needed: the caller's, a `const`, or part of another value.
    Borrowed,
    /// The memory of a `with`'s operand, which is updated in place because the operand is dead afterwards.
    Inherited,
}

#[derive(Clone, Copy)]
struct Entry {
    home: Home,
    /// The value that must stay intact while this one is live: itself, or the aggregate that it is a member of.
    whole: Value,
    /// The value whose stack slot it lies in, if it lies in one.
    slot_owner: Option<Value>,
}

#[derive(Default)]
pub(super) struct Storage(FxHashMap<Value, Entry>);

impl Storage {
    pub fn plan(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let mut storage = Self::default();
        // Definitions come before their uses in this order.
        let mut large = Vec::new();
        for &block in &cfg.order {
            let values = body[block].params.iter().chain(&body[block].insts);
            large.extend(values.filter(|&&value| is_large(&module.types, body.ty(value))).map(|&value| (block, value)));
        }
        if large.is_empty() {
            return storage;
        }
        for &(block, value) in &large {
            storage.0.insert(value, storage.first_choice(module, body, block, value));
        }
        let uses = Uses::new(&storage, body, cfg);
        for &(block, value) in &large {
            let Some(operand) = body[value].args.first().and_then(|first| storage.0.get(first)).copied() else {
                continue;
            };
            let inherits = matches!(body[value].op, Op::With(_) | Op::WithElement)
                && operand.slot_owner.is_some()
                && uses.is_last(cfg, operand.whole, block, value);
            storage.0.entry(value).and_modify(|entry| {
                entry.home = if inherits { Home::Inherited } else { entry.home };
                entry.slot_owner = if entry.home == Home::Slot { entry.slot_owner } else { operand.slot_owner };
            });
        }
        storage
    }

    /// Where a value lives if no `with` is done in place.
    fn first_choice(&self, module: &Module, body: &Body, block: Block, value: Value) -> Entry {
        let (inst, types) = (&body[value], &module.types);
        let lies_aligned = |index: u32| {
            let whole = body.ty(inst.args[0]);
            align_at(types.layout(whole).align, types.member(whole, index.into()).1) >= types.layout(inst.ty).align
        };
        let outside = Entry { home: Home::Borrowed, whole: value, slot_owner: None };
        match (inst.op, inst.args.first().and_then(|first| self.0.get(first))) {
            (Op::Param, _) if block == Block::ENTRY => outside,
            (Op::Load, _) if reads_constant(module, body, inst) => outside,
            (Op::Copy | Op::GetElement, Some(&whole)) => Entry { home: Home::Borrowed, ..whole },
            (Op::Get(index), Some(&whole)) if lies_aligned(index) => Entry { home: Home::Borrowed, ..whole },
            _ => Entry { home: Home::Slot, whole: value, slot_owner: Some(value) },
        }
    }

    /// Where a value lives, or `None` if it is not large.
    pub fn home(&self, value: Value) -> Option<Home> {
        self.0.get(&value).map(|entry| entry.home)
    }

    pub fn slot_owner(&self, value: Value) -> Option<Value> {
        self.0.get(&value)?.slot_owner
    }
}

fn reads_constant(module: &Module, body: &Body, load: &Inst) -> bool {
    let address = &body[body.base_of(load.args[0])];
    !load.flags.intersects(Flags::VOLATILE | Flags::UNALIGNED)
        && matches!(address.op, Op::Address(symbol) if module.is_read_only(symbol))
}

/// The uses of each large value. A use of a member counts as a use of the whole.
struct Uses {
    defined_in: Arena<Value, Block>,
    blocks: FxHashMap<Value, Vec<Block>>,
    /// The instruction that has a block's last use, unless that is the exit or it uses the value twice.
    last: FxHashMap<(Value, Block), Option<Value>>,
}

impl Uses {
    fn new(storage: &Storage, body: &Body, cfg: &Cfg) -> Self {
        let mut uses = Self { defined_in: body.homes(), blocks: FxHashMap::default(), last: FxHashMap::default() };
        for &block in &cfg.order {
            let by_insts =
                body[block].insts.iter().flat_map(|&inst| body[inst].args.iter().map(move |&arg| (arg, Some(inst))));
            for (used, user) in by_insts.chain(body[block].exit.uses().map(|used| (used, None))) {
                let Some(&Entry { whole, .. }) = storage.0.get(&used) else { continue };
                match uses.last.insert((whole, block), user) {
                    None => uses.blocks.entry(whole).or_default().push(block),
                    Some(previous) if previous == user => drop(uses.last.insert((whole, block), None)),
                    Some(_) => {}
                }
            }
        }
        uses
    }

    /// Whether `whole` is dead after `user`, an instruction in `block` that has it as its first operand.
    fn is_last(&self, cfg: &Cfg, whole: Value, block: Block, user: Value) -> bool {
        if self.last.get(&(whole, block)) != Some(&Some(user)) {
            return false;
        }
        // Walks back from each use to the definition, to see whether `block` lies on the way.
        let mut pending = self.blocks.get(&whole).cloned().unwrap_or_default();
        let mut seen = FxHashSet::default();
        while let Some(needing) = pending.pop() {
            if needing != self.defined_in[whole] && seen.insert(needing) {
                if cfg.incoming(needing).iter().any(|edge| edge.from == block) {
                    return false;
                }
                pending.extend(cfg.incoming(needing).iter().map(|edge| edge.from));
            }
        }
        true
    }
}
