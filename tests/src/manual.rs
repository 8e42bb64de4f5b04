//! The pages of the manual that have Rust in them, so that `cargo test` compiles and runs it.

#[doc = include_str!("../../docs/embedding.md")]
pub struct Embedding;

#[doc = include_str!("../../docs/on-demand.md")]
pub struct OnDemand;

#[doc = include_str!("../../docs/rules.md")]
pub struct Rules;
