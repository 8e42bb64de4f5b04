//! Settles the effects of a freshly resolved module, before anything runs it or optimizes it.

use crate::passes::{promote_whole_slots, tidy};
use irc_analysis::{CallGraph, Promises, Summaries, Weakened, broken_promises, weaken_promises};
use irc_ir::{Diagnostic, Module};

/// A resolved module as its author wrote it, but for stack slots turned into values, with its effects.
#[derive(Clone)]
pub struct AsWritten {
    /// It has only the promises that hold under its tables.
    pub module: Module,
    pub summaries: Summaries,
    /// The promises that overlays have cost it.
    pub weakened: Vec<Weakened>,
}

/// Infers effects, weakens promises, and refuses those that every path breaks.
///
/// Front ends keep their variables in slots, which would hide every loop counter and pointer from inference.
pub fn prepare(mut module: Module) -> Result<AsWritten, Vec<Diagnostic>> {
    for id in module.functions.keys() {
        let mut body = std::mem::take(&mut module.functions[id].body);
        if !body.blocks.is_empty() && promote_whole_slots(&module, &mut body) {
            tidy::drop_trivial_params(&mut body);
            body.compact();
        }
        module.functions[id].body = body;
    }
    let weakened = weaken_promises(&mut module);
    let summaries = Summaries::infer_with(&module, &CallGraph::new(&module), Promises::Trust);
    let errors: Vec<_> = broken_promises(&module, &summaries).into_iter().map(|(_, _, error)| error).collect();
    if errors.is_empty() { Ok(AsWritten { module, summaries, weakened }) } else { Err(errors) }
}
