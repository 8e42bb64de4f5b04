//! What a request gives.

use super::summary::Summary;
use irc_ir::{Diagnostic, Digest, EffectSet, FuncId, Function, Module, Opaque, OrderedMap, Side};
use irc_lower::{LowerOptions, Manifest, Target, Text};
use irc_opt::{Record, Remark};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// One function with all that it calls, as LLVM modules to be linked together. It is cheap to clone.
///
/// The function follows C's convention. A throw returns to its caller, as [`OnThrow::Return`] describes.
///
/// [`OnThrow::Return`]: crate::lower::OnThrow::Return
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The entry's comes first.
    parts: Arc<[Arc<Part>]>,
    digest: Digest,
    /// The symbols of the globals that have been redefined, each with a version number. The versions are not part of
    /// the code, which must not depend on the program's history.
    pub(crate) versions: Arc<[(String, u64)]>,
}

impl Compiled {
    /// `versions` identifies the globals by their names.
    pub(super) fn new(entry: Arc<Part>, versions: Vec<(String, u64)>) -> Self {
        let (mut found, mut next) = (OrderedMap::from_iter([(entry.key, entry)]), 0);
        while let Some(part) = found.get_index(next).map(|(_, part)| part.clone()) {
            found.extend(part.callees.iter().map(|callee| (callee.key, callee.clone())));
            next += 1;
        }
        let digest = Digest::of(Vec::from_iter(found.values().map(|part| part.digest)));
        let by_name = FxHashMap::from_iter(versions);
        let globals = found.values().flat_map(|part| &part.globals);
        let versions = globals.filter_map(|(name, symbol)| Some((symbol.clone(), *by_name.get(name)?))).collect();
        Self { parts: found.into_values().collect(), digest, versions }
    }

    /// The part that has the function itself. For device code there is no other.
    pub fn entry(&self) -> &Part {
        &self.parts[0]
    }

    /// The entry's part, and then those that it leads to.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = &Part> {
        self.parts.iter().map(|part| &**part)
    }

    /// The parts, each after all that it calls.
    pub(crate) fn callees_first(&self) -> Vec<&Arc<Part>> {
        let (mut ordered, mut seen, mut path) = (Vec::new(), FxHashSet::default(), vec![(&self.parts[0], 0)]);
        while let Some((part, next)) = path.pop() {
            let Some(callee) = part.callees.get(next) else {
                ordered.push(part);
                continue;
            };
            path.push((part, next + 1));
            path.extend(seen.insert(callee.key).then_some((callee, 0)));
        }
        ordered
    }

    /// Covers the [digest](Part::digest) of each part, and so all of the code.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The effects that the function is known or promised to have.
    pub fn effects(&self) -> EffectSet {
        self.entry().function().attributes.promises
    }

    /// Promises that were seen to be broken, and barriers that threads may not reach together.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.parts().flat_map(|part| &part.warnings)
    }

    /// What [`OptOptions::watch`](crate::OptOptions::watch) asked for, from when each part was compiled.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.parts().flat_map(|part| &part.records)
    }

    /// The remarks among the records.
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        self.records().filter_map(Record::as_remark)
    }

    /// The symbol of a global, if the code uses it. It is the same in all results until the global is redefined.
    pub fn global_symbol(&self, name: &str) -> Option<&str> {
        self.parts().flat_map(|part| &part.globals).find(|(known, _)| known == name).map(|(_, symbol)| &**symbol)
    }
}

/// A codegen unit: one LLVM module of a result, which holds a function and the callees that are small enough to be
/// optimized with it.
///
/// Parts are the unit of caching. They are shared between results, and recompiled separately after a change.
pub struct Part {
    /// The digest of what it was made from.
    pub(super) key: Digest,
    pub(super) digest: Digest,
    pub(super) symbol: String,
    pub(super) module: Module,
    pub(super) root: FuncId,
    pub(super) callees: Vec<Arc<Part>>,
    /// The name and the symbol of each global that it shares with other parts.
    pub(crate) globals: Vec<(String, String)>,
    pub(crate) options: LowerOptions,
    pub(super) device_target: Target,
    pub(crate) text: Text,
    /// The whole text of a part with kernels of the `cpu` device. It is written only if it is asked for.
    pub(super) with_runtime: OnceLock<String>,
    pub(super) device_llvm: Option<String>,
    pub(super) manifest: Manifest,
    pub(super) may_overflow: bool,
    pub(crate) has_places: bool,
    pub(super) summary: OnceLock<Arc<Summary>>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) records: Vec<Record>,
}

impl Part {
    /// The name that its function has in the code: the method's, and a digest that tells one version from another.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// Its LLVM text.
    pub fn llvm(&self) -> &str {
        // The part's exports end in digests, so none has a name that the runtime needs.
        let link_runtime = || irc_lower::lower(&self.module, &self.options).expect("the runtime can be linked in");
        match &self.text {
            Text::Whole(text) => text,
            Text::Kernels(_) => self.with_runtime.get_or_init(link_runtime),
        }
    }

    /// The machine that the text is for.
    pub fn target(&self) -> Target {
        if self.options.side == Side::Device { self.device_target } else { self.options.host.into() }
    }

    /// For host code that uses an accelerator, the LLVM text of the kernels.
    pub fn device_llvm(&self) -> Option<&str> {
        self.device_llvm.as_deref()
    }

    /// The machine that runs its kernels.
    pub fn device_target(&self) -> Target {
        self.device_target
    }

    /// How to launch its kernels.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The optimized IR, to [`print`](crate::print).
    pub fn module(&self) -> &crate::Module {
        crate::Module::wrap_ref(&self.module)
    }

    /// A digest of its texts, its libraries and the version of irc, which is the same in every process.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn summary(&self) -> &Arc<Summary> {
        self.summary.get_or_init(|| Arc::new(Summary::new(&self.module, &self.options, self.digest, self.may_overflow)))
    }

    pub(crate) fn function(&self) -> &Function {
        &self.module.functions[self.root]
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("symbol", &self.symbol).field("digest", &self.digest).finish_non_exhaustive()
    }
}

/// Dropping is iterative, because a chain of parts may be deeper than the stack.
impl Drop for Part {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.callees);
        while let Some(callee) = pending.pop() {
            Arc::into_inner(callee).into_iter().for_each(|mut last| pending.append(&mut last.callees));
        }
    }
}
