//! Explains a missing effect by the chain of calls to the instruction that rules it out.

use super::{Reason, Summaries};
use irc_ir::{Effect, FuncId, Module, Note, Place};

/// One function on the way to the cause of a missing effect.
#[derive(Clone, Debug)]
pub struct Step {
    /// The function that lacks the effect.
    pub function: FuncId,
    /// What it does that rules the effect out.
    pub reason: Reason,
    /// Where it does that.
    pub place: Option<Place>,
}

impl Reason {
    /// What the function does, as the rest of a sentence that starts with its name.
    pub fn describe(self, module: &Module) -> String {
        let target =
            |symbol: Option<_>| symbol.map_or("memory that outlives the call".into(), |s| module.describe_symbol(s));
        match self {
            Reason::Calls(callee) => format!("calls {}", module.describe(callee)),
            Reason::Recurses(callee) => {
                format!("calls {}, in a cycle that is not known to end", module.describe(callee))
            }
            Reason::Writes("store", symbol) => format!("stores to {}", target(symbol)),
            Reason::Writes(word, symbol) => format!("writes {} with `{word}`", target(symbol)),
            Reason::Reads(word, None) => format!("reads memory that can change with `{word}`"),
            Reason::Reads(word, symbol) => format!("reads {}, which can change, with `{word}`", target(symbol)),
            Reason::Instruction(word) => format!("uses `{word}`"),
            Reason::MayThrow(word) => format!("uses `{word}` on operands for which it may throw"),
            Reason::Throws(name) => format!("throws {:?}", String::from_utf8_lossy(module.string(name))),
            Reason::Loops => "has a loop that is not known to end".into(),
            Reason::ReturnsFresh => "returns a new object or the address of a slot".into(),
            Reason::LeaksAddress => "lets the address of a slot or a new object out".into(),
            Reason::NoBody => "has no body, and does not promise it".into(),
        }
    }
}

impl Step {
    /// The step as a line of a diagnostic.
    pub fn note(&self, module: &Module) -> Note {
        let message = format!("{} {}", module.describe(self.function), self.reason.describe(module));
        Note { message, place: self.place.clone() }
    }
}

impl Summaries {
    /// The chain of calls from a function down to the instruction that keeps it from being inferred to have `effect`.
    pub fn explain(&self, module: &Module, id: FuncId, effect: Effect) -> Vec<Step> {
        let step = |function: FuncId| {
            let cause = self[function].cause(effect)?;
            Some(Step { function, reason: cause.reason, place: module.sources.place(cause.loc) })
        };
        let next = |above: &Step| if let Reason::Calls(callee) = above.reason { step(callee) } else { None };
        std::iter::successors(step(id), next).take(module.functions.len()).collect()
    }
}
