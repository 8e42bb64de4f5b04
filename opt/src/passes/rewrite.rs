//! Constant folding, compile-time evaluation, algebraic rewriting and global value numbering (GVN), in one walk.
//!
//! Each pure instruction is added to an [e-graph](crate::egraph), where it is folded and matched against the
//! [rules](crate::rules) at once. Afterwards, each instruction is replaced by the cheapest equal form that can be
//! computed in its place.
//!
//! ```text
//! %a = add %x, %y
//! %b = sub %a, %y    =>   %c = shl %x, 3
//! %c = mul %b, 8
//! ```

use crate::egraph;
use crate::protocol::FunctionUnit;

pub(super) fn run(unit: &mut FunctionUnit) -> bool {
    egraph::rewrite_eagerly(unit)
}
