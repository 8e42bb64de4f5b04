//! The e-graph pass: folding, evaluation, rewriting and value numbering in one walk.
//!
//! Instructions that are pure and cannot fail become nodes. The rest, the skeleton, keep their places and are leaves.
//! Afterwards each instruction is replaced, where it stands, by the cheapest form that can be computed there.

mod eager;
mod extract;
mod flags;
mod knowledge;
mod node;
mod paths;
mod picture;
mod regions;
mod saturate;
mod search;
mod trace;
mod vector;

use crate::evaluation::Verdict;
use crate::records::{EGraph, Ground, Record, Topic};
use crate::work::Work;
use egg::{Id, Runner};
use irc_ir::{Block, Body, Constant, Exit, Flags, FuncId, Math, Op, Value};
use knowledge::{Classes, Graph, Knowledge};
use node::Node;
use regions::{Region, for_each_region};
use rustc_hash::FxHashMap;

/// What the walk has decided about a value.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It keeps its place. It has a class only if a node uses it.
    Skeleton(Option<Id>),
    /// It may give way to any form in its class.
    Floating(Id),
    /// It keeps its place, but its result is known to be that of a class.
    Known(Id),
    /// It goes, since its class has the same value and it does nothing else that matters.
    Redundant(Id),
    /// A call with no result that evaluation has shown to do nothing.
    Idle,
}

pub(crate) fn rewrite(work: &mut Work, body: &mut Body) -> bool {
    for_each_region(body, |body, region| {
        let mut graph = Graph::new(Knowledge::new(work, body));
        build(&mut graph, body, region) | write_back(graph, body, region)
    })
}

pub(crate) fn saturate(work: &mut Work, body: &mut Body) -> bool {
    for_each_region(body, |body, region| {
        let mut runner = Runner::new(Knowledge::new(work, body));
        let cut = build(&mut runner.egraph, body, region);
        runner.egraph.analysis.work.at.1 = irc_ir::Loc::NONE;
        write_back(saturate::saturate(runner), body, region) | cut
    })
}

fn write_back(graph: Graph, body: &mut Body, region: &mut Region) -> bool {
    let work = &graph.analysis.work;
    if work.is_blocked {
        region.close(&graph, body);
        return false;
    }
    let picture =
        || Record::EGraph(EGraph { function: work.name(), pass: work.at.0, classes: picture::classes(&graph) });
    let picture = work.watches(Topic::EGraphs).then(picture);
    let (changed, records) = extract::extract(&graph, body, region);
    region.close(&graph, body);
    graph.analysis.work.outcome.log.records.extend(picture.into_iter().chain(records));
    changed
}

/// Returns whether it cut a block short at a call that must throw.
fn build(graph: &mut Graph, body: &mut Body, region: &mut Region) -> bool {
    let blocks = region.blocks().to_vec();
    let mut walk = Walk { graph, body, region, pinned: FxHashMap::default(), throws: Vec::new() };
    for block in blocks {
        walk.body[block].insts.iter().for_each(|&value| walk.inst(value, block));
    }
    let throws = walk.throws;
    // What follows a throw may be used in blocks that are now unreachable, so it moves to one of its own.
    for &(block, value, name) in throws.iter().rev() {
        let position = body[block].insts.iter().take_while(|&&other| other != value).count();
        let (insts, exit) = (body[block].insts.split_off(position), Exit::throw(name, body[value].loc));
        let (exit, rest) = (std::mem::replace(&mut body[block].exit, exit), body.add_block(irc_ir::Name::NONE));
        (body[rest].insts, body[rest].exit) = (insts, exit);
    }
    !throws.is_empty()
}

struct Walk<'a, 'w, 'c> {
    graph: &'a mut Graph<'w, 'c>,
    body: &'a Body,
    region: &'a mut Region,
    /// The last run of each instruction that may fail, but that need not run again once it has succeeded.
    pinned: FxHashMap<Node, (Value, Block)>,
    throws: Vec<(Block, Value, irc_ir::StrId)>,
}

impl Walk<'_, '_, '_> {
    fn class(&mut self, value: Value) -> Id {
        match self.region.roles[value] {
            Role::Skeleton(Some(id)) | Role::Floating(id) | Role::Known(id) | Role::Redundant(id) => {
                self.graph.find(id)
            }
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
        self.region.cast.push(value);
    }

    fn name(&mut self, class: Id, value: Value) {
        if self.graph.analysis.trace.is_some() {
            self.graph.class_mut(class).name.get_or_insert(value);
        }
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

    fn inst(&mut self, value: Value, block: Block) {
        let inst = &self.body[value];
        if self.graph.analysis.work.countdown.is_some() {
            self.graph.analysis.work.at.1 = self.body.origin(inst.loc);
        }
        let role = match inst.op {
            Op::Copy => Role::Redundant(self.class(inst.args[0])),
            Op::Math(math @ (Math::Eq | Math::Ne)) if self.are_distinct(inst.args[0], inst.args[1]) => {
                Role::Redundant(self.graph.add(Node::bits(inst.ty, (math == Math::Ne).into())))
            }
            // Its value may differ from that of the same operation unmarked, so the two must not share a class.
            Op::Math(_) | Op::Lanes(_)
                if inst.flags.contains(Flags::CONTRACT)
                    && !inst.args.iter().all(|&arg| self.constant(arg).is_some()) =>
            {
                return;
            }
            // No rule looks into the address of a field, so it only needs numbering, which is cheaper outside the graph.
            Op::Field(owner, index)
                if self.graph.analysis.work.module.types.member(owner, index.into()).1 != 0
                    && self.constant(inst.args[0]).is_none() =>
            {
                let node = self.node(value);
                self.pin(node, value, block)
            }
            op if op.is_pure() || op.is_checked() => {
                let node = self.node(value);
                if eager::cannot_fail(self.graph, &node) {
                    Role::Floating(eager::add(self.graph, node))
                } else {
                    self.pin(node, value, block)
                }
            }
            Op::Load if !inst.is_volatile() => {
                let address = self.constant(inst.args[0]);
                match address.and_then(|address| knowledge::load(&self.graph.analysis.work.module, inst.ty, &address)) {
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
        if let Role::Floating(class) = role {
            self.name(class, value);
        }
    }

    /// Whether two addresses differ because one is that of something made here, and the other that of something else.
    fn are_distinct(&self, a: Value, b: Value) -> bool {
        let (body, work) = (self.body, &self.graph.analysis.work);
        let is_made = |value: Value| match body[value].op {
            Op::Alloca(ty, _) => work.module.types.size(ty) > 0,
            Op::Call(callee) => work.constructors.contains(&callee),
            op => op == Op::New,
        };
        let is_older = |value: Value| {
            body[value].op.is_constant()
                || (work.module.types.is_reference(body.ty(value)) && body.params().contains(&value))
        };
        a != b && [(a, b), (b, a)].into_iter().any(|(made, other)| is_made(made) && (is_made(other) || is_older(other)))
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
        let work = &self.graph.analysis.work;
        if let Some(args) = args.filter(|_| work.may_evaluate() && work.take_step(|| Some(Ground::Evaluated))) {
            // Adding the node is what evaluates it. The verdict is then remembered, and says why if it failed.
            let node = self.node(value);
            let class = eager::add(self.graph, node);
            let verdict = self.graph.analysis.work.report_evaluation(self.body, value, callee, args);
            match &*verdict {
                Verdict::Returns(..) if inst.ty.is_value() => return Role::Redundant(class),
                Verdict::Returns(..) => return Role::Idle,
                Verdict::Throws(name, _) if !inst.flags.contains(Flags::MUST_FOLD) => {
                    self.throws.push((block, value, *name))
                }
                _ => {}
            }
        }
        let work = &self.graph.analysis.work;
        if let Some(&op) = work.constant_results.get(&callee) {
            return Role::Known(self.graph.add(Node::new(op, inst.ty, &[])));
        }
        if !work.summaries[callee].is_reusable() {
            return Role::Skeleton(None);
        }
        let node = self.node(value);
        match self.pin(node, value, block) {
            Role::Redundant(class) => {
                self.graph.analysis.work.report_reuse(self.body, value, callee);
                if inst.ty.is_value() { Role::Redundant(class) } else { Role::Idle }
            }
            role => role,
        }
    }
}
