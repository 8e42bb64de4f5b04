//! What the tests and benchmarks share.

#![allow(missing_docs, reason = "only the tests use this crate")]

mod binary;
pub mod c;
pub mod case;
pub mod cuda_programs;
pub mod generate;
pub mod gpu_suite;
pub mod kernels;
mod literal;
pub mod local_memory;
#[cfg(doctest)]
mod manual;
pub mod math;
pub mod native;
pub mod nvidia;
pub mod prover;
pub mod random_kernels;
pub mod shapes;
mod terminal;

pub use binary::{Profile, example_binary, irc, irc_binary};
pub use literal::literal;
pub use terminal::on_terminal;

/// A value with some fields changed, as in `with!(Options::default(), rdc: true, arch)`. Options are `#[non_exhaustive]`, so
/// other crates cannot use the struct update syntax on them.
#[macro_export]
macro_rules! with {
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
    ($base:expr, $($field:ident $(: $value:expr)?),+ $(,)?) => {{
        let mut changed = $base;
        $(changed.$field = $crate::with!(@value $field $($value)?);)+
        changed
    }};
}
