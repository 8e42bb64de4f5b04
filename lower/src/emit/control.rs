//! Branches and block parameters.

use super::writer::{IncomingEdge, Label, Writer};
use crate::syntax::{commas, put};
use irc_ir::{Block, Edge, Exit, ExitKind, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::fmt::{self};

impl<'m> Writer<'m> {
    pub(super) fn write_exit(&mut self, exit: &'m Exit) {
        match (&exit.kind, exit.operand) {
            (ExitKind::Return, operand) => self.write_return(operand),
            (ExitKind::Jump, _) => self.jump(&exit.edges[0]),
            (ExitKind::Branch | ExitKind::Switch(_), Some(operand)) => self.choose(exit, operand),
            (ExitKind::Unreachable, _) => emit!(self, "unreachable"),
            (ExitKind::Branch | ExitKind::Switch(_) | ExitKind::Throw(_) | ExitKind::Rethrow | ExitKind::Catch, _) => {
                unreachable!("legalization leaves no such exit")
            }
        }
    }

    fn choose(&mut self, exit: &'m Exit, operand: Value) {
        let (labels, operand) = (self.route(exit), self.typed(operand));
        if let ExitKind::Switch(cases) = &exit.kind {
            emit!(self, "switch {operand}, label %{} [", labels[0]);
            for (case, label) in cases.iter().zip(&labels[1..]) {
                emit!(self, "  {} {case}, label %{label}", operand.ty);
            }
            emit!(self, "]");
        } else {
            emit!(self, "br {operand}, label %{}, label %{}", labels[0], labels[1]);
        }
        for (edge, &label) in exit.edges.iter().zip(&labels).filter(|(edge, label)| **label != Label::of(edge.target)) {
            put!(self.text, "{label}:\n");
            self.label = label;
            self.jump(edge);
        }
    }

    /// The LLVM block that each edge leads to. An edge gets a block of its own if a `phi` could not tell it from an
    /// earlier edge.
    fn route(&mut self, exit: &'m Exit) -> SmallVec<[Label; 2]> {
        let mut first_args = FxHashMap::default();
        let route_edge = |edge: &'m Edge| {
            if !edge.args.is_empty() && *first_args.entry(edge.target).or_insert(&edge.args) != &edge.args {
                self.labels += 1;
                return Label(self.labels - 1);
            }
            self.arrive(edge);
            Label::of(edge.target)
        };
        exit.edges.iter().map(route_edge).collect()
    }

    fn jump(&mut self, edge: &'m Edge) {
        self.arrive(edge);
        emit!(self, "br label %{}", Label::of(edge.target));
    }

    fn arrive(&mut self, edge: &'m Edge) {
        if !edge.args.is_empty() {
            self.incoming_edges[edge.target].push(IncomingEdge { from: self.label, args: &edge.args });
        }
    }

    pub(super) fn write_phis(&self, mut out: &mut String, block: Block) {
        for (position, &param) in self.body[block].params.iter().enumerate() {
            let entry = |&IncomingEdge { from, args }: &IncomingEdge<'m>| {
                fmt::from_fn(move |f| write!(f, "[ {}, %{from} ]", self.edge_operand(args[position])))
            };
            let param = self.typed(param);
            put!(
                out,
                "  {} = phi {} {}\n",
                param.value,
                param.ty,
                commas(self.incoming_edges[block].iter().map(entry))
            );
        }
    }
}
