//! Dead-argument elimination for kernels.
//!
//! Removes the parameters that a kernel does not use, such as those that `launch-constants` has replaced, from the
//! kernel and from its launches.
//!
//! ```text
//! launch @scale(%p, 4) …   =>   launch @scale(%p) …
//! ```

use crate::edit::kept;
use crate::host_device::{Decision, Launch, launches_by_kernel};
use crate::protocol::ModuleUnit;
use crate::records::RemarkKind;
use irc_ir::Block;

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for (original, launches) in launches_by_kernel(unit) {
        let function = &unit.module.functions[original];
        let uses = function.body.use_counts();
        let is_used: Vec<bool> = function.body.params().iter().map(|&param| uses[param] > 0).collect();
        if !is_used.contains(&false) || unit.module.is_root(original) {
            continue;
        }
        let mut function = function.clone();
        function.body[Block::ENTRY].params = kept(function.body.params(), &is_used).collect();
        function.signature.params = kept(&function.signature.params, &is_used).collect();
        let kernel = unit.derive(original, function);
        for (host, launch) in launches {
            let decision =
                Decision::done(launch.value, RemarkKind::Removed, "passes fewer arguments", "the rest are not used");
            unit.announce(host, decision);
            unit.relaunch(host, &Launch { kernel, args: kept(&launch.args, &is_used).collect(), ..launch });
        }
        changed = true;
    }
    changed
}
