//! Gives cells block parameters where their values meet, and replaces their loads by what was last stored.

use super::meetings::{limit_arguments, meeting_points};
use super::{CellId, MOST_SCALARS, Slots};
use crate::edit::Emitter;
use irc_ir::{Arena, Block, Body, Cfg, Dominators, Inst, Loc, Math, Module, Name, Op, Replacements, Type, Value};
use smallvec::SmallVec;

/// A load, or a store of the given value, at an offset in a cell.
pub(super) type Access = (CellId, u64, Type, Option<Value>);

pub(super) fn accesses(module: &Module, body: &Body, slots: &Slots, value: Value) -> Option<SmallVec<[Access; 1]>> {
    let (inst, types) = (&body[value], &module.types);
    let at = |address: Value, (ty, offset): (Type, u64), stored| {
        slots.cell_at(address, offset).map(|(cell, at)| (cell, at, ty, stored))
    };
    let access = match inst.op {
        Op::Load => at(inst.args[0], (inst.ty, 0), None)?,
        Op::Store => at(inst.args[0], (body.ty(inst.args[1]), 0), Some(inst.args[1]))?,
        Op::GetField(index) | Op::SetField(index) => {
            at(inst.args[0], types.member(body.ty(inst.args[0]), index.into()), inst.args.get(1).copied())?
        }
        Op::New => {
            slots.cell_at(value, 0)?;
            return types.members(inst.ty).zip(&inst.args).map(|(field, &arg)| at(value, field, Some(arg))).collect();
        }
        Op::Alloca(..) | Op::Field(..) | Op::Offset(_) => return slots.cell_at(value, 0).map(|_| SmallVec::new()),
        _ => return None,
    };
    Some([access].into())
}

struct Renamer<'a> {
    module: &'a Module,
    slots: &'a Slots,
    current: Arena<CellId, Option<Value>>,
    /// What to put back on leaving each block's part of the dominator tree.
    undo: Vec<(CellId, Option<Value>)>,
    /// Instructions for the start of the function, which give what cells hold before they are written.
    prologue: Vec<Value>,
    unwritten: rustc_hash::FxHashMap<Type, Value>,
    replacements: Replacements,
}

/// Returns whether it could.
pub(super) fn rename(module: &Module, body: &mut Body, cfg: &Cfg, slots: &mut Slots) -> bool {
    let dominators = Dominators::new(body, cfg);
    let Some(mut points) = meeting_points(module, body, cfg, &dominators, slots) else { return false };
    limit_arguments(body, cfg, slots, &mut points);
    if slots.slots.values().all(|slot| slot.cells.is_empty()) {
        return false;
    }
    let slots = &*slots;
    let (current, replacements) = (slots.cells.table(None), Replacements::default());
    let mut renamer = Renamer {
        module,
        slots,
        current,
        undo: Vec::new(),
        prologue: Vec::new(),
        unwritten: Default::default(),
        replacements,
    };
    let mut path: Vec<(Block, usize)> = Vec::new();
    for &block in &dominators.preorder {
        while let Some((_, mark)) = path.pop_if(|(outer, _)| !dominators.dominates(*outer, block)) {
            renamer.undo.drain(mark..).rev().for_each(|(cell, value)| renamer.current[cell] = value);
        }
        path.push((block, renamer.undo.len()));
        for &cell in &points[block] {
            let param = body.add_param(block, slots.cells[cell].ty, slots.cells[cell].name);
            renamer.assign(cell, param);
        }
        renamer.block(body, block);
        for edge in body.edges_from(block) {
            for &cell in &points[body.edge(edge).target] {
                let value = renamer.value(body, cell);
                body.edge_mut(edge).args.push(value);
            }
        }
    }
    // Blocks that a pass has cut off would be left with edges that no longer fit.
    body.blocks.keys().filter(|&block| !cfg.is_reachable(block)).for_each(|block| body[block] = Default::default());
    body[Block::ENTRY].insts.splice(..0, renamer.prologue);
    body.apply(renamer.replacements);
    true
}

impl Renamer<'_> {
    fn assign(&mut self, cell: CellId, value: Value) {
        self.undo.push((cell, self.current[cell].replace(value)));
    }

    fn value(&mut self, body: &mut Body, cell: CellId) -> Value {
        let (ty, types) = (self.slots.cells[cell].ty, &self.module.types);
        self.current[cell].unwrap_or_else(|| {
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
        })
    }

    fn block(&mut self, body: &mut Body, block: Block) {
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
                let old = (types.size(ty) > 0 && (stored.is_none() || !is_whole)).then(|| self.value(body, cell));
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
                        self.assign(cell, stored);
                    }
                    (Some(stored), old) => {
                        let merged = insert(&mut emitter, old, stored, offset, held);
                        self.assign(cell, merged);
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
