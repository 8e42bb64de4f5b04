//! irc is a compiler middle-end with effects, overlay method tables and an e-graph optimizer.
//!
//! A [`Module`] comes from [`parse`], [`import`] or an [`ir::Builder`]. [`optimize`] resolves its calls under the tables
//! that [`Options`] name and optimizes it; [`lower::lower`] then writes LLVM IR.
//!
//! ```
//! let text = "
//!     fn @square(%x: i64) -> i64 noinline { entry: %y: i64 = mul %x, %x  ret %y }
//!     export fn @answer() -> i64 { entry: %r: i64 = call @square(7)  ret %r }";
//! let module = irc::parse(&[irc::Source::new("example.ir", text)]).unwrap();
//! let optimized = irc::optimize(&module, &irc::Options::default()).unwrap();
//! assert!(irc::print(&optimized.module).contains("ret 49"));
//! ```

mod compare;
mod compile;
mod effects;
pub mod explain;
mod reduce;
mod render;

pub use compare::{TableChanges, compare_tables};
pub use compile::{Options, Run, check, interpret, optimize};
pub use effects::{EffectReport, EffectStatus, InstanceEffects, Link, effects};
pub use irc_analysis::{
    Ending, ExternMeaning, KernelFailure, Limits, ResolveOptions, Rival, RunReport, Scalar, Stop, StopKind, ThreadName,
    check_overlays,
};
pub use irc_import::import;
pub use irc_ir::{Diagnostic, Module, Severity, Source, parse, print};
pub use irc_opt::{
    Costs, EvalMode, Extraction, Level, OptOptions, Optimized, Pass, Progress, Record, Remark, RemarkKind, RuleSet,
    Topic, Watch, records,
};
pub use reduce::{Verdict, reduce};
pub use render::{Colour, render};
pub use {irc_ir as ir, irc_lower as lower};

/// Every error that one step found.
pub type Errors = Vec<Diagnostic>;
