//! What a pass is, and what it works with.
//!
//! Every pass is a [`Transform`] of a unit, which is one function or the whole module. The same rules hold for both:
//!
//! - A pass finds each body compact, and gets analyses of it from an [`Analyses`](crate::analyses::Analyses) cache.
//! - It returns whether it changed anything. A module pass edits only through [`ModuleUnit`], which notes the functions.
//! - It does not clean up, verify, time or record itself. The [driver](crate::driver) does that.
//! - State that only one pass needs lives in that pass. The [`Context`] holds only facts that passes share.

mod attempts;
mod call_remarks;
mod context;
mod function_context;
mod module_unit;

use crate::pass::Pass;

pub(crate) use attempts::Attempt;
pub(crate) use call_remarks::note;
pub(crate) use context::{Context, Phase};
pub(crate) use function_context::{FunctionContext, FunctionUnit};
pub(crate) use module_unit::{ModuleUnit, Staleness};

pub(crate) trait Transform<Unit> {
    /// Returns whether it changed anything.
    fn run(&mut self, unit: &mut Unit) -> bool;
}

/// A pass that keeps no state between its runs is a plain function.
impl<Unit, F: FnMut(&mut Unit) -> bool> Transform<Unit> for F {
    fn run(&mut self, unit: &mut Unit) -> bool {
        self(unit)
    }
}

/// A pass over one function. It runs on several functions at once, so it keeps no state between runs.
#[derive(Clone, Copy)]
pub(crate) struct FunctionPass {
    pub id: Pass,
    pub transform: fn(&mut FunctionUnit) -> bool,
}

/// A pass over the module. The driver creates it when it first runs, and keeps it for later runs.
#[derive(Clone, Copy)]
pub(crate) struct ModulePass {
    pub id: Pass,
    pub create: fn() -> Box<dyn Transform<ModuleUnit>>,
}
