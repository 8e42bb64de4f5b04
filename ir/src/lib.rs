//! The intermediate representation: types, instructions and modules, with their text form and their verifier.
//!
//! A [`Module`] comes from [`parse`] or from a [`builder::Program`]. It may hold generic methods and overlays, and its calls
//! name their callees; `irc-analysis` resolves it into a module of the same type that has neither.

mod arena;
mod body;
pub mod builder;
mod cfg;
mod code;
mod copy;
mod data;
mod diagnostic;
mod digest;
#[doc(hidden)]
pub mod dispatch;
mod effects;
mod elaborate;
mod half;
mod keyword;
pub mod library;
mod math;
mod module;
mod name;
mod op;
pub mod opaque;
mod source;
pub mod ssa;
mod target;
mod text;
mod threads;
pub mod throw_record;
mod types;
mod typing;
mod verify;

pub use arena::{Arena, SideTables};
pub use body::{
    Block, BlockData, Body, Displacement, Edge, Exit, ExitKind, InlineSite, Inst, Operands, Replacements, Value,
    any_operand, copy_short,
};
pub use cfg::{Cfg, Dominators, EdgeRef};
pub use code::Code;
pub use copy::Copier;
pub use cranelift_entity::{EntityRef, entity_impl};
pub use data::{Address, Constant, Image, Symbol};
pub use diagnostic::{Diagnostic, Errors, Note, Severity, catch_panic, suggestion};
pub use digest::{Digest, Digests};
pub use effects::{Effect, EffectSet};
pub use elaborate::instantiate;
pub use keyword::Keyword;
pub use math::{Math, Shape};
pub use module::{
    Abi, Attributes, FuncId, Function, Global, GlobalId, Inlining, Instance, Linkage, Module, Param, Side, Signature,
    Storage, StrId, Table, TableId, TableScope,
};
pub use name::{Name, Names};
pub use op::{
    Atomic, AtomicKind, Axis, Behaviour, Bits, Callee, Flags, IndirectAbi, Late, LateId, Literal, Op, Ordering,
    Reduction, Row, Scope, ShuffleKind, ThreadQuery, Use, Vote,
};
pub use opaque::Opaque;
pub use source::{Loc, Place, Source, SourceMap};
pub use target::{Device, Geometry, Host};
pub use text::{
    Excerpt, format, format_constant, instruction_words, parse, parse_on, print, print_excerpt, print_function,
    print_on, print_part,
};
pub use threads::Threads;
pub use types::{
    Bound, Field, Layout, MAX_TYPE_DEPTH, Space, StructDef, StructId, Type, TypeError, TypeKind, TypeParam, Types,
};
pub use verify::{verify, verify_function};

/// An insertion-ordered map with a fast hash, so that iteration never depends on addresses or seeds.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
/// The set counterpart of [`OrderedMap`].
pub type OrderedSet<K> = indexmap::IndexSet<K, rustc_hash::FxBuildHasher>;
