//! Replaces the loads of cells by the values that were last stored, with block parameters where those values meet.

use super::placement::{limit_arguments, usages};
use super::slots::{MOST_SCALARS, Slots, accesses};
use crate::analyses::Analyses;
use crate::edit::Emitter;
use crate::edit::promote::slots::CellId;
use irc_ir::ssa::{self, Definitions, Liveness};
use irc_ir::{Block, Body, Inst, Loc, Math, Module, Name, Op, Replacements, Type, Value};

struct Renamer<'a> {
    module: &'a Module,
    slots: &'a Slots,
    /// Instructions for the start of the function, which give what cells hold before they are written.
    prologue: Vec<Value>,
    unwritten: rustc_hash::FxHashMap<Type, Value>,
    replacements: Replacements,
}

/// If any slot is promoted, gives the replacements for its loads, which the caller must apply.
pub(super) fn rename(module: &Module, body: &mut Body, analyses: &Analyses, slots: &mut Slots) -> Option<Replacements> {
    let (cfg, dominators) = (analyses.cfg(body), analyses.dominators(body));
    let usages = usages(module, body, cfg, slots);
    let mut placement = ssa::place_parameters(body, cfg, dominators, &usages, Liveness::Bounded)?;
    limit_arguments(body, cfg, slots, &mut placement);
    if slots.slots.values().all(|slot| slot.cells.is_empty()) {
        return None;
    }
    let (prologue, unwritten, replacements) = Default::default();
    let mut renamer = Renamer { module, slots, prologue, unwritten, replacements };
    ssa::rename(body, dominators, &usages, &placement, &mut renamer);
    // The edges of unreachable blocks lack the new arguments.
    body.blocks.keys().filter(|&block| !cfg.is_reachable(block)).for_each(|block| body[block] = Default::default());
    body[Block::ENTRY].insts.splice(..0, renamer.prologue);
    Some(renamer.replacements)
}

impl ssa::Variables<CellId> for Renamer<'_> {
    fn add_parameter(&mut self, body: &mut Body, block: Block, cell: CellId) -> Value {
        body.add_param(block, self.slots.cells[cell].ty, self.slots.cells[cell].name)
    }

    /// The IR has no undefined value, so a cell that was never written holds zeros.
    fn undefined(&mut self, body: &mut Body, cell: CellId) -> Value {
        let (ty, types) = (self.slots.cells[cell].ty, &self.module.types);
        *self.unwritten.entry(ty).or_insert_with(|| {
            let mut emitter = Emitter { body, module: self.module, out: &mut self.prologue, loc: Loc::NONE };
            if types.leaf_count(ty) <= MOST_SCALARS {
                return emitter.zero(ty);
            }
            let (slot, size) =
                (emitter.inst(Op::Alloca(ty, 1), Type::PTR, &[]), emitter.body.constant(Type::I64, types.size(ty)));
            let zero = emitter.zero(Type::I8);
            emitter.inst(Op::Memset, Type::VOID, &[slot, zero, size]);
            emitter.inst(Op::Load, ty, &[slot])
        })
    }

    fn rewrite_block(&mut self, body: &mut Body, block: Block, definitions: &mut Definitions<CellId>) {
        if !self.slots.is_involved[block] {
            return;
        }
        let insts = std::mem::take(&mut body[block].insts);
        let (mut out, types) = (Vec::with_capacity(insts.len()), &self.module.types);
        for value in insts {
            let Some(accesses) = accesses(self.module, body, self.slots, value) else {
                out.push(value);
                continue;
            };
            for (cell, offset, ty, stored) in accesses {
                let (held, loc) = (self.slots.cells[cell].ty, body[value].loc);
                let is_whole = types.size(ty) == types.size(held);
                let old = (types.size(ty) > 0 && (stored.is_none() || !is_whole))
                    .then(|| definitions.get(cell).unwrap_or_else(|| self.undefined(body, cell)));
                let mut emitter = Emitter { body, module: self.module, out: &mut out, loc };
                match (stored, old) {
                    (None, Some(old)) => self.replacements.insert(value, emitter.extract(old, offset, ty)),
                    (None, None) => self.replacements.insert(value, emitter.zero(ty)),
                    (Some(_), _) if types.size(ty) == 0 => {}
                    (Some(stored), _) if ty == held => {
                        // A variable's name says more than the number of a temporary.
                        let inst: &Inst = &body[stored];
                        if body.name(stored) == Name::NONE && !inst.op.is_constant() {
                            body.set_name(stored, self.slots.cells[cell].name);
                        }
                        definitions.set(cell, stored);
                    }
                    (Some(stored), old) => {
                        let merged = insert(&mut emitter, old, stored, offset, held);
                        definitions.set(cell, merged);
                    }
                }
            }
        }
        body[block].insts = out;
    }
}

/// An integer of type `ty` with `part` stored `offset` bytes into it. There is no `old` value if `part` covers it.
fn insert(emitter: &mut Emitter, old: Option<Value>, part: Value, offset: u64, ty: Type) -> Value {
    let bytes = emitter.bits_of(part);
    let Some(old) = old else { return bytes };
    let (mask, wide) = (emitter.body.ty(bytes).mask() << (8 * offset), emitter.resize(bytes, ty));
    let (placed, rest) =
        (emitter.with_constant(Math::Shl, wide, 8 * offset), emitter.with_constant(Math::And, old, !mask));
    emitter.math(Math::Or, ty, &[rest, placed])
}
