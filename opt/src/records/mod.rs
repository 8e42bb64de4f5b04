//! The account that the optimizer gives of itself. Nothing is recorded unless a [`Watch`] asks for it, and watching
//! never changes the result.

mod dump;
mod log;
mod record;
mod remark;
mod values;
mod watch;

pub(crate) use dump::site_of;
pub use dump::{Dump, DumpBlock, DumpLine};
pub(crate) use log::{Countdown, Log};
pub use record::{
    Derivation, EClass, EGraph, ENode, Form, Justification, LastStep, PassTime, Record, Rewrite, RuleCount, Stage,
};
pub use remark::{Remark, RemarkKind};
pub(crate) use values::{Values, expression, instruction};
pub use watch::{Topic, Watch};
