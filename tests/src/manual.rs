//! The pages of the manual that have Rust in them, so that `cargo test` compiles and runs it.

#[doc = include_str!("../../docs/guides/embedding.md")]
pub struct Embedding;

#[doc = include_str!("../../docs/guides/on-demand.md")]
pub struct OnDemand;

#[doc = include_str!("../../docs/guides/rules.md")]
pub struct Rules;

#[doc = include_str!("../../docs/guides/engine.md")]
pub struct Engine;

#[doc = include_str!("../../docs/guides/exceptions.md")]
pub struct Exceptions;

#[doc = include_str!("../../docs/guides/objects.md")]
pub struct Objects;

#[doc = include_str!("../../docs/guides/gpus.md")]
pub struct Gpus;
