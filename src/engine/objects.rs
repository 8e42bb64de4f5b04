//! Gives the object for a part or for an item of the runtime, from the cache or from a back end.

use super::cache::Cache;
use super::options::EngineOptions;
use crate::Part;
use crate::lower::{Backend, Llvm, cranelift};
use irc_ir::{Digest, Errors, Flags, Opaque};
use irc_lower::{CodeGenerator, Input, Text};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

pub(super) struct Objects {
    pub backend: Backend,
    /// Whether Cranelift's code runs until that of `backend` is ready.
    pub tiers: bool,
    pub cache: Option<Cache>,
    llvm: OnceLock<Llvm>,
    /// Says which LLVM is wanted, without loading one.
    llvm_identity: Digest,
    cranelift: Option<Box<dyn CodeGenerator>>,
}

impl Objects {
    pub fn new(options: EngineOptions) -> Result<Self, Errors> {
        let EngineOptions { backend, tiers, llvm, cache, cache_bytes } = options;
        let tiers = tiers && backend == Backend::Llvm;
        Ok(Self {
            backend,
            tiers,
            cache: cache.map(|folder| Cache::open(&folder, cache_bytes)).transpose()?,
            llvm_identity: Digest::of((llvm.as_ref().map(Llvm::identity), std::env::var_os("IRC_LLVM"))),
            llvm: llvm.map_or_else(OnceLock::new, OnceLock::from),
            cranelift: (tiers || backend == Backend::Cranelift).then(cranelift).transpose()?,
        })
    }

    pub fn llvm(&self) -> Result<&Llvm, Errors> {
        if let Some(llvm) = self.llvm.get() {
            return Ok(llvm);
        }
        let loaded = Llvm::load()?;
        Ok(self.llvm.get_or_init(|| loaded))
    }

    fn cranelift(&self, backend: Backend) -> Option<&dyn CodeGenerator> {
        self.cranelift.as_deref().filter(|_| backend == Backend::Cranelift)
    }

    /// The key under which a back end's code for `subject` is cached.
    pub fn key(&self, backend: Backend, subject: Digest) -> Digest {
        Digest::of((self.cranelift(backend).map_or(self.llvm_identity, CodeGenerator::identity), self.tiers, subject))
    }

    /// The final code for the part with this digest, if the cache has it.
    pub fn cached(&self, part: Digest) -> Option<Vec<u8>> {
        self.cache.as_ref()?.read(self.key(self.backend, part))
    }

    fn store(&self, backend: Backend, subject: Digest, object: &[u8]) {
        let Some(cache) = &self.cache else { return };
        let tool = (backend == Backend::Llvm).then(|| self.llvm().ok()?.file()).flatten();
        cache.write(self.key(backend, subject), tool.as_deref(), object);
    }

    fn generate(&self, backend: Backend, input: Input) -> Result<Vec<u8>, Errors> {
        self.cranelift(backend).map_or_else(|| self.llvm()?.object(input), |cranelift| cranelift.object(input))
    }

    /// The code that runs until the final one is ready. It is never cached.
    pub fn first_tier(&self, part: &Part) -> Result<Vec<u8>, Errors> {
        self.generate(Backend::Cranelift, Input::Part(part.module().inner(), &part.options))
    }

    /// Makes a part's final code, and caches it.
    pub fn compile(&self, part: &Part) -> Result<Vec<u8>, Errors> {
        let object = match (&part.text, self.backend) {
            _ if self.tiers => {
                // Cranelift never fuses or regroups floats, and results must not change with the tier.
                let mut module = part.module().inner().clone();
                let insts = module.functions.values_mut().flat_map(|function| function.body.values.values_mut());
                insts.for_each(|inst| inst.flags.remove(Flags::INEXACT));
                self.generate(self.backend, Input::Part(&module, &part.options))?
            }
            (Text::Kernels(text), Backend::Llvm) => self.llvm()?.compile_kernels(text)?,
            _ => self.generate(self.backend, Input::Part(part.module().inner(), &part.options))?,
        };
        self.store(self.backend, part.digest(), &object);
        Ok(object)
    }

    /// An item of the runtime. Each back end compiles it at most once in a process.
    pub fn runtime(&self, name: &str) -> Result<Arc<[u8]>, Errors> {
        static COMPILED: LazyLock<Mutex<FxHashMap<Digest, Arc<[u8]>>>> = LazyLock::new(Mutex::default);
        let (backend, subject) = (if self.tiers { Backend::Cranelift } else { self.backend }, Digest::of(name));
        let key = self.key(backend, subject);
        if let Some(object) = self.cache.as_ref().and_then(|cache| cache.read(key)) {
            return Ok(object.into());
        }
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        let object = match compiled.get(&key) {
            Some(object) => object.clone(),
            None => self.generate(backend, Input::Runtime(name))?.into(),
        };
        compiled.insert(key, object.clone());
        self.store(backend, subject, &object);
        Ok(object)
    }
}
