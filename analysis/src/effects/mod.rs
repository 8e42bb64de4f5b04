//! Effect inference: what each function may do, and the reason for each effect that it lacks.

mod explain;
mod infer;
mod memory;
mod paths;
mod promises;
mod solve;

pub use explain::Step;
pub use memory::Memory;
pub use promises::{Weakened, broken_promises, weaken_promises};

use crate::CallGraph;
use irc_ir::{Arena, Effect, EffectSet, FuncId, Function, Keyword, Loc, Module, SideTables, Symbol, Threads, Type};

/// Whether inference builds on the effects that functions are declared with.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Promises {
    /// A promised effect holds.
    Trust,
    /// Only what the code proves holds.
    Ignore,
}

/// Why a function lacks an effect.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Reason {
    /// The callee lacks it too.
    Calls(FuncId),
    /// The callee leads back to this function.
    Recurses(FuncId),
    /// The named instruction writes memory that outlives the call: this symbol's, where that is known.
    Writes(&'static str, Option<Symbol>),
    /// The named instruction reads memory that can change: this symbol's, where that is known.
    Reads(&'static str, Option<Symbol>),
    /// The named instruction rules the effect out whatever its operands are.
    Instruction(&'static str),
    /// The named instruction may throw, for all that is known of its operands.
    MayThrow(&'static str),
    /// It throws this name.
    Throws(irc_ir::StrId),
    /// It has a loop that is not known to end.
    Loops,
    /// It returns a new object or the address of a slot.
    ReturnsFresh,
    /// The address of a slot or a new object is stored or turned into a number.
    LeaksAddress,
    /// It is an `extern` that does not promise the effect.
    NoBody,
}

/// Why a function lacks an effect, and the instruction at fault.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Cause {
    /// What the function does.
    pub reason: Reason,
    /// The instruction that does it.
    pub loc: Loc,
}

/// All that callers know of a function.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Summary {
    /// The effects that hold, by proof or by promise.
    pub effects: EffectSet,
    /// The effects that hold without the function's own promises. They may rest on those of its callees.
    pub inferred: EffectSet,
    /// Threads must reach a call of it together.
    pub convergent: bool,
    /// What it may read.
    pub reads: Memory,
    /// What it may write, on any path.
    pub writes: Memory,
    /// What is written on paths that may return.
    pub writes_on_return: Memory,
    /// The memory to which a pointer may be kept somewhere, or turned into a number.
    pub captures: Memory,
    /// Where the pointers in the result may lead.
    pub returns: Memory,
    /// If false, every call throws or runs forever.
    pub may_return: bool,
    /// It is total and has no undefined behaviour for any arguments, so a call can be speculated.
    pub speculatable: bool,
    /// It may reach a function with no body, or an instruction that only a device has.
    pub needs_device_or_library: bool,
    /// What it reads on paths that do not certainly throw.
    deciding_reads: Memory,
    /// Equal arguments and equal memory may still give different results.
    varies: bool,
    must_throw: bool,
    causes: [Option<Cause>; Effect::ALL.len()],
}

impl Summary {
    /// The optimistic summary from which the search for a fixed point starts.
    fn best() -> Self {
        Self {
            effects: EffectSet::TOTAL,
            inferred: EffectSet::TOTAL,
            convergent: false,
            reads: Memory::NONE,
            writes: Memory::NONE,
            writes_on_return: Memory::NONE,
            captures: Memory::NONE,
            returns: Memory::NONE,
            may_return: false,
            speculatable: true,
            needs_device_or_library: false,
            deciding_reads: Memory::NONE,
            varies: false,
            must_throw: false,
            causes: [None; Effect::ALL.len()],
        }
    }

    /// The summary of code that cannot be seen, which may do anything.
    fn unknown(cause: Cause) -> Self {
        let any = Memory::ANY;
        Self {
            effects: EffectSet::NONE,
            inferred: EffectSet::NONE,
            convergent: false,
            reads: any,
            writes: any,
            writes_on_return: any,
            captures: any,
            returns: any,
            may_return: true,
            speculatable: false,
            needs_device_or_library: true,
            deciding_reads: any,
            varies: true,
            must_throw: false,
            causes: [Some(cause); Effect::ALL.len()],
        }
    }

    /// Adds the effects that the function promises. Its reads through pointers are kept even if it promises
    /// `consistent`: the promise covers only the calls that the program makes, and those may see equal bytes only
    /// because of earlier stores.
    fn with_header(mut self, module: &Module, function: &Function, promises: Promises) -> Self {
        let takes_address =
            function.signature.variadic || function.signature.param_types().any(|ty| module.types.holds_address(ty));
        let promised = if promises == Promises::Trust { function.attributes.promises } else { EffectSet::NONE };
        self.effects = self.inferred | promised;
        self.convergent |= function.attributes.convergent;
        self.may_return &= function.result() != Type::NEVER;
        self.must_throw |= !self.may_return && promised.has(Effect::Terminates);
        self.speculatable &= self.inferred == EffectSet::TOTAL && !self.convergent;
        if promised.has(Effect::EffectFree) {
            self.writes = Memory::NONE;
        }
        if promised.has(Effect::EffectFreeOnReturn) || !self.may_return && function.is_extern() {
            self.writes_on_return = Memory::NONE;
        }
        if promised.has(Effect::Consistent) {
            (self.deciding_reads, self.varies) = (Memory::NONE, false);
            self.reads = if function.is_extern() && promised.has(Effect::Nothrow) && !takes_address {
                Memory::NONE
            } else {
                self.reads
            };
        }
        self
    }

    /// Whether the effect holds, by proof or by promise.
    pub fn has(&self, effect: Effect) -> bool {
        self.effects.has(effect)
    }

    /// Why inference did not find the effect, whether or not it is promised.
    pub fn cause(&self, effect: Effect) -> Option<Cause> {
        self.causes[effect as usize]
    }

    /// Whether a call can be dropped when nothing uses its result.
    pub fn is_removable(&self) -> bool {
        self.always_returns() && self.has(Effect::EffectFree) && !self.convergent
    }

    /// Whether a call can be replaced by the result of an equal call that dominates it.
    pub fn is_reusable(&self) -> bool {
        self.effects.includes(Effect::Consistent | Effect::EffectFreeOnReturn) && !self.convergent
    }

    /// Whether what follows a call is certain to run.
    pub fn always_returns(&self) -> bool {
        self.effects.includes(Effect::Nothrow | Effect::Terminates)
    }

    /// Whether the effects alone show that running a call at compile time is sound and will end.
    pub fn is_foldable(&self) -> bool {
        self.effects.includes(Self::foldable())
    }

    /// The effects that [`Self::is_foldable`] asks for.
    pub fn foldable() -> EffectSet {
        Effect::Consistent | Effect::EffectFree | Effect::Terminates
    }
}

/// A [`Summary`] for each function of a resolved module.
#[derive(Clone)]
pub struct Summaries {
    summaries: Arena<FuncId, Summary>,
    promises: Promises,
}

impl Summaries {
    /// Solves each call cycle to a fixed point, callees first.
    pub fn infer(module: &Module, promises: Promises) -> Self {
        Self::infer_with(module, &CallGraph::new(module), promises)
    }

    /// Like [`Summaries::infer`], for a caller that has the call graph already.
    pub fn infer_with(module: &Module, graph: &CallGraph, promises: Promises) -> Self {
        Self::infer_on(module, graph, promises, &Threads::one())
    }

    /// The same, on these threads.
    pub fn infer_on(module: &Module, graph: &CallGraph, promises: Promises, threads: &Threads) -> Self {
        let mut summaries = Self { summaries: module.functions.table(Summary::best()), promises };
        graph.waves().iter().for_each(|wave| summaries.solve_wave(module, graph, wave, threads));
        summaries
    }

    /// Gives a function that was just added to the module, as a copy of `original`, the same summary.
    pub fn add_copy(&mut self, original: FuncId) {
        self.summaries.push(self[original].clone());
    }

    /// Updates a function's summary after the parameters that are not `needed` were removed.
    pub fn keep_parameters(&mut self, id: FuncId, needed: &[bool]) {
        let Summary { reads, writes, writes_on_return, captures, returns, deciding_reads, .. } =
            &mut self.summaries[id];
        for memory in [reads, writes, writes_on_return, captures, returns, deciding_reads] {
            *memory = memory.for_kept_arguments(needed);
        }
    }
}

impl std::ops::Index<FuncId> for Summaries {
    type Output = Summary;

    fn index(&self, id: FuncId) -> &Summary {
        &self.summaries[id]
    }
}
