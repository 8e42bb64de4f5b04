//! A log of why forms were found equal, from which the derivation of a value's new form is reconstructed.

use super::node::Node;
use crate::records::{Derivation, Justification, instruction};
use irc_ir::{Arena, Body, Module, Op, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub(super) struct Event {
    pub step: Derivation,
    /// The nodes that were found equal. There is no second if the rule came to nothing.
    pub from: Node,
    pub to: Option<Node>,
    /// The nodes below each of those, if saturation found it. Elsewhere an operand's own record tells of its forms.
    pub parts: [Vec<Node>; 2],
    /// The event whose result was being built.
    pub parent: Option<usize>,
    /// Whether the result took the node's place, rather than join its class.
    pub replaces: bool,
    /// Whether it only computes a constant of a rule's result, which that rule's step shows already.
    pub is_arithmetic: bool,
}

pub(super) struct Trace {
    /// Each value's label, and its instruction as the pass found it.
    labels: Arena<Value, Option<(Arc<str>, String)>>,
    /// The node that each instruction was written as.
    pub written: FxHashMap<Value, Node>,
    pub events: Vec<Event>,
    /// The events whose results are being built, innermost last.
    pub open: Vec<usize>,
}

impl Trace {
    pub fn new(module: &Module, body: &Body) -> Self {
        let entry = |value| Some((body.label(value)?.clone(), instruction(module, body, value)));
        let labels = body.values.keys().map(entry).collect();
        Self { labels, written: FxHashMap::default(), events: Vec::new(), open: Vec::new() }
    }

    pub fn as_found(&self, value: Value) -> Option<&(Arc<str>, String)> {
        self.labels.get(value)?.as_ref()
    }

    /// The last node that an event adds is the whole of its result.
    pub fn adding(&mut self, node: &Node) {
        self.open.last().into_iter().for_each(|&event| self.events[event].to = Some(node.clone()));
    }

    pub fn begin(&mut self, step: Derivation, from: &Node) {
        let parent = self.open.last().copied();
        let is_arithmetic =
            parent.is_some() && step.ground == Justification::Folded && matches!(from.op(), Op::Math(_));
        self.open.push(self.events.len());
        let (from, parts) = (from.clone(), Default::default());
        self.events.push(Event { step, from, to: None, parts, parent, replaces: false, is_arithmetic });
    }
}
