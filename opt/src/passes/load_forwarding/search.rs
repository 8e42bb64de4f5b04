//! The search backwards from a load for the values that its bytes last held.

use crate::edit::{can_extract, is_number};
use crate::protocol::{FunctionContext, Phase};
use crate::queries::{MemoryAccesses, always_continues};
use irc_analysis::{Access, Aliasing, Overlap};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, Inst, Math, Op, Value};
use smallvec::SmallVec;

/// How many accesses and blocks one search may look at.
pub(super) const BUDGET: usize = 200;

/// Where the value of a load is available: just after the instruction `after`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Source {
    pub after: Value,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// Part of this value, starting at this offset in bytes.
    Within(Value, u64),
    Bits(u64),
}

/// Why a search cannot go on.
pub(super) enum Blocked {
    /// Something may have changed the bytes, or the search has taken too long.
    ByWrite,
    /// It has reached the start of the function, or of the block that defines the address.
    ByAddress,
}

pub(super) struct Plan {
    pub load: Value,
    pub sources: SmallVec<[Source; 2]>,
    /// An edge into the load's block on which the value is not known, and is to be loaded instead.
    pub missing: Option<EdgeRef>,
    /// If the address is computed in the load's block: the instructions that do that, and what the parameters are on
    /// the `missing` edge.
    pub first_iteration: Vec<(Value, Option<Value>)>,
}

pub(super) struct LoadSearch<'a> {
    pub cx: &'a FunctionContext<'a>,
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub aliasing: &'a Aliasing<'a>,
    pub accesses: &'a MemoryAccesses,
    pub homes: Arena<Value, Block>,
    /// The search in which each block was last scanned from its end.
    pub visited: Arena<Block, u32>,
    pub search: u32,
    pub budget: usize,
}

impl LoadSearch<'_> {
    /// What an earlier instruction means for an access: `Ok(None)` if nothing, and an error if it may change its bytes.
    fn effect_of(&self, earlier: Value, access: &Access) -> Result<Option<Source>, Blocked> {
        let (body, types, location) = (self.body, &self.cx.module.types, &access.location);
        let within = |value: Value, offset: i64| {
            let offset =
                u64::try_from(offset).ok().filter(|&offset| can_extract(types, body.ty(value), offset, access.ty))?;
            Some(Source { after: earlier, content: Content::Within(value, offset) })
        };
        if let Some(other) = self.accesses.of(earlier) {
            let overlap = match other.stored {
                None if other.location.base != location.base => Overlap::None,
                _ => self.aliasing.overlap(body, &other.location, location),
            };
            return match (overlap, other.stored) {
                // A loaded `bool` does not tell which non-zero byte was in memory, so it serves only another `bool`.
                (Overlap::At(offset), None) if other.ty == access.ty || other.ty.is_int() || other.ty.is_float() => {
                    Ok(within(earlier, offset))
                }
                (Overlap::None, _) | (_, None) => Ok(None),
                _ if self.aliasing.is_read_only(body, location) => Ok(None),
                (Overlap::At(offset), Some(stored)) => within(stored, offset).map(Some).ok_or(Blocked::ByWrite),
                (Overlap::Maybe, _) => Err(Blocked::ByWrite),
            };
        }
        if !self.aliasing.may_write(body, earlier, location) {
            return Ok(None);
        }
        let inst = &body[earlier];
        let source = match inst.op {
            Op::New if location.base == earlier && location.indices.is_empty() => types
                .members(inst.ty)
                .zip(&inst.args)
                .find_map(|((_, at), &arg)| within(arg, location.offset.wrapping_sub(at as i64))),
            Op::Memset if !inst.is_volatile() => {
                self.filled(inst, access).map(|bits| Source { after: earlier, content: Content::Bits(bits) })
            }
            _ => None,
        };
        source.map(Some).ok_or(Blocked::ByWrite)
    }

    /// The corresponding access to the source of a copy, if the copy wrote all the bytes of `access`.
    fn copied_from(&self, copy: Value, access: &Access) -> Option<Access> {
        let inst =
            Some(&self.body[copy]).filter(|inst| matches!(inst.op, Op::Memcpy | Op::Memmove) && !inst.is_volatile())?;
        let offset = self.covered_at(inst, access)?;
        let mut location = self.aliasing.locate(self.body, inst.args[1], access.location.size);
        location.offset = location.offset.wrapping_add(offset);
        Some(Access { location, ..access.clone() })
    }

    /// Where an access starts in the bytes that a copy or a fill writes, if it lies wholly within them.
    fn covered_at(&self, bulk: &Inst, access: &Access) -> Option<i64> {
        let span = self.aliasing.span(self.body, bulk, 0);
        let Overlap::At(offset @ 0..) = self.aliasing.overlap(self.body, &span, &access.location) else { return None };
        (offset as u64 + access.location.size? <= span.size?).then_some(offset)
    }

    fn constant_at(&self, access: &Access) -> Option<u64> {
        let (Op::Address(symbol), true) = (self.body[access.location.base].op, access.location.indices.is_empty())
        else {
            return None;
        };
        let (module, offset) = (&self.cx.module, u64::try_from(access.location.offset).ok()?);
        match module.read_only_image(symbol).filter(|_| is_number(access.ty))?.load(&module.types, access.ty, offset)? {
            irc_ir::Constant::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// What a load gives, if a `memset` of a constant has covered it.
    fn filled(&self, memset: &Inst, access: &Access) -> Option<u64> {
        let byte = self.covered_at(memset, access).and(self.body.as_bits(memset.args[1]))? & 0xff;
        let is_scalar = is_number(access.ty) || (byte == 0 && self.cx.module.types.is_address(access.ty));
        let bits = if access.ty == irc_ir::Type::BOOL { (byte != 0).into() } else { byte * (u64::MAX / 0xff) };
        is_scalar.then_some(bits)
    }

    /// Scans the first `end` accesses of a block backwards. `Ok(None)` means that the search goes on above it.
    pub fn scan(&mut self, access: &Access, block: Block, end: usize) -> Result<Option<Source>, Blocked> {
        for (position, &earlier) in self.accesses.in_block(block)[..end].iter().enumerate().rev() {
            self.budget = self.budget.checked_sub(1).ok_or(Blocked::ByWrite)?;
            if let Some(original) = self.copied_from(earlier, access) {
                let constant = self.constant_at(&original).map(Content::Bits);
                let content = constant.or_else(|| Some(self.scan(&original, block, position).ok()??.content));
                // The value is available only after the copy, because the load may lie between the copy and the store
                // before it.
                return content.map(|content| Some(Source { after: earlier, content })).ok_or(Blocked::ByWrite);
            }
            if let Some(source) = self.effect_of(earlier, access)? {
                return Ok(Some(source));
            }
        }
        self.budget = self.budget.checked_sub(1).ok_or(Blocked::ByWrite)?;
        // Above the definition of the address, its values would belong to an earlier iteration.
        let is_top = block == Block::ENTRY || access.location.inputs().any(|input| self.homes[input] == block);
        if is_top { Err(Blocked::ByAddress) } else { Ok(None) }
    }

    /// Finds a source on every path to the end of `from`.
    fn sources_above(
        &mut self,
        access: &Access,
        from: Block,
        sources: &mut SmallVec<[Source; 2]>,
    ) -> Result<(), Blocked> {
        let mut pending: SmallVec<[Block; 8]> = [from].as_slice().into();
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.visited[block], self.search) == self.search {
                continue;
            }
            match self.scan(access, block, self.accesses.in_block(block).len())? {
                Some(source) if !sources.contains(&source) => sources.push(source),
                Some(_) => {}
                None if self.cfg.incoming(block).len() > self.budget => return Err(Blocked::ByWrite),
                None => pending.extend(self.cfg.incoming(block).iter().map(|edge| edge.from)),
            }
        }
        Ok(())
    }

    pub fn already_holds(&mut self, stored: Value, access: &Access, block: Block, position: usize) -> bool {
        self.budget = BUDGET / 8;
        let is_exact = access.ty.is_int() || access.ty.is_pointer();
        is_exact
            && matches!(self.scan(access, block, position), Ok(Some(source)) if source.content == Content::Within(stored, 0))
    }

    pub fn plan(
        &mut self,
        load: Value,
        access: &Access,
        block: Block,
        position: usize,
        dominators: &Dominators,
    ) -> Option<Plan> {
        let mut plan = Plan { load, sources: SmallVec::new(), missing: None, first_iteration: Vec::new() };
        (self.budget, self.search) = (BUDGET, self.search + 1);
        match self.scan(access, block, position) {
            Ok(Some(source)) => return Some(Plan { sources: [source].as_slice().into(), ..plan }),
            Err(Blocked::ByAddress) if self.cx.phase != Phase::Early => return self.plan_carried(load, access, block),
            Err(_) => return None,
            Ok(None) => {}
        }
        let incoming = self.cfg.incoming(block);
        for &edge in incoming {
            let known = plan.sources.len();
            if self.sources_above(access, edge.from, &mut plan.sources).is_err() {
                // The failed search has marked blocks whose sources it is about to drop.
                (plan.missing.is_none() && incoming.len() > 1).then_some(())?;
                plan.sources.truncate(known);
                (plan.missing, self.search, self.budget) = (Some(edge), self.search + 1, BUDGET / 2);
            }
        }
        // The load moves up to the one edge that lacks the value. That is safe only if the edge always led to the load.
        let address = self.body[load].args[0];
        let can_move = |edge: EdgeRef| {
            let mut before = self.body[block].insts.iter().take_while(|&&value| value != load);
            let has_address = self.homes[address] != block && dominators.dominates(self.homes[address], edge.from);
            has_address
                && !self.cfg.is_retreating(edge.from, block)
                && before.all(|&value| always_continues(self.cx, self.body, value))
        };
        plan.sources.retain(|source| source.after != load);
        (plan.missing.is_none_or(can_move) && !plan.sources.is_empty()).then_some(plan)
    }

    /// Plans a load, in a loop of one block, of what the previous iteration has stored.
    fn plan_carried(&mut self, load: Value, access: &Access, block: Block) -> Option<Plan> {
        let body = self.body;
        let &[entry, back] = self.cfg.incoming(block) else { return None };
        let mut before = body[block].insts.iter().take_while(|&&value| value != load);
        if back.from != block || entry.from == block || self.homes[access.location.base] == block {
            return None;
        }
        // The same bytes, in terms of the previous iteration's induction variables.
        let mut earlier = access.clone();
        for &(index, scale) in access.location.indices.iter().filter(|index| self.homes[index.0] == block) {
            let position = body[block].params.iter().position(|&param| param == index)?;
            let (Math::Add, &[from, step]) = body.as_math(body.edge(back).args[position])? else { return None };
            let step = body.as_bits(step).filter(|_| from == index)? as i64;
            earlier.location.offset = earlier.location.offset.wrapping_add(step.wrapping_mul(scale));
        }
        self.budget = BUDGET;
        let source = self.scan(&earlier, block, self.accesses.in_block(block).len()).ok()??;
        // Forwarding a value that was only loaded would add a dependence between iterations, and prevent vectorization.
        let is_stored = self.accesses.of(source.after).is_some_and(|other| other.stored.is_some());
        // A store that comes before the load in the block would overwrite the previous iteration's value too early.
        if !is_stored || !before.all(|&value| value != source.after && always_continues(self.cx, body, value)) {
            return None;
        }
        let (mut first_iteration, mut pending) = (Vec::new(), vec![body[load].args[0]]);
        while let Some(value) = pending.pop() {
            if self.homes[value] == block {
                let position = body[block].params.iter().position(|&param| param == value);
                (first_iteration.len() < 32 && (body[value].op.is_pure() || body[value].op == Op::Param))
                    .then_some(())?;
                first_iteration.push((value, position.map(|position| body.edge(entry).args[position])));
                pending.extend(&body[value].args);
            }
        }
        Some(Plan { load, sources: [source].as_slice().into(), missing: Some(entry), first_iteration })
    }
}
