//! Reads the members of a large value from its newest version.
//!
//! A `with` updates a large value in place only if nothing needs the old version afterwards. Rewriting moves a `get` back
//! past the updates of other members, to find what was put there. Where it finds nothing, that keeps old versions alive,
//! and each update becomes a copy into a new stack slot. This pass runs last, and moves such a `get` forward again:
//!
//! ```text
//! %t = with %s, a, 1         %t = with %s, a, 1
//! %b = get %s, b        =>   %b = get %t, b
//! ```

use super::cost::is_large;
use crate::work::Work;
use irc_ir::{Body, Cfg, Dominators, Op, Types, Value};

/// How many updates one `get` is moved past.
const MOST_UPDATES: usize = 256;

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

pub(super) fn read_newest_versions(work: &mut Work, body: &mut Body) -> bool {
    let (dominators, homes) = (Dominators::new(body, &Cfg::new(body)), body.homes());
    let (mut successors, mut changed) = (body.values.table(None::<Value>), false);
    for &block in &dominators.preorder {
        for value in body[block].insts.clone() {
            match body[value].op {
                Op::With(_) | Op::WithElement if is_large(&work.module.types, body.ty(value)) => {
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
