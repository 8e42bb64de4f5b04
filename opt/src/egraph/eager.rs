//! The eager driver: each node is put in canonical form, folded and rewritten as it goes in.
//!
//! Only classes that have no users yet are ever united, so congruence holds without `rebuild`.

use super::analysis::Graph;
use super::canonical::{cannot_fail, canonical, resolve};
use super::node::Node;
use super::search::{Bound, Match, may_match, search};
use super::tracing;
use crate::egraph::analysis::Classes;
use crate::records::{Justification, Topic};
use crate::rules::{Candidate, Expr, Opcode, Term};
use egg::Id;
use irc_ir::{Constant, Math, Op, Symbol, Type};
use smallvec::SmallVec;

/// How many rules may fire, one on the result of another, for one instruction.
const DEPTH: u32 = 6;
/// How many other forms a node may get.
const MOST_FORMS: usize = 3;
/// A constant aggregate with more scalars than this is loaded from a `const`, not made from its members.
pub(super) const LARGEST_MADE: u64 = 32;

pub(super) fn add(graph: &mut Graph, node: Node) -> Id {
    add_within(graph, node, DEPTH)
}

/// The class of a node that has been added, and whether the class is new or was already in the graph.
pub(super) enum Added {
    New(Id),
    Known(Id),
}

/// Adds a node in canonical form, but neither folds nor rewrites it.
pub(super) fn add_as_it_is(graph: &mut Graph, node: Node) -> Added {
    let node = canonical(graph, node);
    let first_new = Id::from(graph.nodes().len());
    graph.analysis.trace.iter_mut().for_each(|trace| trace.adding(&node));
    let id = graph.add(node);
    if id < first_new { Added::Known(resolve(graph, id)) } else { Added::New(id) }
}

fn add_within(graph: &mut Graph, node: Node, depth: u32) -> Id {
    let id = match add_as_it_is(graph, node) {
        Added::New(id) => id,
        Added::Known(id) => return id,
    };
    let node = graph.id_to_node(id).clone();
    let folded = fold(graph, id, &node, depth).inspect(|&result| tracing::folded(graph, &node, result));
    let simpler = folded.or_else(|| rewrite(graph, id, &node, depth.checked_sub(1)?));
    match simpler.map(|simpler| resolve(graph, simpler)).filter(|&simpler| simpler != graph.find(id)) {
        Some(simpler) => {
            graph.class_mut(id).forward = Some(simpler);
            simpler
        }
        None => graph.find(id),
    }
}

/// The class of a constant, built from nodes that need no operands from the function.
pub(super) fn add_constant(graph: &mut Graph, ty: Type, constant: &Constant) -> Id {
    let node = match constant {
        Constant::Bits(bits) => Node::bits(ty, *bits),
        Constant::Address(address) => {
            let base = graph.add(Node::new(Op::Address(address.symbol), Type::PTR, &[]));
            if address.offset == 0 {
                return base;
            }
            Node::new(Op::Offset(Type::I8), Type::PTR, &[base, graph.add(Node::bits(Type::I64, address.offset as u64))])
        }
        _ if let Some([first, others @ ..]) = super::vector::lanes(ty, constant).as_deref()
            && others.iter().all(|other| other == first) =>
        {
            Node::new(Op::Splat, ty, &[graph.add(Node::bits(ty.lane(), *first))])
        }
        Constant::Aggregate(image) => {
            let types = &graph.analysis.cx.module.types;
            let is_small = types.leaf_count(ty) <= LARGEST_MADE;
            let member = |(member, offset)| Some((member, image.load(types, member, offset)?));
            match is_small.then(|| types.members(ty).map(member).collect::<Option<Vec<_>>>()).flatten() {
                Some(members) => {
                    let args: Vec<Id> = members.iter().map(|(ty, value)| add_constant(graph, *ty, value)).collect();
                    Node::new(Op::Make, ty, &args)
                }
                None => match graph.analysis.cx.constant_global(ty, image) {
                    Some(global) => {
                        let address = graph.add(Node::new(Op::Address(Symbol::Global(global)), Type::PTR, &[]));
                        Node::new(Op::Load, ty, &[address])
                    }
                    None => Node::new(Op::Param, ty, &[]),
                },
            }
        }
    };
    let id = graph.add(node);
    resolve(graph, id)
}

fn find_node<'g>(graph: &'g Graph, id: Id, wanted: impl Fn(Op) -> bool) -> Option<&'g Node> {
    graph.forms(id).iter().find(|node| wanted(node.op()))
}

/// Folds an operation on constants, or on the members of a `make`.
fn fold(graph: &mut Graph, id: Id, node: &Node, depth: u32) -> Option<Id> {
    let (op, types) = (node.op(), &graph.analysis.cx.module.types);
    let is_large = types.is_aggregate(node.ty) && types.scalar_count(node.ty) > LARGEST_MADE;
    // These are already as simple as the constant would be, and are easier to read.
    let is_plain = op.is_constant()
        || matches!(op, Op::Offset(_) | Op::Field(..) | Op::Make | Op::Splat)
        || (op == Op::Load && is_large);
    if let Some(constant) = graph.class(id).constant.clone().filter(|_| !is_plain) {
        return Some(add_constant(graph, node.ty, &constant));
    }
    let splatted = |graph: &Graph, id: Id| Some(resolve(graph, find_node(graph, id, |op| op == Op::Splat)?.args[0]));
    let index = match op {
        Op::GetElement if let Some(scalar) = splatted(graph, node.args[0]) => return Some(scalar),
        Op::Make if node.ty.is_vector() && node.args.iter().all(|&arg| arg == node.args[0]) => {
            return Some(add_within(graph, Node::new(Op::Splat, node.ty, &node.args[..1]), depth));
        }
        Op::Permute => {
            return splatted(graph, node.args[0])
                .map(|it| add_within(graph, Node::new(Op::Splat, node.ty, &[it]), depth));
        }
        Op::Lanes(math) => {
            let scalars = node.args.iter().map(|&arg| splatted(graph, arg)).collect::<Option<SmallVec<[Id; 3]>>>()?;
            let scalar = add_within(graph, Node::new(Op::Math(math), node.ty.lane(), &scalars), depth);
            return Some(add_within(graph, Node::new(Op::Splat, node.ty, &[scalar]), depth));
        }
        Op::Get(index) | Op::With(index) => index as usize,
        Op::GetElement | Op::WithElement => graph.class(node.args[1]).bits()? as usize,
        Op::Make => return remade(graph, node),
        Op::Field(owner, index) if graph.class(node.args[0]).ty == node.ty => {
            return (types.member(owner, index.into()).1 == 0).then_some(node.args[0]);
        }
        _ => return None,
    };
    let is_read = matches!(op, Op::Get(_) | Op::GetElement);
    if let Some(make) = find_node(graph, node.args[0], |op| op == Op::Make) {
        if is_read || is_large {
            return is_read.then(|| make.args[index]);
        }
        let mut changed = make.clone();
        changed.args.iter_mut().for_each(|arg| *arg = resolve(graph, *arg));
        changed.args[index] = node.args[node.args.len() - 1];
        return Some(add_within(graph, changed, depth));
    }
    let with = find_node(graph, node.args[0], |inner| op == Op::GetElement && inner == Op::WithElement)?;
    match graph.class(with.args[1]).bits()? {
        written if written as usize == index => Some(with.args[2]),
        _ => Some(add_within(
            graph,
            Node::new(op, node.ty, &[resolve(graph, with.args[0]), node.args[1]]),
            depth.checked_sub(1)?,
        )),
    }
}

/// The original struct, if a `make` only reassembles the fields of one.
fn remade(graph: &Graph, make: &Node) -> Option<Id> {
    let source = |(index, &arg): (usize, &Id)| {
        Some(graph.find(find_node(graph, arg, |op| op == Op::Get(index as u32))?.args[0]))
    };
    let mut sources = make.args.iter().enumerate().map(source);
    let first = sources.next()??;
    (graph.class(first).ty == make.ty && sources.all(|other| other == Some(first))).then_some(first)
}

/// Adds to the class the forms that rules give the node. Returns a class that should take its place altogether.
fn rewrite(graph: &mut Graph, id: Id, node: &Node, depth: u32) -> Option<Id> {
    let rules = &graph.analysis.cx.options.rules;
    let codes = |position: usize| node.args.get(position).map(|&arg| graph.class(arg).codes);
    // Candidates accept operands in either order, so a single operand must stand for both.
    let first = codes(0).unwrap_or(u128::MAX);
    let (second, mut forms) = (codes(1).unwrap_or(first), 0);
    let candidates = rules.by_root[Opcode::of(node.op()).index()].iter();
    for &Candidate { position, .. } in candidates.filter(|candidate| candidate.accepts(first, second)) {
        let matcher = &rules.matchers[position];
        if matcher.rule.explores || !may_match(graph, matcher, node) {
            continue;
        }
        let mut found = None;
        search(graph, matcher, id, node, &mut |matched| found.replace(matched).is_none());
        let (Some(found), first_new) = (found, Id::from(graph.nodes().len())) else { continue };
        if !graph.analysis.cx.take_step(|| Some(Justification::Rule(matcher.rule.name.clone()))) {
            break;
        }
        tracing::begin_rule(graph, &matcher.rule, node, &found);
        let build = |graph: &mut Graph, node| add_within(graph, node, depth);
        let result = instantiate(graph, &matcher.rule.right, &found, &build).filter(|&result| result != graph.find(id));
        let replaces = result.is_some_and(|result| result < first_new || graph.class(result).constant.is_some());
        tracing::end(graph, result, replaces);
        let Some(result) = result else { continue };
        count_firing(graph, position);
        if replaces {
            return Some(result);
        }
        graph.union(id, result);
        graph.class_mut(id).rewritten = Some(id);
        forms += 1;
        if let Some(constant) = graph.class(id).bits() {
            return Some(graph.add(Node::bits(node.ty, constant)));
        }
        if forms == MOST_FORMS {
            break;
        }
    }
    None
}

pub(super) fn count_firing(graph: &mut Graph, rule: usize) {
    let cx = &mut *graph.analysis.cx;
    if cx.watches(Topic::RuleCounts) {
        *cx.outcome.log.fired.entry(rule).or_default() += 1;
    }
}

/// Builds the result of a rule, unless that would divide where dividing may fail.
pub(super) fn instantiate(
    graph: &mut Graph,
    expr: &Expr,
    found: &Match,
    add: &impl Fn(&mut Graph, Node) -> Id,
) -> Option<Id> {
    let (lane, ty) = (found.types[expr.ty], found.widened(found.types[expr.ty])?);
    let (operator, args) = match &expr.term {
        Term::Number(number) => {
            let scalar = graph.add(Node::bits(lane, number.bits(lane)?));
            return Some(if ty == lane { scalar } else { add(graph, Node::new(Op::Splat, ty, &[scalar])) });
        }
        Term::Variable(variable) => {
            return Some(match found.variables[*variable] {
                Bound::Class(id) => resolve(graph, id),
                named => graph.add(Node::bits(ty, named.number(graph))),
            });
        }
        Term::Apply(operator, args) => (*operator, args),
    };
    let op = found.op(operator, args)?;
    let operands = args.iter().enumerate().filter(|(position, _)| *position != 1 || !operator.names_a_part());
    let ids = operands.map(|(_, arg)| instantiate(graph, arg, found, add)).collect::<Option<SmallVec<[Id; 3]>>>()?;
    let (node, types) = (Node::new(op, ty, &ids), &graph.analysis.cx.module.types);
    let field_type = |field: u32| types.fields(graph.class(ids[0]).ty).get(field as usize).map(|field| field.ty);
    let fits = match op {
        Op::Get(field) => field_type(field) == Some(ty),
        Op::With(field) => field_type(field) == Some(graph.class(ids[1]).ty),
        Op::Math(Math::Select) => true,
        _ => cannot_fail(graph, &node),
    };
    fits.then(|| add(graph, node))
}
