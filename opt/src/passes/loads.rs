//! Load forwarding. From each load, a bounded search goes back along every path to what its bytes last held.

mod accesses;
mod carried;

pub(super) use accesses::Accesses;

use super::promote_whole_slots;
use crate::edit::{Emitter, always_continues, block_on, can_extract, is_number, new_slot, place_slots, store};
use crate::work::Work;
use irc_analysis::{Access, Aliasing, Overlap};
use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, Inst, Name, Op, Replacements, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many accesses and blocks one search may look at.
const BUDGET: usize = 200;

/// Where a load's value can be had: just after the instruction `after`.
#[derive(Clone, Copy, PartialEq)]
struct Source {
    after: Value,
    content: Content,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// So many bytes into this value.
    Within(Value, u64),
    Bits(u64),
}

/// Why a search cannot go on.
enum Blocked {
    /// Something may have changed the bytes, or the search has taken too long.
    ByWrite,
    /// It has reached the start of the function, or of the block that defines the address.
    ByAddress,
}

struct Plan {
    load: Value,
    sources: SmallVec<[Source; 2]>,
    /// An edge into the load's block on which the value is not known, and is to be loaded instead.
    missing: Option<EdgeRef>,
    /// If the address is computed in the load's block: the instructions that do that, and what the parameters are on
    /// the `missing` edge.
    first_trip: Vec<(Value, Option<Value>)>,
}

struct Search<'a> {
    work: &'a Work<'a>,
    body: &'a Body,
    cfg: &'a Cfg,
    aliasing: &'a Aliasing<'a>,
    accesses: &'a Accesses,
    homes: Arena<Value, Block>,
    /// The search in which each block was last scanned from its end.
    visited: Arena<Block, u32>,
    search: u32,
    budget: usize,
}

pub(super) fn forward_loads(work: &mut Work, body: &mut Body) -> bool {
    if !body.insts().any(|value| matches!(body[value].op, Op::Load | Op::GetField(_))) {
        return false;
    }
    let cfg = Cfg::new(body);
    let dominators = Dominators::new(body, &cfg);
    let aliasing = work.aliasing(body, &cfg.order);
    let accesses = Accesses::new(body, &aliasing);
    let (homes, visited) = (body.homes(), body.blocks.table(0));
    let mut search = Search {
        work,
        body,
        cfg: &cfg,
        aliasing: &aliasing,
        accesses: &accesses,
        homes,
        visited,
        search: 0,
        budget: 0,
    };
    let (mut plans, mut idle_stores) = (Vec::new(), body.values.table(false));
    for &block in &cfg.order {
        for (position, &value) in accesses.in_block(block).iter().enumerate() {
            let Some(access) = accesses.of(value).filter(|_| accesses.has_company(value)) else { continue };
            match access.stored {
                None => plans.extend(search.plan(value, access, block, position, &dominators)),
                Some(stored) => idle_stores[value] = search.already_holds(stored, access, block, position),
            }
        }
    }
    let changed = !plans.is_empty() || idle_stores.values().any(|&idle| idle);
    if changed {
        apply(work, body, plans);
        body.retain_insts(|value| idle_stores.get(value) != Some(&true));
    }
    changed
}

impl Search<'_> {
    /// What an earlier instruction means for an access: `Ok(None)` if nothing, and an error if it may change its bytes.
    fn effect_of(&self, earlier: Value, access: &Access) -> Result<Option<Source>, Blocked> {
        let (body, types, location) = (self.body, &self.work.module.types, &access.location);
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
                // A loaded `bool` has forgotten which byte it was.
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

    /// The bytes that a copy took, if it wrote all those of an access.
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
        let (module, offset) = (&self.work.module, u64::try_from(access.location.offset).ok()?);
        match module.read_only_image(symbol).filter(|_| is_number(access.ty))?.load(&module.types, access.ty, offset)? {
            irc_ir::Constant::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// What a load gives, if a `memset` of a constant has covered it.
    fn filled(&self, memset: &Inst, access: &Access) -> Option<u64> {
        let byte = self.covered_at(memset, access).and(self.body.as_bits(memset.args[1]))? & 0xff;
        let is_scalar = is_number(access.ty) || (byte == 0 && self.work.module.types.is_address(access.ty));
        let bits = if access.ty == irc_ir::Type::BOOL { (byte != 0).into() } else { byte * (u64::MAX / 0xff) };
        is_scalar.then_some(bits)
    }

    /// Scans the first `end` accesses of a block backwards. `Ok(None)` means that the search goes on above it.
    fn scan(&mut self, access: &Access, block: Block, end: usize) -> Result<Option<Source>, Blocked> {
        for (position, &earlier) in self.accesses.in_block(block)[..end].iter().enumerate().rev() {
            self.budget = self.budget.checked_sub(1).ok_or(Blocked::ByWrite)?;
            if let Some(original) = self.copied_from(earlier, access) {
                let constant = self.constant_at(&original).map(Content::Bits);
                let content = constant.or_else(|| Some(self.scan(&original, block, position).ok()??.content));
                // The value arrives only with the copy, and the load may stand between that and the store before it.
                return content.map(|content| Some(Source { after: earlier, content })).ok_or(Blocked::ByWrite);
            }
            if let Some(source) = self.effect_of(earlier, access)? {
                return Ok(Some(source));
            }
        }
        self.budget = self.budget.checked_sub(1).ok_or(Blocked::ByWrite)?;
        // Above the definition of the address, the same names would mean another address.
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

    fn already_holds(&mut self, stored: Value, access: &Access, block: Block, position: usize) -> bool {
        self.budget = BUDGET / 8;
        let is_exact = access.ty.is_int() || access.ty.is_pointer();
        is_exact
            && matches!(self.scan(access, block, position), Ok(Some(source)) if source.content == Content::Within(stored, 0))
    }

    fn plan(
        &mut self,
        load: Value,
        access: &Access,
        block: Block,
        position: usize,
        dominators: &Dominators,
    ) -> Option<Plan> {
        let mut plan = Plan { load, sources: SmallVec::new(), missing: None, first_trip: Vec::new() };
        (self.budget, self.search) = (BUDGET, self.search + 1);
        match self.scan(access, block, position) {
            Ok(Some(source)) => return Some(Plan { sources: [source].as_slice().into(), ..plan }),
            Err(Blocked::ByAddress) if self.work.is_late => return self.plan_carried(load, access, block),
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
        // The load moves up to the one edge that lacks the value, which it must have been certain to follow.
        let address = self.body[load].args[0];
        let can_move = |edge: EdgeRef| {
            let mut before = self.body[block].insts.iter().take_while(|&&value| value != load);
            let has_address = self.homes[address] != block && dominators.dominates(self.homes[address], edge.from);
            has_address
                && !self.cfg.is_retreating(edge.from, block)
                && before.all(|&value| always_continues(self.work, self.body, value))
        };
        plan.sources.retain(|source| source.after != load);
        (plan.missing.is_none_or(can_move) && !plan.sources.is_empty()).then_some(plan)
    }
}

fn apply(work: &Work, body: &mut Body, plans: Vec<Plan>) {
    let mut replacements = Replacements::default();
    let mut inserted: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut edge_blocks: FxHashMap<EdgeRef, Block> = FxHashMap::default();
    let mut slots = Vec::new();
    for Plan { load, sources, missing, first_trip } in plans {
        let (ty, loc) = (body.ty(load), body[load].loc);
        let slot = (sources.len() > 1 || missing.is_some()).then(|| new_slot(body, ty, body.name(load)));
        for source in sources {
            let mut out = Vec::new();
            let mut emitter = Emitter { body, module: &work.module, out: &mut out, loc };
            let value = match source.content {
                Content::Within(value, offset) => emitter.extract(value, offset, ty),
                Content::Bits(bits) => emitter.body.constant(ty, bits),
            };
            match slot {
                Some(slot) => {
                    out.push(body.add(store(slot, value), Name::NONE));
                    inserted.entry(source.after).or_default().extend(out);
                }
                // A single source dominates the load, so the value can be computed where the load stood, ahead of
                // whatever other plans have put there to use it.
                None => {
                    inserted.entry(load).or_default().splice(..0, out);
                    replacements.insert(load, value);
                }
            }
        }
        let Some(slot) = slot else { continue };
        if let Some(edge) = missing {
            let block = *edge_blocks.entry(edge).or_insert_with(|| block_on(body, edge));
            let mut moved = body[load].clone();
            moved.args[0] = carried::address_on(body, moved.args[0], &first_trip, block);
            let moved = body.append(block, moved);
            body.append(block, store(slot, moved));
        }
        body[load] = Inst::new(Op::Load, ty, &[slot], loc);
        slots.push(slot);
    }
    for block in body.blocks.values_mut().filter(|block| block.insts.iter().any(|value| inserted.contains_key(value))) {
        let mut with_followers =
            |value: &Value| [*value].into_iter().chain(inserted.get(value).cloned().unwrap_or_default());
        block.insts = block.insts.iter().flat_map(&mut with_followers).collect();
    }
    body.apply(replacements);
    if !slots.is_empty() {
        place_slots(body, slots.into_iter().rev());
        promote_whole_slots(&work.module, body);
    }
}
