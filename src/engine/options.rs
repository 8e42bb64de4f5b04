//! The settings of an engine.

use crate::lower::{Backend, Llvm};
use std::path::PathBuf;

/// How an [`Engine`](super::Engine) makes and keeps machine code.
///
/// ```
/// let mut options = irc::EngineOptions::default();
/// options.tiers = true;
/// let engine = irc::Engine::with_options(options)?;
/// # Ok::<(), irc::Errors>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct EngineOptions {
    /// Who makes the machine code. By default, LLVM.
    pub backend: Backend,
    /// With LLVM as the back end, runs Cranelift's code at first. LLVM's is made in the background, and later calls use it.
    pub tiers: bool,
    /// The LLVM to use. By default, the one that [`Llvm::load`] finds when it is first needed.
    pub llvm: Option<Llvm>,
    /// A folder in which machine code is kept for other processes. They run what they find there, so nobody else must be able to
    /// write to it.
    pub cache: Option<PathBuf>,
    /// The bound on the size of the cache. By default, 1 GiB.
    pub cache_bytes: u64,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self { backend: Backend::default(), tiers: false, llvm: None, cache: None, cache_bytes: 1 << 30 }
    }
}

impl std::fmt::Debug for EngineOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { backend, tiers, cache, cache_bytes, .. } = self;
        let mut fields = f.debug_struct("EngineOptions");
        fields.field("backend", backend).field("tiers", tiers).field("cache", cache).field("cache_bytes", cache_bytes);
        fields.finish_non_exhaustive()
    }
}
