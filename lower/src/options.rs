//! What a caller can choose about the lowered code.

use irc_ir::{Abi, Host};

/// How [`lower`](crate::lower) writes a module.
#[derive(Clone, Debug, Default)]
pub struct LowerOptions {
    pub host: Host,
    /// How internal functions with no `abi(…)` of their own take aggregates. By default, in the cheapest way.
    pub abi: Option<Abi>,
    /// By default [`OnThrow::Exit`] if the module has a `@main`, and [`OnThrow::Return`] if not.
    pub on_throw: Option<OnThrow>,
}

/// What a throw does in native code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OnThrow {
    /// Names the throw on stderr and ends the process with status 3.
    Exit,
    /// Returns zeros all the way to the embedder, who asks `irc_take_thrown` what happened.
    Return,
}
