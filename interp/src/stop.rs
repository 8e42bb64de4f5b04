//! Why a run did not return.

use irc_ir::{Effect, FuncId, Loc, Module, Note, Symbol};

/// What ended a run early.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StopKind {
    /// A throw of this name.
    Threw(String),
    /// Undefined behaviour, with what it was.
    Undefined(String),
    /// A call did what its function promises not to.
    BrokenPromise {
        /// The function that made the promise.
        function: FuncId,
        /// The effect that it promised.
        effect: Effect,
        /// What the call did instead.
        how: String,
    },
    /// The program called `abort`, or failed an assertion.
    Aborted,
    /// It ran as many instructions as it was allowed.
    OutOfFuel,
    /// A limit on depth or memory.
    Limit(String),
    /// A call of a function that has no body.
    NoBody(FuncId),
    /// An instruction that the interpreter cannot run, or that evaluation must not.
    Instruction(&'static str),
    /// The program's output could not be written.
    Output(std::io::ErrorKind),
    /// An evaluation met a write that would outlive it: to this symbol, where that is known.
    Writes(Option<Symbol>),
    /// An evaluation met a read of a variable.
    Reads(Symbol),
    /// An evaluation met a read of memory that was never written.
    Unwritten,
    /// An evaluation met something that depends on an address's numeric value.
    DependsOnAddress,
    /// The result holds an object or the address of a slot.
    HoldsAddress,
    /// An evaluation met a call of this `opaque` function.
    Opaque(FuncId),
    /// The method that this overlay shadows does not stand in for it, for the reason given.
    NoStandIn(FuncId, &'static str),
}

/// One call that was in progress.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StackEntry {
    /// The function that was running.
    pub function: FuncId,
    /// The instruction that it was at.
    pub loc: Loc,
}

/// One thread of a launch, by its ids along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadName {
    /// The block's position in the grid.
    pub block: [u64; 3],
    /// The thread's position in the block.
    pub thread: [u64; 3],
}

impl std::fmt::Display for ThreadName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ids = |[x, y, z]: [u64; 3]| format!("({x}, {y}, {z})");
        write!(f, "thread {} of block {}", ids(self.thread), ids(self.block))
    }
}

/// The thread in which a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelFailure {
    /// The kernel that was launched.
    pub kernel: FuncId,
    /// The thread that stopped.
    pub thread: ThreadName,
    /// What it threw, where the launch throws `KernelException`.
    pub thrown: Option<String>,
    /// The other thread, for a fault that involves two.
    pub rival: Option<Rival>,
}

/// The other thread in a race, or the one that waits somewhere else.
#[derive(Clone, Debug, PartialEq)]
pub struct Rival {
    /// Which thread it is.
    pub thread: ThreadName,
    /// What it does, as the rest of a sentence.
    pub act: &'static str,
    /// Innermost first. Of an access, only the innermost call is known.
    pub stack: Vec<StackEntry>,
}

/// Why a run did not return, and where it was.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stop {
    /// The cause.
    pub kind: StopKind,
    /// Innermost first. A very deep stack keeps only its two ends.
    #[doc(hidden)]
    pub stack: Vec<StackEntry>,
    /// How many calls are left out of the middle of `stack`.
    #[doc(hidden)]
    pub omitted: usize,
    /// If it happened in a launch, `stack` has the calls of this thread and then those of the host.
    #[doc(hidden)]
    pub kernel: Option<Box<KernelFailure>>,
}

impl StopKind {
    /// What the run did, as the rest of a sentence whose subject is the run.
    #[doc(hidden)]
    pub fn describe(&self, module: &Module) -> String {
        let name = |symbol: &Symbol| module.describe_symbol(*symbol);
        match self {
            StopKind::Threw(what) => format!("throws {what}"),
            StopKind::Undefined(what) => format!("meets undefined behaviour: {what}"),
            StopKind::BrokenPromise { function, effect, how } => {
                format!("breaks a promise: {} promises {effect}, but {how}", module.describe(*function))
            }
            StopKind::Aborted => "calls `abort`".into(),
            StopKind::OutOfFuel => "uses up its fuel".into(),
            StopKind::Limit(what) => format!("passes the limit of {what}"),
            StopKind::NoBody(id) => format!("calls {}, which has no body", module.describe(*id)),
            StopKind::Instruction(word) => format!("reaches `{word}`, which cannot be run here"),
            StopKind::Output(kind) => format!("cannot write its output: {kind}"),
            StopKind::Writes(Some(symbol)) => format!("stores to {}", name(symbol)),
            StopKind::Writes(None) => "has an effect".into(),
            StopKind::Reads(symbol) => format!("reads {}, which can change", name(symbol)),
            StopKind::Unwritten => "reads memory that was never written".into(),
            StopKind::DependsOnAddress => "depends on the numeric value of an address".into(),
            StopKind::HoldsAddress => "returns an object or the address of a slot".into(),
            StopKind::Opaque(id) => format!("calls {}, which is marked `opaque`", module.describe(*id)),
            StopKind::NoStandIn(id, why) => {
                format!("cannot run {}, and the method that it shadows {why}", module.describe(*id))
            }
        }
    }
}

impl From<StopKind> for Stop {
    /// A stop that happened in no call.
    fn from(kind: StopKind) -> Self {
        Self { kind, stack: Vec::new(), omitted: 0, kernel: None }
    }
}

impl Stop {
    pub(super) const KEPT_AT_EACH_END: usize = 12;

    /// The call stack, a note for each call, and the threads that had a part.
    #[doc(hidden)]
    pub fn notes(&self, module: &Module) -> Vec<Note> {
        let note = |(depth, entry): (usize, &StackEntry)| Note {
            message: format!("{} {}", if depth == 0 { "in" } else { "called from" }, module.describe(entry.function)),
            place: module.sources.place(entry.loc),
        };
        let mut notes: Vec<Note> = self.stack.iter().enumerate().map(note).collect();
        if self.omitted > 0 {
            notes.insert(
                Self::KEPT_AT_EACH_END,
                Note { message: format!("… {} more calls", self.omitted), place: None },
            );
        }
        let Some(KernelFailure { kernel, thread, thrown, rival }) = self.kernel.as_deref() else { return notes };
        let kernel = module.describe(*kernel);
        let message = match thrown {
            Some(what) => format!("{thread} of {kernel} throws {what}"),
            None => format!("this is {thread} of {kernel}"),
        };
        notes.insert(0, Note { message, place: None });
        if let Some(Rival { thread, act, stack }) = rival {
            notes.push(Note { message: format!("the other is {thread}, which {act}"), place: None });
            notes.extend(stack.iter().take(Self::KEPT_AT_EACH_END).enumerate().map(note));
        }
        notes
    }
}
