//! The passes that work across the line between host and device.

mod constants;
mod footprint;
mod fuse;
mod host;
mod launch;
mod loops;
mod motion;
mod needless;
mod parameters;
mod paths;
mod remarks;
mod shape;
mod split;
mod sum;
mod trace;
mod uniform;
mod variables;

pub(crate) use constants::specialise_kernels;
pub(crate) use fuse::fuse_launches;
pub(crate) use loops::move_copies;
pub(crate) use motion::move_uniform_work;
pub(crate) use needless::{drop_needless, drop_unused_buffers};
pub(crate) use parameters::{drop_unused_parameters, mark_distinct_buffers};
pub(crate) use split::split_kernels;
pub(crate) use variables::simplify_variables;

use crate::context::Context;
use crate::module::live_functions;
use crate::passes::tidy::tidy;
use irc_ir::{FuncId, Module, Side, Storage};

fn uses_device(module: &Module, id: FuncId) -> bool {
    let body = &module.functions[id].body;
    body.insts().any(|value| body[value].op.side() == Some(Side::Host))
}

/// Whether these passes have anything to look at.
pub(crate) fn has_two_sides(module: &Module) -> bool {
    module.globals.values().any(|global| global.storage == Storage::Device)
        || module.functions.keys().any(|id| uses_device(module, id))
}

/// The live functions that launch, copy, allocate or free.
fn hosts(module: &Module) -> Vec<FuncId> {
    live_functions(module).into_iter().filter(|&id| uses_device(module, id)).collect()
}

/// Makes compact again the host functions that a pass has added blocks to.
fn tidy_stale(context: &mut Context) {
    for id in hosts(&context.module) {
        if context.stale[id] {
            context.with_body(id, tidy);
        }
    }
}

/// Gives the name of each kernel that is no longer launched to one that was made from it.
pub(crate) fn inherit_names(context: &mut Context) {
    let live = live_functions(&context.module);
    let mut taken = context.module.functions.table(false);
    live.iter().for_each(|&id| taken[id] = true);
    let mut heirs = context.module.functions.table(None);
    for id in live {
        let (original, functions) = (context.evaluations.originals[id].id, &mut context.module.functions);
        if functions[id].kernel && !std::mem::replace(&mut taken[original], true) {
            (functions[id].name, functions[original].name) = (functions[original].name, functions[id].name);
            heirs[original] = Some(id);
        }
    }
    // The heir's old name is now the original's. Its records, and those of the copies between the two, go with it.
    let name = |id| &context.module.names[context.module.functions[id].name];
    let renamed = context.module.functions.keys().filter_map(|id| {
        let original = context.evaluations.originals[id].id;
        heirs[original].filter(|_| id == original || !taken[id]).map(|heir| (name(id), name(heir)))
    });
    context.log.rename(&renamed.collect());
}
