//! Branches, block parameters and throws.

use super::Writer;
use crate::OnThrow;
use crate::syntax::{Operand, commas, put};
use irc_ir::{Block, Edge, Exit, ExitKind, Handle, Side, Symbol, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::fmt::{self, Display, Formatter};

/// An LLVM block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Label {
    /// irc's blocks keep their numbers, and those that lowering adds follow.
    Numbered(u32),
    /// Throws this.
    Throw(&'static str),
    /// Throws on the device, which knows the name and the place by this number.
    Site(usize),
    /// Returns zeros, with a throw under way.
    Unwind,
}

impl Label {
    pub fn of(block: Block) -> Self {
        Label::Numbered(block.index() as u32)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Label::Numbered(number) => write!(f, "b{number}"),
            Label::Throw(name) => f.write_str(name),
            Label::Site(number) => write!(f, "throw{number}"),
            Label::Unwind => f.write_str("unwind"),
        }
    }
}

/// An edge into a block that has parameters.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'m> {
    from: Label,
    args: &'m [Value],
}

impl<'m> Writer<'m> {
    pub(super) fn write_exit(&mut self) {
        let exit = &self.body[self.block].exit;
        match (&exit.kind, exit.operand) {
            (ExitKind::Return, operand) => self.write_return(operand),
            (ExitKind::Jump, _) => self.jump(&exit.edges[0]),
            (ExitKind::Branch | ExitKind::Switch(_), Some(operand)) => self.choose(exit, operand),
            (ExitKind::Throw(name), _) if self.program.side == Side::Device => {
                self.throw_on_device(self.throw_site(self.program.module.string(*name), exit.loc));
            }
            (ExitKind::Throw(name), _) => self.throw(self.program.symbols.name(Symbol::Str(*name))),
            _ => emit!(self, "unreachable"),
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
            let annotation = self.vector_loops.annotation(self.block);
            emit!(self, "br {operand}, label %{}, label %{}{annotation}", labels[0], labels[1]);
        }
        for (edge, &label) in exit.edges.iter().zip(&labels).filter(|(edge, label)| **label != Label::of(edge.target)) {
            self.start(label);
            self.jump(edge);
        }
    }

    /// Where each edge leads. It gets a block of its own if it has large values to copy, or if a `phi` could not tell
    /// it from an earlier edge.
    fn route(&mut self, exit: &'m Exit) -> SmallVec<[Label; 2]> {
        let mut first_args = FxHashMap::default();
        let route_edge = |edge: &'m Edge| {
            let copies = edge.args.iter().any(|&arg| self.is_large(self.body.ty(arg))) || self.enters_vector_loop(edge);
            if copies || (!edge.args.is_empty() && *first_args.entry(edge.target).or_insert(&edge.args) != &edge.args) {
                return self.new_label();
            }
            self.arrive(edge);
            Label::of(edge.target)
        };
        exit.edges.iter().map(route_edge).collect()
    }

    fn jump(&mut self, edge: &'m Edge) {
        self.copy_large_arguments(edge);
        self.run_vector_loop(edge);
        self.arrive(edge);
        emit!(self, "br label %{}", Label::of(edge.target));
    }

    fn arrive(&mut self, edge: &'m Edge) {
        if !edge.args.is_empty() {
            self.arrivals[edge.target].push(Arrival { from: self.label, args: &edge.args });
        }
    }

    /// The parameters are assigned all at once, so an argument that lies in the slot of one is first set aside.
    fn copy_large_arguments(&mut self, edge: &Edge) {
        let params = &self.body[edge.target].params;
        let mut copies = Vec::new();
        for (&param, &arg) in params.iter().zip(&edge.args) {
            let ty = self.body.ty(param);
            if self.is_large(ty) && self.operands[param] != self.operands[arg] {
                let endangered = self.storage.slot_owner(arg).is_some_and(|owner| params.contains(&owner));
                copies.push((param, if endangered { self.copy_of(arg) } else { self.place_of(arg) }));
            }
        }
        for (param, from) in copies {
            self.copy(self.place_of(param), from, self.body.ty(param));
        }
    }

    pub(super) fn write_phis(&self, mut out: &mut String, block: Block) {
        for (position, &param) in self.body[block].params.iter().enumerate() {
            if !self.is_large(self.body.ty(param)) {
                let entries = self.arrivals[block].iter().map(|&Arrival { from, args }| {
                    fmt::from_fn(move |f| write!(f, "[ {}, %{from} ]", self.resumed(from, position, args[position])))
                });
                let param = self.typed(param);
                put!(out, "  {} = phi {} {}\n", param.value, param.ty, commas(entries));
            }
        }
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::Numbered(self.labels - 1)
    }

    pub(super) fn start(&mut self, label: Label) {
        put!(self.text, "{label}:\n");
        self.label = label;
    }

    /// Goes to one of the shared exits if the condition holds.
    pub(super) fn leave_if(&mut self, condition: Operand, exit: Label) {
        let next = self.new_label();
        self.exits.insert(exit);
        emit!(self, "br i1 {condition}, label %{exit}, label %{next}");
        self.start(next);
    }

    /// The guard of an instruction.
    pub(super) fn throw_if(&mut self, condition: Operand, name: &'static str, guarded: Value) {
        let exit = match self.program.side {
            Side::Host => Label::Throw(name),
            Side::Device => Label::Site(self.throw_site(name.as_bytes(), self.body[guarded].loc)),
        };
        self.leave_if(condition, exit);
    }

    fn throw(&mut self, name: Operand) {
        self.runtime.require("irc.throw");
        emit!(self, "call void @irc.throw(ptr {name})");
        self.unwind();
    }

    /// Ends a block in which the host has thrown.
    pub(super) fn unwind(&mut self) {
        match self.program.on_throw {
            OnThrow::Exit => emit!(self, "unreachable"),
            OnThrow::Return => self.write_return(None),
        }
    }

    /// After a call that may have thrown.
    pub(super) fn pass_on_throw(&mut self) {
        // A function that promises not to throw vouches for its callees.
        if self.program.returns_throws(self.id) {
            self.runtime.require("irc_thrown");
            let name = compute!(self, "load ptr, ptr @irc_thrown, align 8");
            let thrown = compute!(self, "icmp ne ptr {name}, null");
            self.leave_if(thrown, Label::Unwind);
        }
    }

    /// An earlier throw that the embedder never took must not pass for a new one.
    pub(super) fn forget_earlier_throw(&mut self) {
        if self.program.module.is_root(self.id) && self.program.returns_throws(self.id) {
            self.runtime.require("irc_thrown");
            emit!(self, "store ptr null, ptr @irc_thrown, align 8");
        }
    }

    pub(super) fn write_shared_exits(&mut self) {
        for exit in std::mem::take(&mut self.exits) {
            self.start(exit);
            match exit {
                Label::Throw(name) => {
                    let name = self.runtime.text(name);
                    self.throw(name);
                }
                Label::Site(number) => self.throw_on_device(number),
                _ if self.program.target.is_gpu() => self.end_thread(),
                _ => self.write_return(None),
            }
        }
    }
}
