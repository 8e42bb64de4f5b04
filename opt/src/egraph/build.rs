//! Adds the instructions of a region to the e-graph, in dominator-tree order, and evaluates its constant calls.

use super::analysis::Graph;
use super::canonical::cannot_fail;
use super::eager::Added;
use super::node::Node;
use super::regions::{LARGEST, Region, Role};
use super::sleepers::{Sleepers, variables};
use super::{analysis, eager};
use crate::egraph::analysis::Classes;
use crate::evaluation::Verdict;
use crate::records::Justification;
use egg::Id;
use irc_ir::{Block, Body, Constant, Exit, Flags, FuncId, Math, Op, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Returns whether it cut a block short at a call that must throw.
pub(super) fn build(graph: &mut Graph, body: &mut Body, region: &mut Region, sleepers: Option<Sleepers>) -> bool {
    let blocks = region.blocks().to_vec();
    let fields = FxHashMap::with_capacity_and_hasher(body.values.len().min(LARGEST) / 4, FxBuildHasher);
    let (pinned, throws) = Default::default();
    let mut builder = GraphBuilder { graph, body, region, sleepers, pinned, fields, throws };
    for block in blocks {
        builder.body[block].insts.iter().for_each(|&value| builder.inst(value, block));
    }
    let throws = builder.throws;
    // What follows a throw may be used in blocks that are now unreachable, so it moves to one of its own.
    for &(block, value, name, site) in throws.iter().rev() {
        let thrower = graph.analysis.cx.module.functions[site.function].instance.method;
        let loc = body.inlined_loc(&Body::default(), thrower, site.loc, body[value].loc);
        let position = body[block].insts.iter().take_while(|&&other| other != value).count();
        let (insts, exit) = (body[block].insts.split_off(position), Exit::throw(name, loc));
        let (exit, rest) = (std::mem::replace(&mut body[block].exit, exit), body.add_block(irc_ir::Name::NONE));
        (body[rest].insts, body[rest].exit) = (insts, exit);
    }
    !throws.is_empty()
}

struct GraphBuilder<'a, 'w, 'c, 'd> {
    graph: &'a mut Graph<'w, 'c>,
    body: &'a Body,
    region: &'a mut Region<'d>,
    sleepers: Option<Sleepers>,
    /// The latest instance of each instruction that keeps its place, but that need not be repeated once it has run.
    pinned: FxHashMap<Node, (Value, Block)>,
    /// The same for the addresses of fields, by the first value that is known to equal their base.
    fields: FxHashMap<(Op, Value), (Value, Block)>,
    throws: Vec<(Block, Value, irc_ir::StrId, irc_interp::StackEntry)>,
}

impl GraphBuilder<'_, '_, '_, '_> {
    fn class(&mut self, value: Value) -> Id {
        let woken = self.sleepers.as_mut().map(|sleepers| sleepers.wake(self.body, &self.region.roles, value));
        for woken in woken.unwrap_or_default() {
            let node = self.node(woken);
            let role = self.add_unchanged(node);
            self.assign(woken, role);
        }
        match self.region.roles[value] {
            Role::Skeleton(Some(id))
            | Role::Floating(id)
            | Role::Unchanged(id)
            | Role::Known(id)
            | Role::Redundant(id) => self.graph.find(id),
            _ => {
                let inst = &self.body[value];
                let id = self.graph.add(if inst.op.is_constant() {
                    Node::new(inst.op, inst.ty, &[])
                } else {
                    Node::leaf(value, inst.ty)
                });
                if let Some(constant) = self.region.constants.get(&value) {
                    self.graph.class_mut(id).constant = Some(constant.clone());
                }
                self.assign(value, Role::Skeleton(Some(id)));
                self.name(id, value);
                id
            }
        }
    }

    fn assign(&mut self, value: Value, role: Role) {
        self.region.roles[value] = role;
        self.region.assigned.push(value);
        if let Role::Floating(class) | Role::Unchanged(class) = role {
            self.name(class, value);
        }
    }

    fn name(&mut self, class: Id, value: Value) {
        self.graph.class_mut(class).name.get_or_insert(value);
    }

    fn node(&mut self, value: Value) -> Node {
        let inst = &self.body[value];
        let mut node = Node::new(inst.op, inst.ty, &[]);
        inst.args.iter().for_each(|&arg| node.args.push(self.class(arg)));
        self.graph.analysis.trace.iter_mut().for_each(|trace| _ = trace.written.insert(value, node.clone()));
        node
    }

    fn constant(&mut self, value: Value) -> Option<Constant> {
        let is_leaf = matches!(self.region.roles[value], Role::Skeleton(_)) && !self.body[value].op.is_constant();
        let class = (!is_leaf || self.region.constants.contains_key(&value)).then(|| self.class(value))?;
        self.graph.class(class).constant.clone()
    }

    fn is_unchanged(&self, value: Value) -> bool {
        let is_unchanged = |arg: Value| matches!(self.region.roles[arg], Role::Skeleton(_) | Role::Unchanged(_));
        self.sleepers.is_some() && self.body.is_settled(value) && variables(self.body, value).all(is_unchanged)
    }

    /// Adds the node of an unchanged instruction, and tries no rule on it. If the graph has an equal node already, the instruction
    /// may be redundant, so the extractor must consider replacing it.
    fn add_unchanged(&mut self, node: Node) -> Role {
        match eager::add_as_it_is(self.graph, node) {
            Added::New(class) => Role::Unchanged(class),
            Added::Known(class) => Role::Floating(class),
        }
    }

    fn falls_asleep(&mut self, value: Value, block: Block) -> bool {
        let (body, Region { roles, dominators, .. }) = (self.body, &*self.region);
        self.is_unchanged(value)
            && self.sleepers.as_mut().is_some_and(|sleepers| sleepers.try_add(body, (roles, dominators), value, block))
    }

    fn inst(&mut self, value: Value, block: Block) {
        let inst = &self.body[value];
        if self.graph.analysis.cx.countdown.is_some() {
            self.graph.analysis.cx.loc = self.body.origin(inst.loc);
        }
        let role = match inst.op {
            Op::Copy => Role::Redundant(self.class(inst.args[0])),
            Op::Math(math @ (Math::Eq | Math::Ne)) if self.are_distinct(inst.args[0], inst.args[1]) => {
                Role::Redundant(self.graph.add(Node::bits(inst.ty, (math == Math::Ne).into())))
            }
            _ if self.falls_asleep(value, block) => return,
            // With `contract` or `reassoc`, the result may differ from that of the plain operation, so the two must not share a
            // class.
            Op::Math(_) | Op::Lanes(_)
                if inst.flags.intersects(Flags::INEXACT)
                    && !inst.args.iter().all(|&arg| self.constant(arg).is_some()) =>
            {
                return;
            }
            // No rule looks into the address of a field, so it only needs numbering, which is cheaper outside the graph.
            Op::Field(owner, index)
                if self.graph.analysis.cx.module.types.member(owner, index.into()).1 != 0
                    && self.constant(inst.args[0]).is_none() =>
            {
                let Some(earlier) = self.earlier_field(value, block) else { return };
                // Give both fields a node, so that the trace can show them.
                _ = [earlier, value].map(|field| self.node(field));
                Role::Redundant(self.class(earlier))
            }
            op if op.is_pure() || op.is_checked() => {
                let node = self.node(value);
                if self.is_unchanged(value) {
                    self.add_unchanged(node)
                } else if cannot_fail(self.graph, &node) {
                    Role::Floating(eager::add(self.graph, node))
                } else {
                    self.pin(node, value, block)
                }
            }
            Op::Load if !inst.is_volatile() => {
                let address = self.constant(inst.args[0]);
                match address.and_then(|address| analysis::load(&self.graph.analysis.cx.module, inst.ty, &address)) {
                    Some(_) => {
                        let node = self.node(value);
                        Role::Floating(eager::add(self.graph, node))
                    }
                    None => return,
                }
            }
            Op::Call(callee) => self.call(value, callee, block),
            Op::Thread(..) | Op::KernelState => {
                let node = self.node(value);
                self.pin(node, value, block)
            }
            _ => return,
        };
        self.assign(value, role);
    }

    /// Whether two addresses must differ, because one is a fresh allocation and the other is an older address or
    /// another allocation.
    fn are_distinct(&self, a: Value, b: Value) -> bool {
        let (body, cx) = (self.body, &self.graph.analysis.cx);
        let is_made = |value: Value| match body[value].op {
            Op::Alloca(ty, _) => cx.module.types.size(ty) > 0,
            Op::Call(callee) => cx.facts[callee].returns_new_object,
            op => op == Op::New,
        };
        let is_older = |value: Value| {
            body[value].op.is_constant()
                || (cx.module.types.is_reference(body.ty(value)) && body.params().contains(&value))
        };
        a != b && [(a, b), (b, a)].into_iter().any(|(made, other)| is_made(made) && (is_made(other) || is_older(other)))
    }

    /// The address of the same field, if one dominates this one.
    fn earlier_field(&mut self, value: Value, block: Block) -> Option<Value> {
        let inst = &self.body[value];
        let base = match self.region.roles[inst.args[0]] {
            Role::Floating(class) | Role::Unchanged(class) | Role::Redundant(class) => self.graph.class(class).name,
            _ => None,
        };
        let latest = self.fields.entry((inst.op, base.unwrap_or(inst.args[0]))).or_insert((value, block));
        if !self.region.dominators.dominates(latest.1, block) {
            *latest = (value, block);
        }
        Some(latest.0).filter(|&earlier| earlier != value)
    }

    fn pin(&mut self, node: Node, value: Value, block: Block) -> Role {
        match self.pinned.get(&node) {
            Some(&(earlier, home)) if self.region.dominators.dominates(home, block) => {
                Role::Redundant(self.class(earlier))
            }
            _ => {
                self.pinned.insert(node, (value, block));
                Role::Skeleton(None)
            }
        }
    }

    fn call(&mut self, value: Value, callee: FuncId, block: Block) -> Role {
        let inst = &self.body[value];
        let args: Option<Vec<Constant>> = inst.args.iter().map(|&arg| self.constant(arg)).collect();
        let cx = &self.graph.analysis.cx;
        if let Some(args) = args.filter(|_| cx.may_evaluate() && cx.take_step(|| Some(Justification::Evaluated))) {
            // Adding the node is what evaluates it. The verdict is then remembered, and says why if it failed.
            let node = self.node(value);
            let class = eager::add(self.graph, node);
            let verdict = self.graph.analysis.cx.report_evaluation(self.body, value, callee, args);
            match &*verdict {
                Verdict::Returns(..) if inst.ty.is_value() => return Role::Redundant(class),
                Verdict::Returns(..) => return Role::Removable,
                Verdict::Throws(name, site, _) if !inst.flags.contains(Flags::MUST_FOLD) => {
                    self.throws.push((block, value, *name, *site))
                }
                _ => {}
            }
        }
        let cx = &self.graph.analysis.cx;
        if let Some(op) = cx.facts[callee].constant_result {
            return Role::Known(self.graph.add(Node::new(op, inst.ty, &[])));
        }
        if !cx.summaries[callee].is_reusable() {
            return Role::Skeleton(None);
        }
        let floats = cx.rules_match(callee) && !inst.flags.contains(Flags::MUST_FOLD);
        let node = self.node(value);
        if floats {
            return Role::Floating(eager::add(self.graph, node));
        }
        match self.pin(node, value, block) {
            Role::Redundant(class) => {
                self.graph.analysis.cx.report_reuse(self.body, value, callee);
                if inst.ty.is_value() { Role::Redundant(class) } else { Role::Removable }
            }
            role => role,
        }
    }
}
