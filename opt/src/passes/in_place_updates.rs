//! Shortens the live ranges of large aggregates, so that they can be updated in place.
//!
//! Lowering updates a large value in place only if nothing needs the old version afterwards. `rewrite` moves a `get`
//! back past updates of other members, to find what was put there. Where it finds nothing, that keeps old versions
//! alive, and each update becomes a copy. This pass runs last, and moves such a `get` forward again.
//!
//! ```text
//! %t = with %s, a, 1         %t = with %s, a, 1
//! %b = get %s, b        =>   %b = get %t, b
//! ```

use crate::analyses::is_large;
use crate::protocol::FunctionUnit;
use irc_ir::{Body, Op, SideTables, Types, Value};

/// How many updates one `get` is moved past.
const MOST_UPDATES: usize = 256;

/// Whether the pass could have anything to do.
pub(crate) fn updates_large_values(types: &Types, body: &Body) -> bool {
    body.insts().any(|value| matches!(body[value].op, Op::With(_) | Op::WithElement) && is_large(types, body.ty(value)))
}

/// The member that an instruction reads or writes, if that is fixed.
fn member(body: &Body, value: Value) -> Option<u64> {
    match body[value].op {
        Op::Get(index) | Op::With(index) => Some(index.into()),
        Op::GetElement | Op::WithElement => body.as_bits(body[value].args[1]),
        _ => None,
    }
}

pub(super) fn run(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    let (dominators, homes) = (analyses.dominators(body), body.homes());
    let (mut successors, mut changed) = (body.values.table(None::<Value>), false);
    for &block in &dominators.preorder {
        for value in body[block].insts.clone() {
            match body[value].op {
                Op::With(_) | Op::WithElement if is_large(&cx.module.types, body.ty(value)) => {
                    successors[body[value].args[0]] = Some(value);
                }
                Op::Get(_) | Op::GetElement if let Some(read) = member(body, value) => {
                    let keeps_member = |&next: &Value| {
                        dominators.dominates(homes[next], block) && member(body, next).is_some_and(|it| it != read)
                    };
                    let next = |&version: &Value| successors[version].filter(keeps_member);
                    let newer = std::iter::successors(next(&body[value].args[0]), next);
                    if let Some(newest) = newer.take(MOST_UPDATES).last() {
                        (body[value].args[0], changed) = (newest, true);
                    }
                }
                _ => {}
            }
        }
    }
    changed
}
