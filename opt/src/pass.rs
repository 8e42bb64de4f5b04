//! The name of a pass. The table that gives each name its code is in [`crate::passes`].

use std::fmt;

/// One of the optimizer's passes, as [`OptOptions::passes`](crate::OptOptions::passes) and records name it.
///
/// ```
/// let pass = irc_opt::Pass::from_name("licm").unwrap();
/// assert!(pass.summary().contains("loop-invariant"));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Pass(pub(crate) &'static str);

impl Pass {
    /// It always runs, so it is not among those that can be asked for.
    pub(crate) const HANDLERS: Pass = Pass("lower-handlers");

    /// The name that `--passes` takes.
    pub fn name(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}
