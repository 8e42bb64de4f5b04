//! Loads parts, each only once, and decides how long they stay.

use super::objects::Objects;
use super::relink::Renaming;
use super::tiers::Background;
use crate::Part;
use crate::demand::Summary;
use irc_ir::{Code, Digest, Errors, Opaque};
use irc_loader::{Image, Linking, LoadError, Loader, WeakImage};
use irc_lower::{GUARD, Guard, SHARED_RUNTIME, UNLOAD_HOOKS, not_loaded};
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

/// With up to so many parts, each load first frees those that have died.
const FEW: usize = 64;

struct Entry {
    image: WeakImage,
    /// The code stays for as long as its part does, since that may be asked for again.
    holders: Vec<(Weak<Part>, Image)>,
}

pub(super) struct Linker {
    // It is dropped first, so that the thread ends before the code goes.
    pub background: Option<Background>,
    entries: FxHashMap<Digest, Entry>,
    entries_after_sweep: usize,
    pub loader: Loader,
    pub objects: Arc<Objects>,
    /// For each `extern` that has been given an address, a number that changes with it.
    pub bindings: FxHashMap<String, u64>,
}

impl Linker {
    pub fn new(objects: Objects) -> Self {
        let (background, entries, entries_after_sweep, loader, bindings) = Default::default();
        Self { background, entries, entries_after_sweep, loader, objects: Arc::new(objects), bindings }
    }

    pub fn define(&mut self, name: &str, address: *const c_void) -> Result<(), Errors> {
        match self.loader.address(name) {
            Some(known) if known.cast_const() == address => return Ok(()),
            Some(_) if name.starts_with("irc_") => {
                let problem =
                    format!("`{name}` is in use already, and belongs to the runtime, so it cannot be replaced");
                return Err(Code::InvalidRequest.error(None, problem).into());
            }
            _ => self.loader.define(name, address),
        }
        *self.bindings.entry(name.into()).or_default() += 1;
        Ok(())
    }

    /// Lets go of the code whose parts are gone. With many parts, it waits until their number has doubled.
    pub fn sweep(&mut self) {
        if self.entries.len() <= FEW || self.entries.len() >= 2 * self.entries_after_sweep {
            self.entries.values_mut().for_each(|entry| entry.holders.retain(|(part, _)| part.strong_count() > 0));
            self.entries.retain(|_, entry| entry.image.upgrade().is_some());
            self.entries_after_sweep = self.entries.len();
        }
    }

    /// Gives a part's code, whose callees must be loaded. Without `part` nothing can be compiled, and the result is `None` if the
    /// cache lacks the code.
    pub fn load(
        &mut self,
        summary: &Summary,
        part: Option<&Arc<Part>>,
        renaming: &Renaming,
    ) -> Result<Option<Image>, Errors> {
        let key = renaming.key(summary);
        let image = match self.entries.get(&key).and_then(|entry| entry.image.upgrade()) {
            Some(image) => image,
            None => {
                let Some(image) = self.add(summary, part, renaming)? else { return Ok(None) };
                summary.escaping.iter().for_each(|symbol| self.loader.keep(renaming.symbol(symbol)));
                if summary.is_pinned {
                    image.keep();
                }
                self.entries.insert(key, Entry { image: image.downgrade(), holders: Vec::new() });
                image
            }
        };
        if let Some((part, Entry { holders, .. })) = part.zip(self.entries.get_mut(&key)) {
            holders.retain(|(other, _)| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(part));
            holders.push((Arc::downgrade(part), image.clone()));
        }
        Ok(Some(image))
    }

    fn add(
        &mut self,
        summary: &Summary,
        part: Option<&Arc<Part>>,
        renaming: &Renaming,
    ) -> Result<Option<Image>, Errors> {
        let renamed = renaming.changes(summary).map(|(old, new)| (old.clone(), new.clone())).collect();
        let linking = Linking {
            renamed,
            unload_hooks: &UNLOAD_HOOKS,
            is_replaceable: false,
            is_all_from_irc: !summary.is_pinned,
        };
        let part = match (self.objects.cached(summary.digest), part) {
            (Some(object), _) => return self.link(&object, &linking, part).map(Some),
            (None, None) => return Ok(None),
            (None, Some(part)) => part,
        };
        let has_tiers = self.objects.tiers && !summary.is_pinned && !summary.uses_accelerator;
        // What Cranelift refuses has to wait for LLVM.
        let Some(object) = has_tiers.then(|| self.objects.first_tier(part).ok()).flatten() else {
            return self.link(&self.objects.compile(part)?, &linking, Some(part)).map(Some);
        };
        let image = self.link(&object, &Linking { is_replaceable: true, ..linking.clone() }, Some(part))?;
        let background = self.background.take().map_or_else(|| Background::start(self.objects.clone()), Ok)?;
        self.background.insert(background).replace(part.clone(), image.downgrade(), linking);
        Ok(Some(image))
    }

    fn link(&self, object: &[u8], linking: &Linking, part: Option<&Arc<Part>>) -> Result<Image, Errors> {
        irc_loader::mentions(object, &SHARED_RUNTIME).into_iter().try_for_each(|name| self.supply(name))?;
        // SAFETY: the hooks are the runtime's. Whoever links a library vouches for its constructors, as for a shared library's.
        unsafe { self.loader.load(object, linking) }.map_err(|error| match (error, part) {
            (LoadError::Undefined(names), Some(part)) => undefined(part, &names),
            (error, _) => not_loaded(error),
        })
    }

    /// Loads an item of the runtime, unless that has been done.
    fn supply(&self, name: &str) -> Result<(), Errors> {
        if self.loader.address(name).is_some() {
            return Ok(());
        }
        let object = self.objects.runtime(name)?;
        if name == GUARD {
            self.loader.define(GUARD, irc_lower::guard(|_| Ok(object.to_vec()))? as *const c_void);
            return Ok(());
        }
        // SAFETY: the hooks are the runtime's, and it has no constructors.
        let image =
            unsafe { self.loader.load(&object, &Linking { unload_hooks: &UNLOAD_HOOKS, ..Linking::default() }) };
        image.map(|image| image.keep()).map_err(not_loaded)
    }

    pub fn guard(&self) -> Result<Option<Guard>, Errors> {
        self.supply(GUARD)?;
        // SAFETY: the runtime defines it with this signature.
        Ok(self.loader.address(GUARD).map(|code| unsafe { std::mem::transmute::<*mut c_void, Guard>(code) }))
    }
}

fn undefined(part: &Part, names: &[String]) -> Errors {
    let module = part.module().inner();
    let functions = module.functions.values().map(|it| (it.name, it.loc));
    let items = functions.chain(module.globals.values().map(|it| (it.name, it.loc)));
    let error = |name: &String| {
        let place =
            items.clone().find(|item| module.names[item.0] == **name).and_then(|item| module.sources.place(item.1));
        Code::Symbol.error(place, format!("this process has no @{name}")).note("give its address to `Engine::define`")
    };
    Vec::from_iter(names.iter().map(error)).into()
}

impl std::fmt::Debug for Linker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linker").finish_non_exhaustive()
    }
}
