//! Decides which definition each symbol of an object refers to.

use crate::error::LoadError;
use crate::image::{Mapped, Target};
use crate::machine::Reference;
use crate::memory::Cell;
use crate::parse::{Class, Object, Symbol};
use crate::process;
use crate::table::{Datum, Definition, Table};
use crate::thread_local::Block;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub(super) enum Binding {
    /// It is undefined, and nothing refers to it.
    Unused,
    Own,
    /// The object's own function, through a stub that can be redirected.
    Stub,
    /// The object's own data, moved to the datum at this position.
    Datum(usize),
    Elsewhere(Definition),
    /// A function that replaces the one behind this stub. Calls go straight to it, but its address is the stub's.
    Behind(Target),
}

impl Binding {
    pub fn owner(&self) -> Option<&Arc<Mapped>> {
        if let Binding::Elsewhere(definition) = self { definition.owner.as_ref() } else { None }
    }
}

/// How an object is to be linked.
#[derive(Clone, Default)]
pub struct Linking {
    /// New names for some of its global symbols.
    pub renamed: FxHashMap<String, String>,
    /// The functions to call before it is freed, if it defines them. They do not also run when the process ends.
    pub unload_hooks: &'static [&'static str],
    /// Whether its functions are reached through stubs, so that [`Image::replace`](crate::Image::replace) can redirect them.
    pub is_replaceable: bool,
    /// Whether irc wrote all of its code, which can then reach thread-locals by a quicker routine.
    pub is_all_from_irc: bool,
}

#[derive(Default)]
pub(super) struct Bindings {
    pub of_symbols: Vec<Binding>,
    /// Each new datum, with its symbol.
    pub data: Vec<(usize, Datum)>,
    /// The slot of each symbol that is bound to a stub.
    pub slots: FxHashMap<usize, Box<AtomicUsize>>,
    pub registers_handlers: bool,
}

pub(super) fn bind(
    table: &Table,
    object: &Object,
    linking: &Linking,
    predecessor: Option<&Arc<Mapped>>,
) -> Result<Bindings, LoadError> {
    // A successor must not hold its predecessor, which holds it.
    let inherited = |name: &str| predecessor?.symbols.get(name).copied().map(Definition::of);
    let find = |name: &str| inherited(name).or_else(|| table.find(name));
    let (mut bindings, mut undefined) = (Bindings::default(), Vec::new());
    for (index, symbol) in object.symbols.iter().enumerate() {
        let binding = match symbol.section {
            None if !symbol.is_used() => Binding::Unused,
            // C++ uses its address to tell one shared library from another.
            None if symbol.name == "__dso_handle" => Binding::Own,
            None => {
                let in_process = || {
                    process::find(symbol.name, !linking.is_all_from_irc)
                        .or(symbol.is_weak.then_some(0))
                        .map(Target::Address)
                };
                let found = find(symbol.name).or_else(|| in_process().map(Definition::of));
                bindings.registers_handlers |= process::registrar(symbol.name).is_some();
                undefined.extend(found.is_none().then(|| symbol.name.to_owned()));
                found.map_or(Binding::Unused, Binding::Elsewhere)
            }
            Some(_) if !symbol.is_global => Binding::Own,
            Some(section) => match find(symbol.name) {
                Some(stub) if predecessor.is_some_and(|it| it.slots.contains_key(symbol.name)) => {
                    Binding::Behind(stub.target)
                }
                Some(_) if !symbol.is_weak => return Err(LoadError::DefinedTwice(symbol.name.into())),
                _ if !symbol.is_weak || is_fixed(symbol) => Binding::Own,
                Some(earlier) => Binding::Elsewhere(earlier),
                None if symbol.is_function && linking.is_replaceable => {
                    bindings.slots.insert(index, Box::default());
                    Binding::Stub
                }
                None if symbol.is_function => Binding::Own,
                None => {
                    bindings.data.push((index, datum(object, section, symbol)?));
                    Binding::Datum(bindings.data.len() - 1)
                }
            },
        };
        bindings.of_symbols.push(binding);
    }
    if undefined.is_empty() { Ok(bindings) } else { Err(LoadError::Undefined(undefined)) }
}

/// Whether the code takes it for granted that the symbol lies in its own image.
fn is_fixed(symbol: &Symbol) -> bool {
    symbol.has(Reference::Near) || symbol.has(Reference::ThreadLocalOffset)
}

fn datum(object: &Object, section: usize, symbol: &Symbol) -> Result<Datum, LoadError> {
    // A symbol's own alignment is not recorded, but it is at most what its position in the section gives it.
    let section = &object.sections[section];
    let align = 1 << (section.align | symbol.offset).trailing_zeros();
    let cell = Cell::new(symbol.size, align)?;
    let block = (section.class == Class::ThreadLocal).then(|| Block::new(symbol.size, align, cell.start()));
    Ok(Datum { cell, block })
}
