//! What the tests and benchmarks share.

mod binary;

pub use binary::{Profile, irc, irc_binary};
