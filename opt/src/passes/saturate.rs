//! Equality saturation.
//!
//! It builds the same e-graph as `rewrite`, and then has egg apply all rules repeatedly, including those such as
//! associativity that do not simplify by themselves. So it finds simplifications that need a detour through a form that
//! is no cheaper. It runs at `-O3`.
//!
//! ```text
//! %a = mul %x, %k
//! %b = mul %y, %k    =>   %s = add %x, %y
//! %c = add %a, %b         %c = mul %s, %k
//! ```

use crate::egraph;
use crate::protocol::FunctionUnit;

pub(super) fn run(unit: &mut FunctionUnit) -> bool {
    egraph::rewrite_by_saturation(unit)
}
