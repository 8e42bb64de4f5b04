//! Legalization: the passes from IR to IR that leave only instructions which a back end can translate one at a time.

mod aggregates;
mod atomics;
mod build;
mod checks;
mod cpu;
mod endless;
mod guard;
mod halves;
mod hidden;
mod launches;
mod library;
mod masks;
mod nests;
mod noalias;
mod objects;
mod outline;
mod plan;
mod prints;
mod record;
mod status;
mod storage;
mod throws;
mod unit;
mod waits;
mod warps;
mod wrappers;

pub(crate) use cpu::maps::WorkLeft;
pub(crate) use storage::align_at;
pub(crate) use unit::Unit;

use crate::device::Split;
use irc_ir::{Code, Diagnostic, Errors, Keyword, Linkage, Side, Symbol};

macro_rules! passes {
    ($($variant:ident $word:literal $run:path, $summary:literal;)*) => {
        /// One of the passes of legalization. They always run in this order.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[non_exhaustive]
        pub enum LegalizePass { $(#[doc = $summary] #[strum(serialize = $word)] $variant,)* }

        impl LegalizePass {
            /// What the pass does, in one line.
            pub fn summary(self) -> &'static str {
                match self { $(LegalizePass::$variant => $summary,)* }
            }

            fn run(self, unit: &mut Unit) {
                match self { $(LegalizePass::$variant => $run(unit),)* }
            }
        }
    };
}

passes! {
    Checks "checks" checks::expand, "Turns the checks of divisions and array indices into branches to a throw.";
    Warps "warps" warps::simplify, "Turns votes into ballots, and the shuffle of an aggregate into one for each number.";
    Halves "halves" halves::widen, "Computes f16 and bf16 in wider floats, where the target cannot be trusted to.";
    Objects "objects" objects::allocate, "Gives each new object a stack slot or a place in the heap, and adds what the collector needs.";
    Aggregates "aggregates" aggregates::move_to_memory, "Puts large aggregates, and arrays with a variable index, in memory.";
    Noalias "noalias" noalias::drop_where_shared, "Drops noalias from the functions that synchronize with other threads.";
    Masks "masks" masks::expand, "Turns masked accesses into a branch for each lane, on ve.";
    Atomics "atomics" atomics::adapt, "Replaces the atomics that the target lacks, or computes differently.";
    EndlessLoops "endless-loops" endless::keep, "Keeps NVIDIA's assembler from deleting a loop that may never end.";
    InlineKernels "inline-kernels" cpu::inline_callees, "Inlines what the cpu device's kernels call.";
    HiddenParameters "hidden-parameters" hidden::add_parameters, "Passes the state and the thread's record to the device code that needs them.";
    Vectorize "vectorize" cpu::vectorize_kernels, "Runs the threads of the cpu device's kernels as the lanes of vectors.";
    Barriers "barriers" cpu::make_loops, "Splits the cpu device's kernels at barriers, and loops over each block's threads.";
    Waits "waits" waits::place, "Has the host wait for an NVIDIA GPU where it could tell that launches and uploads are only queued.";
    Library "library" library::link, "Replaces each function of the math library by a call of the IR that computes it.";
    Launches "launches" launches::call_runtime, "Turns launches, copies and device allocations into calls of the runtime.";
    Prints "prints" prints::widen_operands, "Gives print only the operands that printf takes.";
    ThrowEdges "throw-edges" throws::add_edges, "Ends the block at each call that may throw, with an edge to a handler.";
    Throws "throws" throws::propagate, "Turns throws and handlers into stores, tests and returns.";
    PinResults "pin-results" objects::pin_results, "Pins the objects that functions return to other code.";
    FlattenNests "flatten-nests" nests::flatten, "Turns the outer loops of a very deep nest into one, on which LLVM takes linear time.";
    Outline "outline" outline::cut_long_functions, "Cuts the host's very long functions into parts, on which LLVM takes linear time.";
    StackGuard "stack-guard" guard::guard_main, "Has a program whose stack overflows end with a message.";
}

impl LegalizePass {
    /// Whether the interpreter can run a module for the `cpu` device after this pass. After the other passes, kernels
    /// and their launches disagree on the calling convention.
    pub fn leaves_a_program(self) -> bool {
        self < LegalizePass::HiddenParameters || self == LegalizePass::StackGuard
    }
}

/// Legalizes one side of a module, and shows it to `watch` after each pass.
pub(crate) fn run<'s>(
    split: &'s Split<'s>,
    side: Side,
    watch: &mut dyn FnMut(LegalizePass, &Unit),
) -> Result<Unit<'s>, Errors> {
    let mut unit = Unit::new(split, side);
    for &pass in LegalizePass::ALL {
        pass.run(&mut unit);
        if !unit.errors.is_empty() {
            return Err(unit.errors.into());
        }
        if split.options.verify_each || cfg!(debug_assertions) {
            irc_ir::verify(&unit.module).map_err(|errors| blame(pass, errors))?;
        }
        watch(pass, &unit);
    }
    unit.link_unload_hook();
    Ok(unit)
}

/// A unit that exports one function of the runtime, and has what that needs.
pub(crate) fn runtime_item<'s>(split: &'s Split<'s>, name: &str) -> Unit<'s> {
    let mut unit = Unit::new(split, Side::Host);
    if let Symbol::Function(id) = unit.link_except(name, &[]) {
        unit.module.functions[id].linkage = Linkage::Export;
    }
    unit
}

fn blame(pass: LegalizePass, errors: Errors) -> Errors {
    let blamed = |error: &Diagnostic| {
        let message = format!("pass `{pass}` broke the module: {}", error.message);
        Code::Internal.error(error.place.clone(), message).with_notes(error.notes.clone())
    };
    errors.iter().map(blamed).collect::<Vec<_>>().into()
}
