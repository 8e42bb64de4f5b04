//! Adds events to the trace as rules fire, and writes nodes and classes as text for them.

use super::analysis::Graph;
use super::canonical::canonical;
use super::node::{Head, Node};
use super::search::{Bound, Match};
use crate::egraph::analysis::Classes;
use crate::records::{Derivation, Form, Justification, expression};
use crate::rules::{Expr, Operator, Rule, Term};
use egg::Id;
use irc_ir::{Op, Value};

/// How deeply classes that have no name are written out.
const DEPTH: u32 = 4;

/// Notes that a rule's result is about to be built. [`end`] must follow.
pub(super) fn begin_rule(graph: &mut Graph, rule: &Rule, root: &Node, found: &Match) {
    if graph.analysis.trace.is_some() {
        let [from, to] = [&rule.left, &rule.right].map(|side| pattern(graph, side, found).0);
        let step = Derivation { ground: Justification::Rule(rule.name.clone()), from, to };
        if let Some(trace) = &mut graph.analysis.trace {
            trace.begin(step, root);
        }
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
        let ground = match node.op() {
            Op::Call(_) => Justification::Evaluated,
            Op::Math(_) if node.args.iter().any(|&arg| graph.class(arg).constant.is_none()) => Justification::KnownBits,
            _ => Justification::Folded,
        };
        let step = Derivation { ground, from: form(graph, node), to: class_form(graph, result, DEPTH) };
        graph.analysis.trace.iter_mut().for_each(|trace| trace.begin(step.clone(), node));
        end(graph, Some(result), true);
    }
}

pub(super) fn label(graph: &Graph, value: Value) -> Option<String> {
    Some(graph.analysis.trace.as_ref()?.as_found(value)?.0.to_string())
}

/// An operation on operands that are written already.
pub(super) fn applied(graph: &Graph, node: &Node, args: Vec<Form>) -> Form {
    let (cx, op) = (&graph.analysis.cx, node.op());
    let own = (!matches!(op, Op::Call(_))).then(|| cx.options.costs.of_op(op, node.ty));
    let cost = args.iter().fold(own, |sum, arg| Some(sum?.saturating_add(arg.cost?)));
    let first = node.args.first().map(|&arg| graph.class(arg).ty);
    match node.head {
        Head::Leaf(value) => Form { text: label(graph, value).unwrap_or_default(), cost: Some(0) },
        Head::Op(_) => Form {
            text: expression(&cx.module, op, node.ty, first, args.into_iter().map(|arg| arg.text).collect()),
            cost,
        },
    }
}

pub(super) fn form(graph: &Graph, node: &Node) -> Form {
    applied(graph, node, node.args.iter().map(|&arg| class_form(graph, arg, DEPTH)).collect())
}

/// A class as an operand: its constant, the value that first had it, or else its first node.
pub(super) fn class_form(graph: &Graph, id: Id, depth: u32) -> Form {
    let (class, node) = (graph.class(id), graph.id_to_node(id));
    let text = match (&class.constant, class.name.and_then(|value| label(graph, value))) {
        (Some(constant), _) => irc_ir::format_constant(&graph.analysis.cx.module, class.ty, constant),
        (_, Some(label)) => label,
        _ if depth == 0 => "…".into(),
        _ => return applied(graph, node, node.args.iter().map(|&arg| class_form(graph, arg, depth - 1)).collect()),
    };
    Form { text, cost: Some(0) }
}

/// The operands of a rule's operation, without the type or field that it names.
fn operands(operator: Operator, args: &[Expr]) -> impl Iterator<Item = &Expr> {
    let is_operand = move |position: usize| position != 1 || !operator.names_a_part();
    args.iter().enumerate().filter_map(move |(position, arg)| is_operand(position).then_some(arg))
}

/// One side of a rule, with what its variables matched and its constants computed; and its bits, if it is constant.
fn pattern(graph: &Graph, expr: &Expr, found: &Match) -> (Form, Option<u64>) {
    let (cx, ty) = (&graph.analysis.cx, found.types[expr.ty]);
    let constant = |bits| (form(graph, &Node::bits(ty, bits)), Some(bits));
    let (operator, args) = match &expr.term {
        Term::Number(number) => return constant(number.bits(ty).unwrap_or(0)),
        Term::Variable(variable) => match found.variables[*variable] {
            Bound::Class(id) => return (class_form(graph, id, DEPTH), graph.class(id).bits()),
            named => return constant(named.number(graph)),
        },
        Term::Apply(operator, args) => (*operator, args),
    };
    let (op, first) = (found.op(operator, args).unwrap_or(Op::Copy), found.types[args[0].ty]);
    let (forms, bits): (Vec<Form>, Vec<_>) = operands(operator, args).map(|arg| pattern(graph, arg, found)).unzip();
    if let (Op::Math(math), true) = (op, bits.iter().all(Option::is_some))
        && let Some(bits) = math.apply(first, ty, [0, 1, 2].map(|at| bits.get(at).copied().flatten().unwrap_or(0)))
    {
        return constant(bits);
    }
    let cost = forms.iter().filter_map(|arg| arg.cost).fold(cx.options.costs.of_op(op, ty), u32::saturating_add);
    let texts = forms.into_iter().map(|arg| arg.text).collect();
    (Form { text: expression(&cx.module, op, ty, Some(first), texts), cost: Some(cost) }, None)
}

/// The node that a class is known by: its constant, that of the value which it is named for, or its first.
pub(super) fn known_as(graph: &Graph, id: Id) -> Node {
    let (class, trace) = (graph.class(id), graph.analysis.trace.as_ref());
    let named = class.name.map(|value| match trace.and_then(|trace| trace.written.get(&value)) {
        Some(node) if graph.lookup(Node::leaf(value, class.ty)).is_none() => canonical(graph, node.clone()),
        _ => Node::leaf(value, class.ty),
    });
    let own = class.bits().map(|bits| Node::bits(class.ty, bits)).or(named);
    own.filter(|node| graph.lookup(node.clone()) == Some(graph.find(id)))
        .unwrap_or_else(|| graph.id_to_node(id).clone())
}

/// The class of a part of a rule. The nodes that the part shows go to `nodes`, the outermost first.
fn matched(graph: &Graph, expr: &Expr, found: &Match, nodes: &mut Vec<Node>) -> Option<Id> {
    let (ty, first) = (found.types[expr.ty], nodes.len());
    let node = match &expr.term {
        _ if let Some(bits) = pattern(graph, expr, found).1 => Node::bits(ty, bits),
        Term::Variable(variable) if let Bound::Class(id) = found.variables[*variable] => known_as(graph, id),
        Term::Apply(operator, args) => {
            let ids: Option<Vec<Id>> = operands(*operator, args).map(|arg| matched(graph, arg, found, nodes)).collect();
            canonical(graph, Node::new(found.op(*operator, args)?, ty, &ids?))
        }
        _ => return None,
    };
    nodes.insert(first, node.clone());
    graph.lookup(node)
}

/// The nodes that one side of a rule shows, below its root.
fn parts(graph: &Graph, side: &Expr, found: &Match) -> Vec<Node> {
    let mut nodes = Vec::new();
    if let Term::Apply(operator, args) = &side.term {
        operands(*operator, args).for_each(|arg| _ = matched(graph, arg, found, &mut nodes));
    }
    nodes
}

/// Closes the event of a rule in saturation, before its result is united with the class that it matched.
pub(super) fn end_exploring(graph: &mut Graph, rule: &Rule, found: &Match, result: Option<Id>) {
    if let (Some(result), Some(_)) = (result, &graph.analysis.trace) {
        let sides = [&rule.left, &rule.right].map(|side| parts(graph, side, found));
        let whole = (!matches!(rule.right.term, Term::Apply(..))).then(|| known_as(graph, result));
        if let Some(trace) = &mut graph.analysis.trace
            && let Some(&event) = trace.open.last()
        {
            let event = &mut trace.events[event];
            (event.parts, event.to) = (sides, whole.or(event.to.take()));
        }
    }
    end(graph, result, false);
}
