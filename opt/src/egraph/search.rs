//! Finds where a rule's pattern matches and its guards hold.

use super::analysis::Graph;
use super::class::Class;
use super::node::Node;
use crate::egraph::analysis::Classes;
use crate::rules::{Check, Expr, Matcher, Opcode, Operator, Term};
use egg::Id;
use irc_analysis::Range;
use irc_ir::{Flags, FuncId, Op, Type};
use smallvec::SmallVec;

/// What a part of a pattern matched.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Bound {
    Class(Id),
    /// The element type of an `offset`.
    Element(Type),
    Field(u32),
}

#[derive(Clone, Debug)]
pub(super) struct Match {
    pub variables: SmallVec<[Bound; 6]>,
    /// In a match on vectors, these are the types of their lanes.
    pub types: SmallVec<[Type; 8]>,
    /// How many lanes its vectors have, if the match is on arithmetic that works lane by lane. Each rule holds for each
    /// lane, so the same rules serve.
    lanes: Option<u32>,
    /// The instance that each of the rule's callees stands for.
    callees: SmallVec<[FuncId; 2]>,
}

/// The most nodes of one class that a pattern is tried on, which keeps chains of selects from taking exponential time.
const MOST_NODES: usize = 8;

struct PatternSearch<'a, 'w, 'c> {
    graph: &'a Graph<'w, 'c>,
    matcher: &'a Matcher,
    slots: [Bound; Matcher::SLOTS],
    found: &'a mut dyn FnMut(Match) -> bool,
    lanes: Option<u32>,
    /// The calls that have matched so far, each with the position of its callee in the rule's.
    calls: SmallVec<[(u8, FuncId); 2]>,
}

/// A quick test that rules out most searches for patterns such as `(add ?x 0)` and `(eq ?x ?x)`.
#[inline]
pub(super) fn may_match(graph: &Graph, matcher: &Matcher, root: &Node) -> bool {
    match (matcher.checks.get(1), &root.args[..]) {
        (_, [first, ..]) if matcher.first_type.is_some_and(|ty| ty != graph.class(*first).ty.lane()) => false,
        (Some(Check::Same(..)), &[a, b]) if root.op().math().is_some() => graph.find(a) == graph.find(b),
        (Some(Check::Number(_, number)), args) => args
            .iter()
            .map(|&arg| graph.class(arg))
            .any(|class| class.lane_bits().is_some_and(|bits| Some(bits) == number.bits(class.ty.lane()))),
        _ => true,
    }
}

/// Gives each match at `root`, a node of the class `id`, to `found` until that returns true.
pub(super) fn search(graph: &Graph, matcher: &Matcher, id: Id, root: &Node, found: &mut dyn FnMut(Match) -> bool) {
    let lanes = matches!(root.op(), Op::Lanes(_)).then(|| root.ty.lanes());
    PatternSearch { graph, matcher, slots: [Bound::Class(id); Matcher::SLOTS], found, lanes, calls: SmallVec::new() }
        .try_node(0, root);
}

impl PatternSearch<'_, '_, '_> {
    fn class(&self, slot: u8) -> Option<&Class> {
        if let Bound::Class(id) = self.slots[usize::from(slot)] { Some(self.graph.class(id)) } else { None }
    }

    fn bits(&self, class: &Class) -> Option<u64> {
        if self.lanes.is_some() { class.lane_bits() } else { class.bits() }
    }

    /// The instance for each of the rule's callees, if all the calls that name it have matched the same one.
    fn matched_callees(&self) -> Option<SmallVec<[FuncId; 2]>> {
        let (cx, mut callees) = (&self.graph.analysis.cx, SmallVec::<[Option<FuncId>; 2]>::new());
        callees.resize(self.matcher.rule.callees.len(), None);
        for &(position, callee) in &self.calls {
            // A specialised copy serves only the arguments that it was made for.
            let original = cx.original(callee);
            if *callees[usize::from(position)].get_or_insert(original) != original {
                return None;
            }
        }
        callees.into_iter().collect()
    }

    /// Runs the checks from `step` onwards. Returns whether the search is over.
    fn run(&mut self, step: usize) -> bool {
        let Some(&check) = self.matcher.checks.get(step) else { return self.finish() };
        let passes = match check {
            Check::Constant(slot) => self.class(slot).is_some_and(|class| self.bits(class).is_some()),
            Check::Number(slot, number) => self
                .class(slot)
                .is_some_and(|class| self.bits(class).is_some_and(|bits| Some(bits) == number.bits(class.ty.lane()))),
            Check::Same(a, b) => self.slots[usize::from(a)] == self.slots[usize::from(b)],
            Check::Node { slot, code, swapped, .. } => {
                let (graph, Bound::Class(id)) = (self.graph, self.slots[usize::from(slot)]) else { return false };
                let has_code = graph.class(id).codes & (code.bit() | swapped.map_or(0, Opcode::bit)) != 0;
                return has_code && graph.forms(id).iter().take(MOST_NODES).any(|node| self.try_node(step, node));
            }
        };
        passes && self.run(step + 1)
    }

    fn try_node(&mut self, step: usize, node: &Node) -> bool {
        let (Check::Node { call: Some((position, count)), .. }, Op::Call(callee)) =
            (self.matcher.checks[step], node.op())
        else {
            return self.try_operands(step, node);
        };
        let cx = &self.graph.analysis.cx;
        let is_named = cx.module.names[cx.module.functions[callee].instance.method]
            == *self.matcher.rule.callees[usize::from(position)];
        if !is_named || node.args.len() != usize::from(count) || !cx.rules_match(callee) {
            return false;
        }
        self.calls.push((position, callee));
        let is_over = self.try_operands(step, node);
        self.calls.pop();
        is_over
    }

    fn try_operands(&mut self, step: usize, node: &Node) -> bool {
        let Check::Node { code, swapped, operands, .. } = self.matcher.checks[step] else { return false };
        let (own, first) = (Opcode::of(node.op()), usize::from(operands));
        let named = match node.op() {
            _ if own != code && Some(own) != swapped => return false,
            op if matches!(op, Op::Lanes(_)) != self.lanes.is_some() => return false,
            Op::Offset(ty) => Some(Bound::Element(ty)),
            Op::Get(field) | Op::With(field) => Some(Bound::Field(field)),
            _ => None,
        };
        let class = |position: usize| Bound::Class(self.graph.find(node.args[position]));
        let rest = first + 1 + usize::from(named.is_some());
        self.slots[first] = class(0);
        named.into_iter().for_each(|named| self.slots[first + 1] = named);
        (1..node.args.len()).for_each(|position| self.slots[rest + position - 1] = class(position));
        if own == code && self.run(step + 1) {
            return true;
        }
        Some(own) == swapped && {
            self.slots.swap(first, first + 1);
            self.run(step + 1)
        }
    }

    fn finish(&mut self) -> bool {
        let rule = &self.matcher.rule;
        let mut types: SmallVec<[Type; 8]> = rule.types.iter().map(|fixed| fixed.unwrap_or(Type::UNKNOWN)).collect();
        for (slot, &position) in self.matcher.slot_types.iter().enumerate() {
            let ty = self.class(slot as u8).map_or(Type::I64, |class| class.ty);
            let ty = if self.lanes.is_some() { ty.lane() } else { ty };
            if ![ty, Type::UNKNOWN].contains(&std::mem::replace(&mut types[position], ty)) {
                return false;
            }
        }
        let variables = self.matcher.variable_slots.iter().map(|&slot| self.slots[usize::from(slot)]).collect();
        let Some(callees) = self.matched_callees() else { return false };
        let found = Match { variables, types, lanes: self.lanes, callees };
        let holds =
            |guard: &Expr| guard.is_well_typed(&found.types) && found.range(self.graph, guard).constant() == Some(1);
        rule.guards.iter().all(holds) && rule.right.is_well_typed(&found.types) && (self.found)(found)
    }
}

impl Bound {
    /// The number that a type or a field stands for.
    pub fn number(self, graph: &Graph) -> u64 {
        match self {
            Bound::Element(ty) => graph.analysis.cx.module.types.size(ty),
            Bound::Field(field) => field.into(),
            Bound::Class(_) => 0,
        }
    }
}

impl Match {
    /// The operation that an operator stands for, with the type or the field that it names.
    pub fn op(&self, operator: Operator, args: &[Expr]) -> Option<Op> {
        let named = || if let Term::Variable(variable) = args[1].term { Some(self.variables[variable]) } else { None };
        match operator {
            Operator::Math(math) if self.lanes.is_some() => Some(Op::Lanes(math)),
            _ if self.lanes.is_some() => None,
            Operator::Math(math) => Some(Op::Math(math)),
            Operator::Call(callee) => Some(Op::Call(self.callees[callee])),
            Operator::Offset if let Some(Bound::Element(element)) = named() => Some(Op::Offset(element)),
            Operator::Get if let Some(Bound::Field(field)) = named() => Some(Op::Get(field)),
            Operator::With if let Some(Bound::Field(field)) = named() => Some(Op::With(field)),
            _ => None,
        }
    }

    /// The type of a part of the rule's result.
    pub fn widened(&self, ty: Type) -> Option<Type> {
        self.lanes.map_or(Some(ty), |count| Type::vector(ty, count))
    }

    fn range(&self, graph: &Graph, expr: &Expr) -> Range {
        let ty = self.types[expr.ty].lane();
        match &expr.term {
            Term::Variable(variable) => match self.variables[*variable] {
                Bound::Class(id) => graph.class(id).range,
                named => Range::exactly(ty, named.number(graph)),
            },
            Term::Number(number) => number.bits(ty).map_or(Range::full(ty), |bits| Range::exactly(ty, bits)),
            Term::Apply(Operator::Math(math), args) => {
                let ranges: SmallVec<[Range; 3]> = args.iter().map(|arg| self.range(graph, arg)).collect();
                let from = self.types[args[0].ty].lane();
                // Ranges know nothing of floats, but a guard may compute with constant ones.
                if from.is_float() && ranges.iter().all(|range| range.constant().is_some()) {
                    let bits = std::array::from_fn(|position| ranges.get(position).map_or(0, |range| range.umin));
                    return math.apply(from, ty, bits).map_or(Range::full(ty), |bits| Range::exactly(ty, bits));
                }
                Range::of(*math, Flags::empty(), from, ty, &ranges)
            }
            Term::Apply(..) => Range::full(ty),
        }
    }
}
