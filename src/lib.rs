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
//! shows to a person. The library does not print or exit, and all of its types are `Send`. It should never panic on
//! input. If it does, the panic is caught, and comes back as an error with [`Code::Internal`].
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
pub mod ir;
pub mod lower;
mod reduce;
mod render;
pub mod testing;
mod text;

/// Building functions, structs and globals in a [`Program`], with variables and structured control flow.
pub mod builder {
    pub use irc_ir::builder::{
        Callee, Data, Dispatch, FunctionBuilder, GlobalDef, Item, Label, Launch, Program, StructBuilder, TypeBuilder,
        Value, Variable,
    };
}

/// Passes of the embedder's own.
pub mod passes {
    pub use irc_opt::{FunctionEditor, Node, OwnPass, Point};
}

/// What the optimizer records about its own work, when a [`Watch`] asks for it.
pub mod records {
    pub use irc_opt::records::{
        Derivation, Dump, DumpBlock, DumpLine, EClass, EGraph, ENode, Form, Justification, LastStep, PassTime, Rewrite,
        RuleCount, Stage,
    };
}

pub use compare::{TableChanges, compare_tables};
pub use compile::{Optimized, Options, Run, check, check_overlays, interpret, optimize};
pub use demand::{Compiled, Compiler, Part, Request};
pub use effects::{EffectReport, EffectStatus, InstanceEffects, Link, effects};
pub use engine::{Arguments, Dynamic, Engine, EngineOptions, Function, GpuKernel, Kernel, Loaded, Native, Thrown};
pub use irc_analysis::ResolveOptions;
pub use irc_import::ImportOptions;
pub use irc_interp::{
    Ending, Environment, ExternMeaning, Limits, ReadFile, RunReport, Scalar, Stop, StopKind, ThreadName,
};
pub use irc_ir::builder::Program;
pub use irc_ir::opaque::Module;
pub use irc_ir::{
    Code, Device, Diagnostic, Digest, Effect, EffectSet, Errors, Host, Math, Note, Place, Severity, Source, Type,
};
pub use irc_opt::rules::Rule;
pub use irc_opt::{
    Costs, EvalMode, Extraction, Level, OptOptions, Pass, Progress, Record, Remark, RemarkKind, RuleSet, Topic, Watch,
};
pub use reduce::{Verdict, reduce};
pub use render::{Colour, render};
pub use text::{format, import, import_files, parse, parse_with_jobs, print, print_functions, print_with_jobs};
