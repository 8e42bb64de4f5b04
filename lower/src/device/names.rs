//! The symbols by which the host finds kernels and device variables.

use super::split::Split;
use crate::Target;
use crate::reserved::is_library_name;
use irc_ir::{Linkage, Module, Symbol};
use rustc_hash::FxHashSet;

const RUNTIME_SYMBOLS: [&str; 5] = ["vprintf", "irc_alloc", "irc_barrier", "irc_shuffle", "irc_dynamic_shared"];

/// Hands out symbols that every device's assembler accepts, each only once.
pub(super) struct Namer<'m> {
    module: &'m Module,
    target: Target,
    digest: Option<u64>,
    taken: FxHashSet<String>,
}

impl<'m> Namer<'m> {
    pub fn new(split: &Split<'m>) -> Self {
        let module = split.module;
        let fixed = split.device.symbols().map(|symbol| item(module, symbol)).filter(|it| it.1 != Linkage::Internal);
        let digest = split.options.rdc.then(|| fnv1a(irc_ir::print(module).as_bytes()));
        Self { module, target: split.target, digest, taken: fixed.map(|(name, _)| name.into()).collect() }
    }

    pub fn name(&mut self, symbol: Symbol) -> String {
        let (name, linkage) = item(self.module, symbol);
        let is_spelled = is_identifier(name) || !matches!(self.target, Target::Nvptx64(_));
        if (linkage != Linkage::Internal && is_spelled) || self.target.is_host() {
            return name.into();
        }
        let mut plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if !is_identifier(&plain) {
            plain.insert_str(0, "irc_");
        }
        while self.is_reserved(&plain) || is_reserved_in_ptx(&plain) || !self.taken.insert(plain.clone()) {
            plain.push('_');
        }
        match self.digest.filter(|_| linkage == Linkage::Internal) {
            // The name is mangled as C++ would mangle `m_<digest>::<name>`.
            Some(digest) => format!("_ZN18m_{digest:016x}{}{plain}E", plain.len()),
            None => plain,
        }
    }

    /// Whether the runtime, or code that LLVM generates, may mean something else by the name.
    fn is_reserved(&self, name: &str) -> bool {
        RUNTIME_SYMBOLS.contains(&name) || (!self.target.is_gpu() && is_library_name(name))
    }
}

/// Whether the name is a valid identifier in PTX.
pub(super) fn is_identifier(name: &str) -> bool {
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_' || letter == '$')
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && !is_reserved_in_ptx(name)
}

/// Whether the assembler has its own meaning for the name, or LLVM gives it to a parameter.
pub(crate) fn is_reserved_in_ptx(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered = stem.ends_with("_param_") || ["param", "retval", "func_retval", "__local_depot"].contains(&stem);
    ["_", "$", "A7", "WARP_SZ", "function_name", "inlined_at"].contains(&name) || (is_numbered && stem != name)
}

fn item(module: &Module, symbol: Symbol) -> (&str, Linkage) {
    match symbol {
        Symbol::Function(id) => (&module.names[module.functions[id].name], module.functions[id].linkage),
        Symbol::Global(id) => (&module.names[module.globals[id].name], module.globals[id].linkage),
        Symbol::Str(_) => ("", Linkage::Internal),
    }
}

/// The 64-bit Fowler–Noll–Vo hash, which no release of any library will change.
fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
