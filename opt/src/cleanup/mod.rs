//! The cleanup that the driver runs after every pass that changes a function.
//!
//! It alternates [CFG simplification](simplify_cfg) and [dead-code elimination](dce), and ends with compaction, which
//! renumbers blocks and values in reverse postorder. So a pass may leave dead code, constant branches and unreachable blocks
//! behind, and the next pass finds every definition before its uses.

mod dce;
mod simplify_cfg;

use crate::protocol::FunctionUnit;
use simplify_cfg::Progress;

/// The name under which the cleanup is timed and recorded.
pub(crate) const NAME: &str = "cleanup";

const MOST_ROUNDS: usize = 8;

pub(crate) fn clean_up(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) {
    simplify_cfg::simplify_exits(cx, body);
    let mut may_have_dead_code = true;
    for _ in 0..MOST_ROUNDS {
        analyses.refresh(body);
        let cfg = analyses.cfg(body);
        let are_params_settled = body.replace_trivial_params(cfg);
        if may_have_dead_code {
            dce::eliminate_dead_code(cx, body, cfg);
        }
        let progress = simplify_cfg::simplify_blocks(body, cfg);
        if progress == Progress::None && are_params_settled {
            break;
        }
        may_have_dead_code = progress == Progress::Folded;
    }
    analyses.compact(body);
}
