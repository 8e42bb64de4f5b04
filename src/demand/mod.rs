//! Compiling on demand, and keeping the results.
//!
//! The cache has two levels. The answer to a request stays valid until one of the names that it looked up changes. Then
//! the request is explored again and divided into parts. Each part is keyed by a digest of its inputs, and only those
//! with a new key are compiled. Nothing else is kept, so no result depends on what was asked before.

mod build;
mod compiled;
mod identity;
mod plan;
mod request;
mod summary;
mod symbols;
mod wrapper;

pub use compiled::{Compiled, Part};
pub use request::Request;
pub(crate) use summary::Summary;
pub(crate) use wrapper::Wrapped;

use crate::Errors;
use build::{Job, build};
use irc_analysis::{Bindings, Call, Item, ItemId, Tables, explore};
use irc_ir::builder::{Program, Revision};
use irc_ir::{Code, Diagnostic, Digest, Digests, Name, Place, Side, Type};
use irc_opt::OptOptions;
use plan::Plan;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Weak};

/// A program, and all that has been compiled of it.
///
/// After the program changes, a request compiles just what depended on the change. Its result is, byte for byte, the
/// one that a new compiler would give.
pub struct Compiler {
    program: Program,
    options: OptOptions,
    options_digest: Digest,
    answers: FxHashMap<Digest, Answer>,
    /// The parts, by their keys. Each lives as long as a cached answer or the embedder holds it.
    parts: FxHashMap<Digest, Weak<Part>>,
    parts_compiled: u64,
}

/// Identifies the answer to a request among all processes, without compiling it.
pub(crate) struct Fingerprint {
    /// They cover all that the code depends on. The first leaves out the places in the source.
    pub digests: Digests,
    /// Whether the code or its symbols are known to depend on those places.
    pub shows_places: bool,
    /// The version of each global that has been redefined, by its name.
    pub versions: FxHashMap<String, u64>,
    /// Where the function is.
    pub place: Option<Place>,
}

struct Answer {
    result: Result<Compiled, Errors>,
    names: Vec<Name>,
    good_at: Revision,
    /// Every part that was compiled for the result, including any that the result does not use in the end.
    parts: Vec<Arc<Part>>,
}

impl Compiler {
    /// A compiler with an empty program, which optimizes in the default way.
    pub fn new() -> Self {
        Self::default()
    }

    /// One with other settings, rules or costs.
    pub fn with_options(options: OptOptions) -> Self {
        let (program, answers, parts) = Default::default();
        Self { program, options_digest: options.digest(), options, answers, parts, parts_compiled: 0 }
    }

    /// The program, in which to define and replace items at any time.
    pub fn program(&mut self) -> &mut Program {
        &mut self.program
    }

    /// Compiles what is asked for, unless that has been done and nothing that it depends on has changed since.
    pub fn compile(&mut self, request: &Request) -> Result<Compiled, Errors> {
        irc_ir::catch_panic("compiling a request", || self.answer(request))
    }

    fn answer(&mut self, request: &Request) -> Result<Compiled, Errors> {
        let (identity, changes) = (request::identity(request), self.program.changes());
        if let Some(answer) = self.answers.get_mut(&identity).filter(|it| !changes.touch(&it.names, it.good_at)) {
            answer.good_at = changes.now();
            return answer.result.clone();
        }
        let plan = self.plan(request).map_err(|error| vec![error])?;
        let mut parts = Vec::new();
        // After an error, the request is compiled as one part. The error may not arise in its caller's context, and
        // reads better with it.
        let result = self.compile_in_parts(&plan, &mut parts).or_else(|errors| match plan.is_divided() {
            true => self.part(&plan, plan.whole(), &FxHashMap::default()),
            false => Err(errors),
        });
        match &result {
            Ok(entry) => parts.push(entry.clone()),
            // The old parts stay cached, since most will be needed again once the error is fixed.
            Err(_) => parts.extend(self.answers.remove(&identity).into_iter().flat_map(|old| old.parts)),
        }
        parts.sort_unstable_by_key(|part| part.key);
        parts.dedup_by_key(|part| part.key);
        let (result, good_at) =
            (result.map(|entry| Compiled::new(entry, plan.versions(&self.program))), self.program.changes().now());
        self.answers.insert(identity, Answer { result: result.clone(), names: plan.into_names(), good_at, parts });
        result
    }

    /// `None` if the request has an error, or if its code may depend on the meanings of `extern`s, which no digest covers.
    pub(crate) fn fingerprint(&mut self, request: &Request) -> Option<Fingerprint> {
        let plan = irc_ir::catch_panic("exploring a request", || self.plan(request).map_err(Errors::from));
        let (plan, module) = (plan.ok().filter(|_| self.options.externs.is_empty())?, self.program.items());
        Some(Fingerprint {
            digests: plan.digests(&self.program),
            shows_places: plan.shows_places(),
            versions: plan.versions(&self.program).into_iter().collect(),
            place: module.sources.place(module.functions[plan.instance(plan.entry())?.method].loc),
        })
    }

    /// How many times a [`Part`] has been compiled, rather than found in the cache.
    pub fn parts_compiled(&self) -> u64 {
        self.parts_compiled
    }

    /// Frees the results that are kept. The program stays.
    pub fn forget_results(&mut self) {
        self.answers.clear();
    }

    fn plan<'r>(&mut self, request: &'r Request) -> Result<Plan<'r>, Diagnostic> {
        let (program, side) = (&mut self.program, request.lowering.side);
        request.lowering.device_target()?;
        let args: Vec<Type> = request.args.iter().map(|&(ty, _)| ty).collect();
        request.type_args.iter().try_for_each(|&ty| program.check_type(ty))?;
        let mut bindings = Bindings::new();
        for (position, (ty, constant)) in request.args.iter().enumerate() {
            let image = program.image(*ty, constant.as_ref().unwrap_or(&Default::default()));
            let image = image.map_err(|error| error.note(format!("in argument {} of the request", position + 1)))?;
            bindings.extend(constant.is_some().then_some((position, image)));
        }
        let symbols: Vec<_> =
            bindings.iter().flat_map(|(_, image)| image.addresses()).map(|(_, to)| to.symbol).collect();
        let tables = tables(program, request)?;
        let call = Call { name: &request.name, type_args: &request.type_args, args: &args, symbols: &symbols, side };
        let exploration = explore(program, tables, call)?;
        if let Some((Item::Instance(entry), _)) = exploration.items.values().next() {
            let (module, method) = (program.items(), &program.items().functions[entry.method]);
            let problems = [
                (method.is_extern(), "is `extern`, so there is nothing to compile"),
                (method.signature.variadic, "is variadic: ask for a function that calls it"),
                (method.kernel && side == Side::Host, "is a kernel: ask for it with `on_device`"),
            ];
            if let Some((_, problem)) = problems.into_iter().find(|(is_found, _)| *is_found) {
                return Err(module.error(
                    Code::InvalidRequest,
                    method.loc,
                    format!("{} {problem}", module.names.item(method.name)),
                ));
            }
        }
        Ok(Plan::new(program, request, self.options_digest, tables, exploration, bindings))
    }

    /// Gives the entry's part, and adds the others to `parts`.
    fn compile_in_parts(&mut self, plan: &Plan, parts: &mut Vec<Arc<Part>>) -> Result<Arc<Part>, Errors> {
        let (mut done, (callees, entry)) = (FxHashMap::default(), plan.parts());
        for contents in callees {
            let (root, part) = (contents.root(), self.part(plan, contents, &done)?);
            parts.push(part.clone());
            done.insert(root, part);
        }
        self.part(plan, entry, &done)
    }

    fn part(
        &mut self,
        plan: &Plan,
        contents: plan::Contents,
        done: &FxHashMap<ItemId, Arc<Part>>,
    ) -> Result<Arc<Part>, Errors> {
        let key = plan.key(&self.program, &contents, |digests| digests.placed, |callee| done[&callee].key);
        if let Some(part) = self.parts.get(&key).and_then(Weak::upgrade) {
            return Ok(part);
        }
        self.parts_compiled += 1;
        let part = Arc::new(build(&Job { program: &self.program, options: &self.options, plan, key, done }, contents)?);
        if self.parts.len() == self.parts.capacity() {
            self.parts.retain(|_, part| part.strong_count() > 0);
            self.parts.reserve(self.parts.len());
        }
        self.parts.insert(key, Arc::downgrade(&part));
        Ok(part)
    }
}

impl Default for Compiler {
    fn default() -> Self {
        Self::with_options(OptOptions::default())
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Compiler").field("parts_compiled", &self.parts_compiled).finish_non_exhaustive()
    }
}

fn tables(program: &Program, request: &Request) -> Result<Tables, Diagnostic> {
    let module = program.items();
    let mut tables = Tables::new(module, None, request.lowering.device);
    if let Some(name) = &request.table {
        let table = program.find_table(name).ok_or_else(|| {
            let known = module.tables.values().map(|table| &module.names[table.name]);
            Code::UnknownName.error(None, format!("there is no table @{name}")).suggest(name, known)
        })?;
        *if request.lowering.side == Side::Host { &mut tables.host } else { &mut tables.device } = Some(table);
    }
    Ok(tables)
}
