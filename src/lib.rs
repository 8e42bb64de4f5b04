//! irc is a compiler middle-end with effects, overlay method tables and an e-graph optimizer.
//!
//! A front end defines functions in a [`Program`], with the [`builder`] or as text. There are two ways on from there:
//!
//! - **On demand.** A [`Compiler`] answers a [`Request`] for one function with LLVM text, keeps the result, and after a
//!   change compiles only what depended on it. An [`Engine`] runs results in this process.
//! - **As a whole.** [`optimize`] takes a [`Module`], from [`Program::module`], [`parse`] or [`import`], and
//!   [`lower::lower`] writes LLVM text for it. [`effects`](effects()) and [`interpret`] take the same module.
//!
//! What goes wrong comes back as [`Diagnostic`]s, which point into the front end's own source, and which [`render`](render())
//! shows to a person. The library does not print, exit, or panic on input, and all of its types are `Send`.
//!
//! ```
#![doc = include_str!("../examples/first.rs")]
//! ```

mod compare;
mod compile;
mod demand;
mod effects;
mod engine;
pub mod explain;
mod reduce;
mod render;
pub mod testing;

pub use compare::{TableChanges, compare_tables};
pub use compile::{Options, Run, check, interpret, optimize};
pub use demand::{Compiled, Compiler, Part, Request};
pub use effects::{EffectReport, EffectStatus, InstanceEffects, Link, effects};
pub use engine::{Arguments, Engine, Function, Kernel, Native, Thrown};
pub use irc_analysis::{
    Ending, ExternMeaning, KernelFailure, Limits, ResolveOptions, Rival, RunReport, Scalar, Stop, StopKind, ThreadName,
    check_overlays,
};
pub use irc_import::import;
#[doc(inline)]
pub use irc_ir::builder::{self, Program};
pub use irc_ir::{
    Device, Diagnostic, Digest, Effect, EffectSet, Errors, Host, Math, Module, Note, Place, Severity, Source, Type,
    parse, print,
};
pub use irc_opt::{
    Costs, EvalMode, Extraction, Level, OptOptions, Optimized, Pass, Progress, Record, Remark, RemarkKind, RuleSet,
    Topic, Watch, records,
};
pub use reduce::{Verdict, reduce};
pub use render::{Colour, render};
pub use {irc_ir as ir, irc_lower as lower};
