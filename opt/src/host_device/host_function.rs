//! Memory effects of the instructions in one host function, on both host and device memory.
//!
//! It answers the mod/ref questions of the host-device passes: whether an instruction may read, may write or must
//! overwrite a region, and whether a region can be observed after the function has ended.

use super::footprint::{Footprint, Pointer, Root};
use super::launch::Launch;
use super::origins::{Origin, origins};
use super::polynomial::Polynomial;
use super::remarks::{Obstacle, subject};
use crate::protocol::Context;
use crate::queries::always_continues;
use irc_analysis::{Aliasing, Facts, Location, Overlap};
use irc_ir::{
    Arena, Block, Body, Cfg, Dominators, Effect, Flags, FuncId, Geometry, Linkage, Op, OrderedMap, SideTables, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// There is one search for each copy and for each buffer that a launch writes, so a function with thousands of those
/// would take quadratic time. All searches share the first number of steps, but each gets at least the second.
const STEPS_OF_ALL_SEARCHES: usize = 200_000;
const LEAST_STEPS: usize = 128;

/// Some bytes of the host or of the device.
pub(crate) struct Region {
    pub root: Root,
    /// The start and the size. Without them the bytes may be any in the root.
    pub extent: Option<(Polynomial, Polynomial)>,
    /// How alias analysis knows the bytes, if they are the host's.
    on_host: Option<Location>,
}

impl Region {
    pub fn all_of(root: Root) -> Self {
        Self { root, extent: None, on_host: None }
    }

    /// Whether the description of the region uses this value, so that computing the value again would move the region.
    pub fn depends_on(&self, value: Value) -> bool {
        self.root == Root::Host(value)
            || self.extent.iter().any(|(start, size)| start.host_values().chain(size.host_values()).any(|v| v == value))
            || self.on_host.iter().any(|location| location.inputs().any(|input| input == value))
    }

    /// How far into `outer` this region starts, if it lies wholly inside.
    pub fn start_within(&self, outer: &Region) -> Option<u64> {
        let ((start, size), (outer_start, outer_size)) = (self.extent.as_ref()?, outer.extent.as_ref()?);
        let distance = start.minus(outer_start).as_size().filter(|_| self.root == outer.root)?;
        let fits = || Some(distance + size.as_size()? <= outer_size.as_size()?);
        ((distance == 0 && size == outer_size) || fits() == Some(true)).then_some(distance)
    }

    fn ends_before(&self, other: &Region) -> bool {
        let ends = || {
            let ((start, size), (other_start, _)) = (self.extent.as_ref()?, other.extent.as_ref()?);
            Some(size.as_size()? <= other_start.minus(start).as_size()?)
        };
        self.root == other.root && ends() == Some(true)
    }
}

/// A `to_device` or a `to_host`.
pub(crate) struct Transfer {
    pub target: Region,
    pub source: Region,
}

pub(crate) struct HostFunction<'a> {
    pub context: &'a Context,
    id: FuncId,
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub homes: Arena<Value, Block>,
    pub launches: OrderedMap<Value, (Launch, Footprint)>,
    pub transfers: OrderedMap<Value, Transfer>,
    /// How many instructions one search along the paths may look at.
    pub search_budget: usize,
    /// Where in its block each instruction stands.
    positions: Arena<Value, u32>,
    aliasing: Aliasing<'a>,
    /// Where each pointer that has been asked about comes from.
    origins: RefCell<FxHashMap<Value, Option<Vec<Origin>>>>,
    /// The allocations that only this function's own copies and launches can reach.
    private: FxHashSet<Value>,
    /// The launches that cannot throw `LaunchError`.
    within_limits: FxHashSet<Value>,
    /// Whether no code of the module runs once the function has ended.
    ends_program: bool,
}

impl<'a> HostFunction<'a> {
    pub fn new(context: &'a Context, id: FuncId) -> Self {
        let (module, body) = (&context.module, &context.module.functions[id].body);
        let cfg = context.analyses(id).cfg(body);
        let aliasing = Aliasing::new(module, id, body, &cfg.order, &context.summaries);
        let (dominators, homes) = (context.analyses(id).dominators(body), body.homes());
        let facts = Facts::new(body, cfg, dominators);
        let traced = |launch: Launch| {
            let most = launch.sizes.map(|size| facts.range(size, homes[launch.value]).umax);
            (launch.value, (launch.clone(), Footprint::new(context, body, &launch, most)))
        };
        let launches = Launch::all_in(body).into_iter().map(traced).collect();
        let transfer = |value: Value| {
            let inst = &body[value];
            let end = |at: usize| {
                let Pointer { root, offset, .. } = Pointer::of(module, body, inst.args[at]);
                let on_host = ((inst.op == Op::ToHost) == (at == 0)).then(|| aliasing.span(body, inst, at));
                Region { root, extent: offset.map(|offset| (offset, Polynomial::of(body, inst.args[2]))), on_host }
            };
            matches!(inst.op, Op::ToDevice | Op::ToHost).then(|| (value, Transfer { target: end(0), source: end(1) }))
        };
        let is_entered = |other: FuncId| module.is_root(other) || context.graph.address_taken[other];
        let mut positions = body.values.table(0);
        body.blocks.values().flat_map(|data| (0..).zip(&data.insts)).for_each(|(at, &value)| positions[value] = at);
        let mut host = Self {
            context,
            body,
            id,
            dominators,
            cfg,
            homes,
            origins: RefCell::default(),
            positions,
            search_budget: 0,
            launches,
            transfers: body.insts().filter_map(transfer).collect(),
            aliasing,
            private: FxHashSet::default(),
            within_limits: FxHashSet::default(),
            ends_program: module.is_main(id)
                && context.graph.callers[id].is_empty()
                && module.functions.keys().all(|other| other == id || !is_entered(other)),
        };
        (host.private, host.within_limits) = (host.find_private(), host.find_within_limits(&facts));
        let searches = host.transfers.len() + host.launches.values().map(|(_, it)| it.accesses.len()).sum::<usize>();
        host.search_budget = (STEPS_OF_ALL_SEARCHES / (1 + searches)).max(LEAST_STEPS);
        host
    }

    fn find_private(&self) -> FxHashSet<Value> {
        let body = self.body;
        let mut private: FxHashSet<Value> = body.insts().filter(|&value| body[value].op == Op::DeviceAlloc).collect();
        let mut held: Arena<Value, Vec<Value>> = body.values.table(Vec::new());
        for &block in &self.cfg.order {
            for &value in &body[block].insts {
                let mut given: Vec<Value> = body[value].args.iter().flat_map(|&arg| held[arg].clone()).collect();
                given.sort_unstable();
                given.dedup();
                match body[value].op {
                    Op::DeviceAlloc => held[value] = vec![value],
                    Op::Offset(_) | Op::Field(..) | Op::Make | Op::With(_) => held[value] = given,
                    Op::ToDevice | Op::ToHost | Op::DeviceFree => {}
                    Op::Math(math) if math.is_comparison() => {}
                    Op::Launch(..) if !self.launches[&value].1.has_untraced_addresses => {}
                    _ => given.iter().for_each(|buffer| _ = private.remove(buffer)),
                }
            }
            body[block].exit.uses().flat_map(|value| &held[value]).for_each(|buffer| _ = private.remove(buffer));
        }
        private
    }

    fn find_within_limits(&self, facts: &Facts) -> FxHashSet<Value> {
        // A launch is within the limits if one with the same sizes has passed. Launches come in reverse postorder.
        let mut latest_unchecked = FxHashMap::default();
        let is_within = |launch: &&Launch| {
            let most = launch.sizes.map(|size| facts.range(size, self.homes[launch.value]).umax as i64);
            let repeats = latest_unchecked.get(&launch.sizes).is_some_and(|&other| self.precedes(other, launch.value));
            let is_within = repeats || Geometry::new(most).is_some();
            latest_unchecked.extend((!is_within).then_some((launch.sizes, launch.value)));
            is_within
        };
        self.launches.values().map(|(launch, _)| launch).filter(is_within).map(|launch| launch.value).collect()
    }

    /// Whether every path to the second instruction passes the first.
    pub fn precedes(&self, first: Value, second: Value) -> bool {
        let (early, late) = (self.homes[first], self.homes[second]);
        if early == late {
            self.position(first) < self.position(second)
        } else {
            self.dominators.dominates(early, late)
        }
    }

    /// An obstacle that points to an instruction of this function.
    pub fn obstacle(&self, value: Value, what_it_does: &str) -> Obstacle {
        let text = format!("this {} {what_it_does}", subject(&self.context.module, self.body, value));
        Obstacle::at(self.body.origin(self.body[value].loc), text)
    }

    /// The position of an instruction in its block.
    pub fn position(&self, value: Value) -> usize {
        self.positions[value] as usize
    }

    pub fn is_private(&self, root: Root) -> bool {
        matches!(root, Root::Host(value) if self.private.contains(&value))
    }

    fn allocation(&self, root: Root) -> Option<Value> {
        if let Root::Host(value) = root { Some(value).filter(|&v| self.body[v].op == Op::DeviceAlloc) } else { None }
    }

    /// Whether two roots on the device may be one allocation.
    pub fn may_alias(&self, a: Root, b: Root) -> bool {
        let is_distinct = |root| self.allocation(root).is_some() || !matches!(root, Root::Host(_) | Root::Unknown);
        let predates = |old: Root, new: Root| {
            self.allocation(new).is_some() && matches!(old, Root::Host(value) if self.body.params().contains(&value))
        };
        let are_apart = self.is_private(a) || self.is_private(b) || predates(a, b) || predates(b, a);
        a == b || !(are_apart || (is_distinct(a) && is_distinct(b)) || self.have_other_origins(a, b))
    }

    fn have_other_origins(&self, a: Root, b: Root) -> bool {
        const MOST_QUERIES: usize = 64;
        let mut known = self.origins.borrow_mut();
        let mut of = |root| match root {
            Root::Host(value) if known.len() < MOST_QUERIES || known.contains_key(&value) => {
                known.entry(value).or_insert_with(|| origins(self.context, (self.id, value))).clone()
            }
            Root::Host(_) | Root::Unknown => None,
            _ => Some(Vec::new()),
        };
        of(a).zip(of(b)).is_some_and(|(a, b)| !a.iter().any(|one| b.iter().any(|other| one.may_be(other))))
    }

    /// The size of a root, if that is known.
    pub fn bytes_of(&self, root: Root) -> Option<Polynomial> {
        match root {
            Root::Global(id) => {
                self.context.module.extent(irc_ir::Symbol::Global(id)).map(|e| Polynomial::constant(e.size))
            }
            root => self.allocation(root).map(|buffer| Polynomial::of(self.body, self.body[buffer].args[0])),
        }
    }

    /// Whether a root is a variable, or a buffer that is certain to exist when an instruction runs.
    pub fn exists_at(&self, root: Root, value: Value) -> bool {
        let Root::Host(buffer) = root else { return matches!(root, Root::Global(_)) };
        let is_freed = |free: Value| {
            self.body[free].op == Op::DeviceFree
                && self.root_of(self.body[free].args[0]) == root
                && (self.cfg.has_cycle() || !self.precedes(value, free))
        };
        self.is_private(root) && !self.body[buffer].flags.contains(Flags::OR_NULL) && !self.body.insts().any(is_freed)
    }

    fn overlap(&self, a: &Region, b: &Region) -> bool {
        match (&a.on_host, &b.on_host) {
            (Some(a), Some(b)) => self.aliasing.overlap(self.body, a, b) != Overlap::None,
            (None, None) => self.may_alias(a.root, b.root) && !a.ends_before(b) && !b.ends_before(a),
            _ => false,
        }
    }

    pub fn reads(&self, value: Value, region: &Region) -> bool {
        self.accesses(value, region, false)
    }

    /// Freeing counts as writing.
    pub fn writes(&self, value: Value, region: &Region) -> bool {
        self.accesses(value, region, true)
    }

    fn accesses(&self, value: Value, region: &Region, writing: bool) -> bool {
        let (body, inst) = (self.body, &self.body[value]);
        if let Some(transfer) = self.transfers.get(&value) {
            return self.overlap(if writing { &transfer.target } else { &transfer.source }, region);
        }
        if let Some(location) = &region.on_host {
            return match self.aliasing.access(body, value) {
                Some(access) => {
                    access.stored.is_some() == writing
                        && self.aliasing.overlap(body, &access.location, location) != Overlap::None
                }
                None if writing => self.aliasing.may_write(body, value, location),
                None => self.aliasing.may_read(body, value, location),
            };
        }
        match inst.op {
            Op::Launch(..) => self.launches[&value].1.accesses.iter().any(|access| {
                (if writing { access.writes() } else { access.reads() })
                    && self.may_alias(access.pointer.root, region.root)
            }),
            Op::DeviceFree => writing && self.may_alias(self.root_of(inst.args[0]), region.root),
            _ if self.is_private(region.root) => false,
            Op::Call(callee) => {
                let summary = &self.context.summaries[callee];
                summary.needs_device_or_library || !summary.has(Effect::EffectFree) && self.may_synchronize(callee)
            }
            // It may hand the buffer over to another thread of the host, or take it from one.
            op => op.calls_indirectly() || op.ordering().is_some() || inst.is_volatile(),
        }
    }

    /// Whether a function may hand memory over to another thread of the host, or take it from one.
    fn may_synchronize(&self, id: FuncId) -> bool {
        self.context.summaries[id].writes.meets(irc_analysis::Memory::OTHER)
    }

    pub fn root_of(&self, pointer: Value) -> Root {
        Pointer::of(&self.context.module, self.body, pointer).root
    }

    /// Whether the instruction overwrites or frees every byte of the region, if it returns.
    pub fn overwrites(&self, value: Value, region: &Region) -> bool {
        let is_whole = |(start, size): &(Polynomial, Polynomial)| {
            *start == Polynomial::default() && self.bytes_of(region.root).as_ref() == Some(size)
        };
        let covers = |written: &Region| {
            written.root == region.root
                && written.root != Root::Object
                && (region.start_within(written).is_some() || written.extent.as_ref().is_some_and(is_whole))
        };
        match self.body[value].op {
            Op::ToDevice | Op::ToHost => covers(&self.transfers[&value].target),
            Op::DeviceFree => self.root_of(self.body[value].args[0]) == region.root,
            Op::Launch(kernel, _) if !self.body.ty(value).is_value() || self.has(kernel, Effect::Nothrow) => {
                let mut written = self.launches[&value].1.overwritten(region.root);
                written.any(|extent| covers(&Region { root: region.root, extent: Some(extent), on_host: None }))
            }
            _ => false,
        }
    }

    pub fn has(&self, id: FuncId, effect: Effect) -> bool {
        self.context.summaries[id].has(effect)
    }

    /// Whether the instruction after this one is certain to run.
    pub fn continues(&self, value: Value) -> bool {
        match self.body[value].op {
            Op::Launch(kernel, _) => {
                self.context.summaries[kernel].always_returns() && self.within_limits.contains(&value)
            }
            Op::ToDevice | Op::ToHost | Op::DeviceFree => true,
            _ => always_continues(self.context, self.body, value),
        }
    }

    pub fn may_throw(&self, value: Value) -> bool {
        match self.body[value].op {
            Op::Launch(kernel, _) => {
                let is_caught = self.body.ty(value).is_value();
                !self.within_limits.contains(&value) || !(is_caught || self.has(kernel, Effect::Nothrow))
            }
            Op::Call(callee) => !self.has(callee, Effect::Nothrow),
            _ => !self.continues(value),
        }
    }

    /// Whether other code may read the region after the function has returned or thrown.
    pub fn outlives(&self, region: &Region) -> bool {
        let module = &self.context.module;
        let exports_address =
            || module.globals.values().any(|g| g.linkage != Linkage::Internal && module.types.holds_address(g.ty));
        match region.root {
            Root::Global(id) => {
                module.globals[id].linkage != Linkage::Internal || !self.ends_program || exports_address()
            }
            Root::Host(value) if matches!(self.body[value].op, Op::Alloca(..)) => false,
            Root::Host(_) if region.on_host.is_none() && self.ends_program && !exports_address() => false,
            Root::Shared | Root::Local => false,
            root => !self.is_private(root),
        }
    }
}
