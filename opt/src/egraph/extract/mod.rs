//! Writes the e-graph back into the body.
//!
//! A class is known to be equal wherever its operands are defined, but it may hold a form whose operands are not defined
//! here. So forms are chosen at each instruction, among those that dominance allows, and the instruction as it was
//! written is always one of the choices.

mod explain;

use super::regions::Region;
use crate::egraph::analysis::{Classes, Graph};
use crate::egraph::canonical::{cannot_fail, resolve};
use crate::egraph::class::Class;
use crate::egraph::derivations::Derivations;
use crate::egraph::eager::LARGEST_MADE;
use crate::egraph::node::{Head, Node};
use crate::egraph::regions::Role;
use crate::options::Extraction;
use crate::records::{Record, Topic};
use egg::Id;
use irc_ir::{Arena, Block, Body, Dominators, Inst, Name, Op, Operands, Replacements, Value};

/// How many new instructions deep a replacement may be.
const DEPTH: u32 = 8;
const MOST_FORMS: usize = 24;

#[derive(Clone, Copy, Default)]
struct ClassState {
    /// The last value that was computed for the class, and its block.
    instance: Option<(Value, Block)>,
    /// What dropping that value would save. Nothing, if several instructions use it.
    saving: u32,
    /// The instruction for which `plan` was worked out.
    planned_for: Option<Value>,
    /// The cost of computing it here, and the position of the form to use.
    plan: Option<(u32, u32)>,
}

struct Extractor<'a, 'w, 'c> {
    graph: &'a Graph<'w, 'c>,
    body: &'a mut Body,
    dominators: &'a Dominators,
    states: Vec<ClassState>,
    worst: bool,
    block: Block,
    /// The instruction being replaced, and the new list of its block.
    current: Value,
    placed: Vec<Value>,
    replacements: Replacements,
    /// Present if rewrites are recorded.
    derivations: Option<Derivations<'a, 'w, 'c>>,
    records: Vec<Record>,
}

/// Returns whether anything changed, and the records of that.
pub(super) fn extract(graph: &Graph, body: &mut Body, region: &mut Region) -> (bool, Vec<Record>) {
    let Some(&current) = region.assigned.first() else { return (false, Vec::new()) };
    let (replacements, states) =
        (std::mem::take(&mut region.replacements), vec![ClassState::default(); graph.nodes().len()]);
    let Region { dominators, roles, uses, assigned, earlier, .. } = &*region;
    let worst = graph.analysis.cx.options.extraction == Extraction::Worst;
    let (block, placed) = (Block::ENTRY, Vec::new());
    let trace = graph.analysis.trace.as_ref().filter(|_| graph.analysis.cx.watches(Topic::Rewrites));
    let (derivations, records) = (trace.map(|trace| Derivations::new(graph, trace)), Vec::new());
    let mut extractor = Extractor {
        graph,
        body,
        dominators,
        states,
        worst,
        block,
        current,
        placed,
        replacements,
        derivations,
        records,
    };
    let mut changed = false;
    for (value, home) in assigned.iter().filter_map(|&value| Some((value, (*earlier.get(value)?)?))) {
        extractor.block = home;
        extractor.keep(value, roles[value]);
    }
    for &block in region.blocks() {
        extractor.block = block;
        for position in 0..extractor.body[block].params.len() {
            let param = extractor.body[block].params[position];
            extractor.keep(param, roles[param]);
        }
        let stays = |&value: &Value| roles[value] == Role::Skeleton(None);
        if extractor.body[block].insts.iter().all(stays) {
            continue;
        }
        let mut insts = std::mem::take(&mut extractor.body[block].insts);
        for value in insts.drain(..) {
            changed |= extractor.inst(value, roles, uses[value]);
        }
        insts.append(&mut extractor.placed);
        extractor.body[block].insts = insts;
    }
    let Extractor { replacements, records, .. } = extractor;
    region.replacements = replacements;
    (changed, records)
}

impl Extractor<'_, '_, '_> {
    fn state(&mut self, class: Id) -> &mut ClassState {
        &mut self.states[usize::from(class)]
    }

    /// Notes that a value in the current block computes the class.
    fn set_instance(&mut self, class: Id, value: Value, saving: u32) {
        *self.state(class) = ClassState { instance: Some((value, self.block)), saving, ..ClassState::default() };
    }

    fn keep(&mut self, value: Value, role: Role) {
        if let Role::Skeleton(Some(class)) = role
            && let class = self.graph.find(class)
            && self.available(class).is_none()
        {
            self.set_instance(class, value, 0);
        }
    }

    /// The value of the class that is available here. Blocks are visited in dominator-tree order, so only the last one
    /// can be.
    fn available(&self, class: Id) -> Option<Value> {
        let instance = self.states[usize::from(class)].instance;
        instance.filter(|&(_, home)| self.dominators.dominates(home, self.block)).map(|(value, _)| value)
    }

    fn inst(&mut self, value: Value, roles: &Arena<Value, Role>, uses: u32) -> bool {
        self.current = value;
        let class = match roles[value] {
            Role::Removable => return true,
            role @ Role::Skeleton(_) => {
                self.placed.push(value);
                self.keep(value, role);
                return false;
            }
            Role::Unchanged(class) if !self.graph.class(class).is_merged && self.available(class).is_none() => {
                let saving = if uses > 1 { 0 } else { self.own_cost(value, roles) };
                self.set_instance(class, value, saving);
                self.placed.push(value);
                return false;
            }
            Role::Floating(class) | Role::Unchanged(class) | Role::Known(class) | Role::Redundant(class) => {
                resolve(self.graph, class)
            }
        };
        let (is_floating, is_known) =
            (matches!(roles[value], Role::Floating(_) | Role::Unchanged(_)), matches!(roles[value], Role::Known(_)));
        self.placed.extend(is_known.then_some(value));
        let own = is_floating.then(|| self.own_cost(value, roles));
        let reused = self.available(class).is_some() || self.graph.class(class).bits().is_some();
        self.resolve_operands(value);
        // Most instructions are the only form of their class, which leaves nothing to plan.
        let is_only_form =
            is_floating && !reused && matches!(self.graph.forms(class), [form] if self.is_form(value, form));
        let plan = if is_only_form { None } else { self.plan_replacement(class, own.filter(|_| !reused)) };
        if self.derivations.is_some() && (!is_known || uses > 0) {
            self.explain(value, class, own, plan);
        }
        let Some(cost) = plan else {
            self.placed.extend((!is_known).then_some(value));
            self.set_instance(class, value, if uses > 1 { 0 } else { own.unwrap_or(0) });
            self.put_constant_last(value);
            let Class { is_merged, constant, .. } = self.graph.class(class);
            if is_only_form && !is_merged && constant.is_none() && self.body[value].op.is_pure() {
                self.body.settle(value);
            }
            return false;
        };
        let first_new = self.body.values.len();
        let new = self.emit(class);
        self.state(class).saving = if reused || uses > 1 { 0 } else { cost };
        if irc_ir::EntityRef::index(new) >= first_new && !self.body[new].op.is_constant() {
            self.body.set_name(new, self.body.name(value));
            self.body[new].flags = super::flags::carried(self.body, value, new);
        }
        self.body.share_label(value, new);
        self.replacements.insert(value, new);
        !is_known || uses > 0
    }

    /// Plans the form that is to replace the current instruction, and gives its cost. `own` is the instruction's cost, or `None` if
    /// it is to be replaced at any cost. Otherwise the form must differ from the instruction, and be no more expensive.
    fn plan_replacement(&mut self, class: Id, own: Option<u32>) -> Option<u32> {
        let cost = self.plan(class, DEPTH)?;
        let Some(own) = own else { return Some(cost) };
        // Reassociation loses `nsw` and `nuw`, so it must be strictly cheaper.
        let margin = u32::from(!self.body[self.current].flags.is_empty() && !self.is_planned_in_one_step(class));
        let is_itself = self.planned_form(class).is_some_and(|form| self.is_form(self.current, form));
        ((self.worst || cost.saturating_add(margin) <= own) && !is_itself).then_some(cost)
    }

    fn resolve_operands(&mut self, value: Value) {
        self.body[value].args.iter_mut().for_each(|arg| *arg = self.replacements.resolve(*arg));
    }

    fn put_constant_last(&mut self, value: Value) {
        if let Some((math, &[a, b])) = self.body.as_math(value)
            && let Some(swapped) =
                math.swapped().filter(|_| self.body[a].op.is_constant() && !self.body[b].op.is_constant())
        {
            (self.body[value].op, self.body[value].args) = (Op::Math(swapped), Operands::from_slice(&[b, a]));
        }
    }

    fn own_cost(&self, value: Value, roles: &Arena<Value, Role>) -> u32 {
        let inst = &self.body[value];
        let saving = |&arg: &Value| match roles[arg] {
            Role::Floating(class) | Role::Unchanged(class) | Role::Redundant(class) => {
                self.states[usize::from(resolve(self.graph, class))].saving
            }
            _ => 0,
        };
        inst.args
            .iter()
            .map(saving)
            .fold(self.graph.analysis.cx.options.costs.of_op(inst.op, inst.ty), u32::saturating_add)
    }

    fn planned_form(&self, class: Id) -> Option<&Node> {
        self.states[usize::from(class)].plan.map(|(_, form)| &self.graph.forms(class)[form as usize])
    }

    fn is_planned_in_one_step(&self, class: Id) -> bool {
        let is_at_hand = |arg: Id| self.graph.class(arg).constant.is_some() || self.available(arg).is_some();
        self.planned_form(class).is_some_and(|form| form.args.iter().all(|&arg| is_at_hand(resolve(self.graph, arg))))
    }

    /// Whether a form is the instruction as it stands.
    fn is_form(&self, value: Value, form: &Node) -> bool {
        let inst = &self.body[value];
        let is = |arg: Value, id: Id| {
            let id = resolve(self.graph, id);
            match self.body[arg].op {
                op if op.is_constant() && self.graph.forms(id).iter().any(|node| node.op() == op) => true,
                _ => self.available(id) == Some(arg),
            }
        };
        let swapped = if let Op::Math(math) = inst.op { math.swapped().map(Op::Math) } else { None };
        (form.op() == inst.op && inst.args.iter().zip(&form.args).all(|(&arg, &id)| is(arg, id)))
            || (Some(form.op()) == swapped && is(inst.args[0], form.args[1]) && is(inst.args[1], form.args[0]))
    }

    /// The cost of computing the class's value here, or `None` if no form has its operands available.
    fn plan(&mut self, class: Id, depth: u32) -> Option<u32> {
        let (graph, current) = (self.graph, Some(self.current));
        if graph.class(class).bits().is_some() {
            return Some(0);
        }
        if self.available(class).is_some() {
            return Some(self.state(class).saving);
        }
        // A class that is being planned has no plan yet, so no form can come to depend on itself.
        if std::mem::replace(&mut self.state(class).planned_for, current) == current {
            return self.state(class).plan.map(|(cost, _)| cost);
        }
        self.state(class).plan = None;
        let forms = graph.forms(class);
        let mut best: Option<(u32, u32)> = None;
        for (position, node) in forms.iter().enumerate().take(MOST_FORMS) {
            let Some(cost) = self.form_cost(node, depth) else { continue };
            // Of two forms that cost the same, the one that a rule made is the canonical one.
            let was_rewritten =
                |form: u32| Some(&forms[form as usize]) == graph.class(class).rewritten.map(|id| graph.id_to_node(id));
            if best.is_none_or(
                |(least, form)| if cost == least { was_rewritten(form) } else { (cost < least) != self.worst },
            ) {
                best = Some((cost, position as u32));
            }
        }
        self.state(class).plan = best;
        best.map(|(cost, _)| cost)
    }

    fn form_cost(&mut self, node: &Node, depth: u32) -> Option<u32> {
        let op = match node.head {
            Head::Leaf(_) => return None,
            Head::Op(Op::Call(callee)) if !self.graph.analysis.cx.rules_match(callee) => return None,
            Head::Op(op) if op.is_constant() => return Some(0),
            Head::Op(op) => op,
        };
        // The members of a constant nest no deeper than its type does.
        let is_constant = op == Op::Make && node.args.len() as u64 <= LARGEST_MADE;
        let depth = if is_constant { depth.max(1) } else { depth.checked_sub(1)? };
        let costs = &self.graph.analysis.cx.options.costs;
        let mut cost = Some(costs.of_op(op, node.ty)).filter(|_| cannot_fail(self.graph, node))?;
        for &arg in &node.args {
            cost = cost.saturating_add(self.plan(resolve(self.graph, arg), depth)?);
        }
        Some(cost)
    }

    /// Computes a class as it was planned.
    fn emit(&mut self, class: Id) -> Value {
        let graph = self.graph;
        if let Some(bits) = graph.class(class).bits() {
            return self.body.constant(graph.class(class).ty, bits);
        }
        if let Some(value) = self.available(class) {
            return value;
        }
        let node = &graph.forms(class)[self.state(class).plan.map_or(0, |(_, form)| form as usize)];
        if node.op().is_constant() {
            return self.body.intern(node.op(), node.ty);
        }
        let args: Operands = node.args.iter().map(|&arg| self.emit(resolve(graph, arg))).collect();
        let value = self.body.add(Inst::new(node.op(), node.ty, &args, self.body[self.current].loc), Name::NONE);
        self.placed.push(value);
        self.derivations.iter_mut().for_each(|derivations| _ = derivations.made.insert(value, node));
        self.set_instance(class, value, 0);
        value
    }
}
