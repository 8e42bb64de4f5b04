//! What the tests and benchmarks share.

mod binary;
pub mod c;
pub mod case;

pub use binary::{Profile, irc, irc_binary};
