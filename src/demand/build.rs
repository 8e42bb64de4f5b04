//! Compiles one part.
//!
//! The part's items are first copied into a module of their own. That module has the same handles whatever the
//! program's history was, and so gives the same code.

use super::Part;
use super::plan::{Contents, Plan, Taken};
use super::symbols::symbol;
use crate::Errors;
use crate::compile::optimize_resolved;
use irc_analysis::{InstanceKey, Item, ItemId, Tables, resolve_entry};
use irc_ir::builder::Program;
use irc_ir::{Copier, Digest, FuncId, Linkage, Module, Storage};
use irc_lower::lower_in_full;
use irc_opt::{OptOptions, Optimized};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

/// A part is optimized again whenever evaluation needs the body of a callee in another part. The first retries add just
/// that callee's part, the next add all that the callee reaches, and the last adds all that the part itself reaches.
const TRIES_WITH_PARTS: usize = 3;
const TRIES_WITH_CALLEES: usize = 6;

pub(super) struct Job<'a> {
    pub program: &'a Program,
    pub options: &'a OptOptions,
    pub plan: &'a Plan<'a>,
    pub key: Digest,
    /// The parts that it may call, by their roots.
    pub done: &'a FxHashMap<ItemId, Arc<Part>>,
}

pub(super) fn build(job: &Job, mut contents: Contents) -> Result<Part, Errors> {
    let (root, mut taken, mut tries) = (contents.root(), FxHashMap::default(), 0);
    loop {
        let (module, symbol) = job.resolve(&contents)?;
        let optimized = optimize_resolved(module, job.options, &job.options.threads())?;
        let is_wanted = |callee: &&ItemId| {
            optimized.wanted_bodies.iter().any(|&name| optimized.module.names[name] == job.done[*callee].symbol)
        };
        let wanted: Vec<ItemId> = contents.callees.iter().filter(is_wanted).copied().collect();
        if wanted.is_empty() {
            return job.lower(&contents, optimized, symbol);
        }
        tries += 1;
        let extent = if tries <= TRIES_WITH_PARTS { Taken::Part } else { Taken::Everything };
        let last_resort = (tries > TRIES_WITH_CALLEES).then_some(root);
        taken.extend(wanted.into_iter().chain(last_resort).map(|item| (item, extent)));
        contents = job.plan.contents(root, &taken);
    }
}

impl Job<'_> {
    /// Gives the part's module, and its root's symbol.
    fn resolve(&self, contents: &Contents) -> Result<(Module, String), Errors> {
        let (source, plan, mut excerpt) = (self.program.items(), self.plan, Module::default());
        let mut copier = Copier::new(source, &mut excerpt);
        let [host, device] =
            plan.tables_of(source, contents).map(|chain| chain.iter().rfold(None, |_, &id| Some(copier.table(id))));
        let callees = contents.callees.iter().filter_map(|&id| Some(plan.instance(id)?.method));
        let headers = contents.members.iter().flat_map(|&id| plan.reached(id).headers.iter().copied());
        callees.chain(headers).for_each(|method| _ = copier.header(method));
        let mut copied = FxHashMap::<FuncId, FuncId>::default();
        for &id in &contents.members {
            match plan.item(id) {
                Item::Instance(key) => _ = copied.entry(key.method).or_insert_with(|| copier.function(key.method)),
                Item::Global(global, _) => _ = copier.global(*global),
            }
        }
        let roots = [contents.root()].into_iter().chain(contents.callees.iter().copied());
        let copy_key = |key: &InstanceKey| InstanceKey {
            method: copier.mention_function(key.method),
            type_args: key.type_args.iter().map(|&ty| copier.ty(ty)).collect(),
            side: key.side,
        };
        let keys: Vec<InstanceKey> = roots.filter_map(|id| plan.instance(id)).map(copy_key).collect();
        let mut bindings = if contents.root() == plan.entry() { plan.bindings.clone() } else { Vec::new() };
        bindings.iter_mut().for_each(|(_, image)| copier.image(image));
        copier.finish();

        // Any variable may be used by other results, so it is exported. A `const` is not, because as a root it would
        // pull in host code.
        for global in excerpt.globals.values_mut().filter(|global| global.linkage != Linkage::Extern) {
            let is_variable = !global.constant && global.storage != Storage::Shared;
            global.linkage = if is_variable { Linkage::Export } else { Linkage::Internal };
        }
        let (mut module, functions) =
            resolve_entry(&excerpt, Tables { host, device }, (&keys[0], bindings), &keys[1..])?;
        let symbol = symbol(&module.names[module.functions[functions[0]].instance.method], self.key);
        module.functions[functions[0]].name = module.names.intern(&symbol);
        for (&id, part) in functions[1..].iter().zip(contents.callees.iter().map(|callee| &self.done[callee])) {
            let (function, known) = (&mut module.functions[id], part.function().attributes);
            function.name = module.names.intern(&part.symbol);
            (function.attributes.promises, function.attributes.convergent) = (known.promises, known.convergent);
        }
        Ok((module, symbol))
    }

    fn lower(&self, contents: &Contents, optimized: Optimized, symbol: String) -> Result<Part, Errors> {
        let (Optimized { mut module, mut warnings, mut records, .. }, options) =
            (optimized, &self.plan.request.lowering);
        let globals = self.share_globals(contents, &mut module);
        self.share_functions(contents, &mut module);
        let lowered = lower_in_full(&module, options)?;
        warnings.extend(lowered.warnings);
        if self.options.watch.has(irc_opt::Topic::Remarks) {
            records.extend(lowered.remarks.into_iter().map(irc_opt::Record::Remark));
        }
        let functions: FxHashMap<&str, FuncId> =
            module.functions.iter().map(|(id, it)| (&module.names[it.name], id)).collect();
        let callees = contents.callees.iter().map(|callee| &self.done[callee]);
        Ok(Part {
            key: self.key,
            digest: Digest::of((
                env!("CARGO_PKG_VERSION"),
                lowered.text.as_str(),
                &lowered.device_text,
                &options.libraries,
            )),
            root: functions[&*symbol],
            callees: callees.filter(|part| functions.contains_key(&*part.symbol)).cloned().collect(),
            symbol,
            module,
            globals,
            options: options.clone(),
            device_target: options.device_target().map_err(|error| vec![error])?,
            text: lowered.text,
            with_runtime: OnceLock::new(),
            device_llvm: lowered.device_text,
            manifest: lowered.manifest,
            may_overflow: lowered.may_overflow,
            has_places: lowered.has_places,
            summary: Default::default(),
            warnings,
            records,
        })
    }
}
