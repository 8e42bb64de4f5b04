//! Canonical forms of nodes and classes, and which nodes may be in the graph at all.

use super::analysis::Graph;
use super::node::{Head, Node};
use crate::egraph::analysis::Classes;
use egg::Id;
use irc_analysis::Range;
use irc_ir::{Flags, Op};

/// The class that stands for `id`, after following the simpler classes that have replaced it.
pub(super) fn resolve(graph: &Graph, id: Id) -> Id {
    const LONGEST_CHAIN: usize = 64;
    let step = |id: &Id| graph.class(*id).forward.map(|next| graph.find(next));
    std::iter::successors(Some(graph.find(id)), step).take(LONGEST_CHAIN).last().unwrap_or(id)
}

/// Whether an operation that throws for some operands cannot for these, wherever they are defined.
pub(super) fn cannot_fail(graph: &Graph, node: &Node) -> bool {
    let range = |position: usize| &graph.class(node.args[position]).range;
    match node.op() {
        Op::Math(math) | Op::Lanes(math) if math.is_division() => {
            !Range::division_may_fail(math, Flags::UNCHECKED, node.ty.lane(), range(0), range(1))
        }
        Op::GetElement | Op::WithElement => {
            range(1).umax < graph.analysis.cx.module.types.member_count(graph.class(node.args[0]).ty)
        }
        _ => true,
    }
}

/// Puts a constant operand last, and others in the order of their classes.
pub(super) fn canonical(graph: &Graph, mut node: Node) -> Node {
    if let Some(math) = node.op().math()
        && let Some(swapped) = math.swapped()
        && let [a, b] =
            [0, 1].map(|position| (graph.class(node.args[position]).constant.is_some(), node.args[position]))
        && a > b
    {
        node.head = Head::Op(if node.ty.is_vector() { Op::Lanes(swapped) } else { Op::Math(swapped) });
        node.args.swap(0, 1);
    }
    node
}
