//! A summary of each method, made when it is defined, so that following its calls need not read its body again.

use crate::{Body, Digests, Op, Symbol, Value};

/// A method's digest, and the ways in which it leads to other items.
#[derive(Debug)]
pub struct Outline {
    /// They cover its header and its body.
    pub digest: Digests,
    /// What it mentions, in the order of its code.
    pub symbols: Vec<Symbol>,
    /// The instructions that wait for resolution. Its calls and launches are among them.
    pub late: Vec<Value>,
    /// Whether it calls through an address.
    pub calls_indirectly: bool,
    /// The number of its instructions and exits.
    pub size: usize,
}

impl Outline {
    pub(super) fn new(body: &Body, digest: Digests) -> Self {
        let mut symbols = Vec::new();
        body.for_each_symbol(|symbol| symbols.push(symbol));
        let late = body.insts().filter(|&value| matches!(body[value].op, Op::Late(_))).collect();
        let calls_indirectly = body.insts().any(|value| body[value].op.calls_indirectly());
        Self { digest, symbols, late, calls_indirectly, size: body.size() }
    }
}
