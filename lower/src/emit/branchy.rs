//! Finds the *branchy* functions: long functions that compute only with integers and access memory at scattered places,
//! as parsers and interpreters do.
//!
//! The short [pipeline](crate::llvm) spares them its three slowest passes. The SLP vectorizer tries each group of `phi`s, comparisons and
//! indices as a vector, but on integers it gains only where several neighbours in memory are accessed together. `indvars` searches
//! all the branches above each loop for a trip count, although irc has widened the counters already. And the first of two runs of
//! `instcombine` only prepares for those two.

use super::loop_hints::may_straighten_a_loop;
use irc_ir::{BlockData, Body, Displacement, Op, Type, Types, Value};

/// The fewest instructions of a branchy function.
const LEAST_SIZE: usize = 100;
/// Unrolling a loop can create accesses to neighbours. This is ignored in a huge function, which seldom spends its time in such a loop.
const HUGE: usize = 1000;
/// The fewest neighbours that repay a vector of integers, and the fewest bytes that they must have together.
const LEAST_LANES: usize = 4;
const LEAST_BYTES: u64 = 8;

/// The LLVM attribute that marks such a function.
pub(crate) const BRANCHY: &str = "irc-branchy";

pub(super) fn is_branchy(types: &Types, body: &Body) -> bool {
    let is_scalar = |ty: Type| !ty.is_float() && !ty.is_vector() && !types.is_aggregate(ty);
    body.size() >= LEAST_SIZE
        && body.values.values().all(|inst| is_scalar(inst.ty))
        && !body.blocks.values().any(|block| accesses_neighbours(types, body, block))
        && (body.size() >= HUGE || !may_straighten_a_loop(body))
}

/// The accesses that could be lanes of one vector have the same operation, base and type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    group: (Op, Value, Type),
    /// `None` if it has a variable index. LLVM may find that it lies next to any other such access.
    offset: Option<u64>,
}

fn accesses_neighbours(types: &Types, body: &Body, block: &BlockData) -> bool {
    let access = |&value: &Value| {
        let inst = &body[value];
        let ty = match inst.op {
            Op::Load => inst.ty,
            // The code generator merges stores of constants by itself.
            Op::Store if !body[inst.args[1]].op.is_constant() => body.ty(inst.args[1]),
            _ => return None,
        };
        let offset =
            body.nearby_address_steps(inst.args[0]).try_fold(0u64, |sum, step| match body.displacement(types, step) {
                Displacement::Bytes(bytes) => Some(sum.wrapping_add(bytes)),
                Displacement::Scaled(..) => None,
            });
        Some(Access { group: (inst.op, body.nearby_base_of(inst.args[0]), ty), offset })
    };
    let mut accesses = Vec::from_iter(block.insts.iter().filter_map(access));
    accesses.sort_unstable();
    accesses.dedup_by(|a, b| a == b && a.offset.is_some());
    let follows = |a: &Access, b: &Access| {
        a.group == b.group && a.offset.map(|offset| offset.wrapping_add(types.size(a.group.2))) == b.offset
    };
    let fills_vector =
        |run: &[Access]| run.len() >= LEAST_LANES && run.len() as u64 * types.size(run[0].group.2) >= LEAST_BYTES;
    accesses.chunk_by(follows).any(fills_vector)
}
