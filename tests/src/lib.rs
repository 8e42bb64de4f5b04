//! What the tests and benchmarks share.

mod binary;
pub mod c;
pub mod case;
pub mod generate;
mod literal;
pub mod local_memory;
pub mod nvidia;
pub mod prover;

pub use binary::{Profile, irc, irc_binary};
pub use literal::literal;
