//! Remembers why forms were found equal, so that the way from a value's old form to its new one can be told.

use super::eager::canonical;
use super::knowledge::Graph;
use super::node::{Head, Node};
use super::search::{Bound, Match};
use crate::records::{Derivation, Form, Ground, expression};
use crate::rules::{Expr, Operator, Rule, Term};
use egg::{Id, Language};
use irc_ir::{Arena, Body, Op, OrderedMap, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// How deeply classes that have no name are written out.
const DEPTH: u32 = 4;

struct Event {
    step: Derivation,
    /// The nodes that were found equal. There is no second if the rule came to nothing.
    from: Node,
    to: Option<Node>,
    /// The event whose result was being built.
    parent: Option<usize>,
    /// Whether the result took the node's place, rather than join its class.
    replaces: bool,
}

pub(super) struct Trace {
    labels: Arena<Value, Option<Arc<str>>>,
    /// The node that each instruction was written as.
    pub written: FxHashMap<Value, Node>,
    events: Vec<Event>,
    open: Vec<usize>,
}

impl Trace {
    pub fn new(body: &Body) -> Self {
        let labels = body.values.keys().map(|value| body.label(value).cloned()).collect();
        Self { labels, written: FxHashMap::default(), events: Vec::new(), open: Vec::new() }
    }

    /// The last node that an event adds is the whole of its result.
    pub fn adding(&mut self, node: &Node) {
        self.open.last().into_iter().for_each(|&event| self.events[event].to = Some(node.clone()));
    }

    fn begin(&mut self, step: Derivation, from: &Node) {
        let parent = self.open.last().copied();
        self.open.push(self.events.len());
        self.events.push(Event { step, from: from.clone(), to: None, parent, replaces: false });
    }
}

/// Notes that a rule's result is about to be built. [`end`] must follow.
pub(super) fn begin_rule(graph: &mut Graph, rule: &Rule, root: &Node, found: &Match) {
    if graph.analysis.trace.is_some() {
        let [from, to] = [&rule.left, &rule.right].map(|side| pattern(graph, side, found));
        let step = Derivation { ground: Ground::Rule(rule.name.clone()), from, to };
        graph.analysis.trace.iter_mut().for_each(|trace| trace.begin(step.clone(), root));
    }
}

/// Closes the last event with its result, if it had one.
pub(super) fn end(graph: &mut Graph, result: Option<Id>, replaces: bool) {
    if graph.analysis.trace.is_some() {
        let existing = result.map(|id| graph.id_to_node(id).clone());
        if let Some(trace) = &mut graph.analysis.trace
            && let Some(event) = trace.open.pop().map(|event| &mut trace.events[event])
        {
            (event.to, event.replaces) = (existing.map(|node| event.to.take().unwrap_or(node)), replaces);
        }
    }
}

pub(super) fn folded(graph: &mut Graph, node: &Node, result: Id) {
    if graph.analysis.trace.is_some() {
        let ground = if matches!(node.op(), Op::Call(_)) { Ground::Evaluated } else { Ground::Folded };
        let step = Derivation { ground, from: form(graph, node), to: class_form(graph, result, DEPTH) };
        graph.analysis.trace.iter_mut().for_each(|trace| trace.begin(step.clone(), node));
        end(graph, Some(result), true);
    }
}

pub(super) fn label(graph: &Graph, value: Value) -> Option<String> {
    Some(graph.analysis.trace.as_ref()?.labels.get(value)?.as_ref()?.to_string())
}

/// An operation on operands that are written already.
pub(super) fn applied(graph: &Graph, node: &Node, args: Vec<Form>) -> Form {
    let (work, op) = (&graph.analysis.work, node.op());
    let own = (!matches!(op, Op::Call(_))).then(|| work.options.costs.of_op(op, node.ty));
    let cost = args.iter().fold(own, |sum, arg| Some(sum?.saturating_add(arg.cost?)));
    let first = node.args.first().map(|&arg| graph[arg].data.ty);
    match node.head {
        Head::Leaf(value) => Form { text: label(graph, value).unwrap_or_default(), cost: Some(0) },
        Head::Op(_) => Form {
            text: expression(&work.module, op, node.ty, first, args.into_iter().map(|arg| arg.text).collect()),
            cost,
        },
    }
}

pub(super) fn form(graph: &Graph, node: &Node) -> Form {
    applied(graph, node, node.args.iter().map(|&arg| class_form(graph, arg, DEPTH)).collect())
}

/// A class as an operand: its constant, the value that first had it, or else its first node.
pub(super) fn class_form(graph: &Graph, id: Id, depth: u32) -> Form {
    let (class, node) = (&graph[id].data, graph.id_to_node(id));
    let text = match (&class.constant, class.name.and_then(|value| label(graph, value))) {
        (Some(constant), _) => irc_ir::format_constant(&graph.analysis.work.module, class.ty, constant),
        (_, Some(label)) => label,
        _ if depth == 0 => "…".into(),
        _ => return applied(graph, node, node.args.iter().map(|&arg| class_form(graph, arg, depth - 1)).collect()),
    };
    Form { text, cost: Some(0) }
}

/// One side of a rule, with what its variables matched.
fn pattern(graph: &Graph, expr: &Expr, found: &Match) -> Form {
    let (work, ty) = (&graph.analysis.work, found.types[expr.ty]);
    let free = |text| Form { text, cost: Some(0) };
    let (operator, args) = match &expr.term {
        Term::Number(number) => return form(graph, &Node::bits(ty, number.bits(ty).unwrap_or(0))),
        Term::Variable(variable) => match found.variables[*variable] {
            Bound::Class(id) => return class_form(graph, id, DEPTH),
            named => return free(named.number(graph).to_string()),
        },
        Term::Apply(operator, args) => (*operator, args),
    };
    let op = found.op(operator, args).unwrap_or(Op::Copy);
    let operands =
        args.iter().enumerate().filter(|(position, _)| *position != 1 || matches!(operator, Operator::Math(_)));
    let forms: Vec<Form> = operands.map(|(_, arg)| pattern(graph, arg, found)).collect();
    let cost = forms.iter().filter_map(|arg| arg.cost).fold(work.options.costs.of_op(op, ty), u32::saturating_add);
    let texts = forms.into_iter().map(|arg| arg.text).collect();
    Form { text: expression(&work.module, op, ty, Some(found.types[args[0].ty]), texts), cost: Some(cost) }
}

/// The events of a complete graph, as edges between its nodes.
pub(super) struct Paths<'a, 'w, 'c> {
    graph: &'a Graph<'w, 'c>,
    events: &'a [Event],
    /// For each node, the events that start or end at it, with the node at their other end and whether they start there.
    edges: FxHashMap<Node, Vec<(usize, Node, bool)>>,
}

impl<'a, 'w, 'c> Paths<'a, 'w, 'c> {
    pub fn new(graph: &'a Graph<'w, 'c>, trace: &'a Trace) -> Self {
        let mut paths = Self { graph, events: &trace.events, edges: FxHashMap::default() };
        for (position, event) in trace.events.iter().enumerate() {
            let Some(to) = &event.to else { continue };
            let (from, to) = (paths.key(&event.from), paths.key(to));
            paths.edges.entry(from.clone()).or_default().push((position, to.clone(), true));
            paths.edges.entry(to).or_default().push((position, from, false));
        }
        paths
    }

    /// Nodes that are congruent have the same key.
    pub fn key(&self, node: &Node) -> Node {
        canonical(self.graph, node.clone().map_children(|id| self.graph.find(id)))
    }

    /// The shortest way from a node to one that `is_goal`, with the steps that simplified the parts of each result and
    /// those that made the nodes in `parts`.
    pub fn steps(&self, start: &Node, is_goal: impl Fn(&Node) -> bool, parts: &[&Node]) -> Vec<Derivation> {
        const MOST_VISITED: usize = 1000;
        let edges = |node: &Node| self.edges.get(node).into_iter().flatten();
        let mut reached: OrderedMap<Node, Option<(usize, usize, bool)>> =
            [(self.key(start), None)].into_iter().collect();
        let mut at = 0;
        while let Some((node, _)) = reached.get_index(at).filter(|(node, _)| at < MOST_VISITED && !is_goal(node)) {
            for (event, other, forwards) in edges(&node.clone()).take(MOST_VISITED) {
                reached.entry(other.clone()).or_insert(Some((at, *event, *forwards)));
            }
            at += 1;
        }
        let last = reached.get_index(at).filter(|(node, _)| is_goal(node)).and_then(|(_, link)| *link);
        let links: Vec<_> = std::iter::successors(last, |link| reached[link.0]).collect();
        let mut taken: OrderedMap<usize, bool> = OrderedMap::default();
        for &(_, event, forwards) in links.iter().rev() {
            taken.insert(event, forwards);
            taken.extend(self.within(event).into_iter().filter(|_| forwards).map(|inner| (inner, true)));
        }
        for part in parts {
            edges(&self.key(part))
                .filter(|edge| !edge.2)
                .take(1)
                .for_each(|edge| _ = taken.entry(edge.0).or_insert(true));
        }
        let step = |(event, forwards): (usize, bool)| match self.events[event].step.clone() {
            step if forwards => step,
            Derivation { ground, from, to } => Derivation { ground, from: to, to: from },
        };
        taken.into_iter().map(step).collect()
    }

    /// The events that replaced a part of an event's result while that was built.
    fn within(&self, outer: usize) -> Vec<usize> {
        let mut found = vec![outer];
        let nested =
            self.events.iter().enumerate().skip(outer + 1).take_while(|(_, event)| event.parent >= Some(outer));
        for (position, event) in nested.filter(|(_, event)| event.replaces && event.to.is_some()) {
            let is_whole = event.parent == Some(outer) && Some(&event.from) == self.events[outer].to.as_ref();
            found.extend((!is_whole && event.parent.is_some_and(|parent| found.contains(&parent))).then_some(position));
        }
        found.split_off(1)
    }
}
