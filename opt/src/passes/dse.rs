//! Dead-store elimination (DSE).
//!
//! From each store, a bounded search goes forward along every path. The store is dead if each path overwrites its
//! bytes, or ends the lifetime of their stack slot, before anything may read them.
//!
//! ```text
//! store %p, 1
//! store %p, 2    =>   store %p, 2
//! ```

use crate::protocol::{FunctionContext, FunctionUnit};
use crate::queries::{MemoryAccesses, always_continues};
use irc_analysis::{Aliasing, Location, Overlap};
use irc_ir::{Block, Body, Cfg, ExitKind, Op, SideTables, Value};
use smallvec::SmallVec;

/// How many instructions one search may look at.
const BUDGET: usize = 120;

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    if !body
        .insts()
        .any(|value| matches!(body[value].op, Op::Store | Op::SetField(_) | Op::Memset | Op::Memcpy | Op::Memmove))
    {
        return false;
    }
    let cfg = analyses.cfg(body);
    let aliasing = cx.aliasing(body, &cfg.order);
    let accesses = MemoryAccesses::new(body, &aliasing);
    let search = OverwriteSearch { cx, body, cfg, aliasing: &aliasing, accesses: &accesses };
    let mut is_read = body.values.table(false);
    for inst in body.insts().map(|value| &body[value]) {
        let writes_first = matches!(inst.op, Op::Store | Op::SetField(_) | Op::Memset | Op::Memcpy | Op::Memmove)
            && !inst.is_volatile();
        let passed = if writes_first || matches!(inst.op, Op::Offset(_) | Op::Field(..)) {
            &inst.args[1..]
        } else {
            &inst.args[..]
        };
        passed.iter().filter_map(|&arg| aliasing.private_root(arg)).for_each(|root| is_read[root] = true);
    }
    let mut dead = body.values.table(false);
    for (block, data) in body.blocks.iter() {
        for (position, &value) in data.insts.iter().enumerate() {
            let Some(location) = search.written(value) else { continue };
            let is_local = matches!(body[location.base].op, Op::Alloca(..) | Op::New);
            dead[value] = aliasing.private_root(location.base).is_some_and(|root| !is_read[root])
                || ((is_local || accesses.shares_base(value)) && search.is_dead(&location, block, position + 1));
        }
    }
    let changed = dead.values().any(|&dead| dead);
    if changed {
        body.retain_insts(|value| !dead[value]);
    }
    changed
}

struct OverwriteSearch<'a> {
    cx: &'a FunctionContext<'a>,
    body: &'a Body,
    cfg: &'a Cfg,
    aliasing: &'a Aliasing<'a>,
    accesses: &'a MemoryAccesses,
}

impl OverwriteSearch<'_> {
    /// The bytes that an instruction writes, if it does nothing else that matters.
    fn written(&self, value: Value) -> Option<Location> {
        let inst = &self.body[value];
        match inst.op {
            Op::Memset | Op::Memcpy | Op::Memmove if !inst.is_volatile() => {
                Some(self.aliasing.span(self.body, inst, 0))
            }
            _ => self.accesses.of(value).filter(|access| access.stored.is_some()).map(|access| access.location.clone()),
        }
    }

    fn overwrites(&self, value: Value, location: &Location) -> bool {
        let Some(later) = self.written(value).filter(|later| later.base == location.base) else { return false };
        let Overlap::At(offset @ 0..) = self.aliasing.overlap(self.body, &later, location) else { return false };
        location.size.zip(later.size).is_some_and(|(size, covered)| offset as u64 + size <= covered)
            && self.accesses.of(value).is_none_or(|access| !self.cx.module.types.has_padding(access.ty))
    }

    fn is_dead(&self, location: &Location, block: Block, start: usize) -> bool {
        let body = self.body;
        let is_private = self.aliasing.is_private(location);
        let ends_with_call = is_private || matches!(body[location.base].op, Op::Alloca(..));
        let (mut pending, mut seen, mut budget) =
            (SmallVec::<[_; 8]>::from_elem((block, start), 1), SmallVec::<[Block; 16]>::new(), BUDGET);
        'paths: while let Some((block, start)) = pending.pop() {
            for &value in body[block].insts[start..].iter().filter(|&&value| !body[value].op.is_pure()) {
                budget = budget.saturating_sub(1);
                let reads = match self.accesses.of(value) {
                    Some(access) => {
                        access.stored.is_none()
                            && self.aliasing.overlap(body, &access.location, location) != Overlap::None
                    }
                    None => self.aliasing.may_read(body, value, location),
                };
                // Other code can see the stored bytes if this instruction throws or never returns.
                if reads || budget == 0 || !(ends_with_call || always_continues(self.cx, body, value)) {
                    return false;
                }
                if self.overwrites(value, location) {
                    continue 'paths;
                }
            }
            let exit = &body[block].exit;
            budget = budget.saturating_sub(exit.edges.len());
            // After a back edge, the same values would describe another address.
            if budget == 0
                || exit.successors().any(|next| self.cfg.is_retreating(block, next))
                || (exit.edges.is_empty() && !ends_with_call && exit.kind != ExitKind::Unreachable)
            {
                return false;
            }
            for next in exit.successors() {
                if !seen.contains(&next) {
                    seen.push(next);
                    pending.push((next, 0));
                }
            }
        }
        true
    }
}
