//! Copies an object into memory, and applies its relocations.

use super::bind::{Binding, Bindings};
use super::layout::Layout;
use crate::error::LoadError;
use crate::image::Target;
use crate::machine::{self, Reference};
use crate::memory::{Pages, pointer, write};
use crate::parse::{Class, Object, Relocation, Section};
use crate::thread_local::{Block, Variable};
use std::sync::atomic::Ordering;

/// An object whose code is ready to run.
pub(super) struct Placed<'a> {
    object: &'a Object<'a>,
    bindings: &'a Bindings,
    layout: Layout,
    pages: Pages,
    thread_locals: Box<Block>,
}

/// The relocations inside the data that a symbol names.
pub(super) fn within<'a>(object: &'a Object, symbol: usize) -> &'a [Relocation] {
    let symbol = &object.symbols[symbol];
    let all = symbol.section.map_or(&[][..], |section| &object.sections[section].relocations);
    let first_from = |offset| all.partition_point(|relocation| relocation.offset < offset);
    &all[first_from(symbol.offset)..first_from(symbol.offset + symbol.size)]
}

impl<'a> Placed<'a> {
    pub fn new(object: &'a Object<'a>, bindings: &'a Bindings) -> Result<Self, LoadError> {
        let layout = Layout::new(object, bindings);
        let (pages, (template, align)) = (Pages::new(layout.size, layout.align)?, &layout.template);
        let thread_locals = Block::new(template.len(), *align, pages.start + template.start);
        let placed = Self { object, bindings, layout, pages, thread_locals };
        // SAFETY: each write goes to the new pages or to a new datum. The layout has made room for each section and entry, and
        // parsing has checked that symbols and relocations lie in their sections.
        unsafe {
            placed.write_entries();
            for (index, section) in object.sections.iter().enumerate() {
                let Some(start) = placed.section(index) else { continue };
                write(start, section.bytes);
                section.relocations.iter().try_for_each(|it| placed.apply(section, it, start + it.offset))?;
            }
            for (index, datum) in &bindings.data {
                let (symbol, start) = (&object.symbols[*index], datum.cell.start());
                let section = &object.sections[symbol.section.unwrap_or_default()];
                write(start, section.bytes.get(symbol.offset..symbol.offset + symbol.size).unwrap_or_default());
                let inside =
                    within(object, *index).iter().filter(|it| it.offset + it.width <= symbol.offset + symbol.size);
                inside.into_iter().try_for_each(|it| placed.apply(section, it, start + it.offset - symbol.offset))?;
            }
        }
        placed.pages.seal(placed.layout.sealed_size).map(|()| placed)
    }

    pub fn into_memory(self) -> (Pages, Box<Block>) {
        (self.pages, self.thread_locals)
    }

    pub fn section(&self, index: usize) -> Option<usize> {
        self.layout.sections[index].map(|offset| self.pages.start + offset)
    }

    /// The address of the object's own definition of a symbol, whether or not that has won.
    pub fn own(&self, index: usize) -> Option<usize> {
        let symbol = &self.object.symbols[index];
        Some(self.section(symbol.section?)? + symbol.offset)
    }

    /// What a symbol means to the object, and to those that link to it.
    pub fn target(&self, index: usize) -> Option<Target> {
        Some(match &self.bindings.of_symbols[index] {
            Binding::Unused => return None,
            Binding::Own => match self.object.symbols[index].section.map(|it| self.object.sections[it].class) {
                None => Target::Address(self.pages.start),
                Some(Class::ThreadLocal) => {
                    let offset = self.own(index)? - (self.pages.start + self.layout.template.0.start);
                    Target::ThreadLocal(Variable { block: self.thread_locals.address(), offset })
                }
                Some(_) => Target::Address(self.own(index)?),
            },
            Binding::Stub => Target::Address(self.pages.start + self.layout.entries[index].stub?),
            Binding::Datum(position) => match &self.bindings.data[*position].1 {
                datum if let Some(block) = &datum.block => {
                    Target::ThreadLocal(Variable { block: block.address(), offset: 0 })
                }
                datum => Target::Address(datum.cell.start()),
            },
            Binding::Elsewhere(definition) => definition.target,
            Binding::Behind(stub) => *stub,
        })
    }

    /// # Safety
    /// The pages must still be writable.
    unsafe fn write_entries(&self) {
        // SAFETY: each offset is that of an entry with room for these bytes.
        let put = |offset: usize, bytes: &[u8]| unsafe { write(self.pages.start + offset, bytes) };
        let describe = |offset, variable| {
            put(offset, machine::thread_local_entry(variable).map(usize::to_ne_bytes).as_flattened());
        };
        describe(self.layout.own_thread_locals, Variable { block: self.thread_locals.address(), offset: 0 });
        for (index, entries) in self.layout.entries.iter().enumerate() {
            match self.target(index) {
                Some(Target::Address(address)) => {
                    entries.got.into_iter().for_each(|at| put(at, &address.to_ne_bytes()))
                }
                Some(Target::ThreadLocal(variable)) => {
                    entries.thread_local.into_iter().for_each(|at| describe(at, variable))
                }
                None => {}
            }
            let redirectable = self.bindings.slots.get(&index).map(|slot| {
                slot.store(self.own(index).unwrap_or_default(), Ordering::Relaxed);
                slot.as_ptr().expose_provenance()
            });
            if let (Some(stub), Some(slot)) =
                (entries.stub, redirectable.or(entries.got.map(|it| self.pages.start + it)))
            {
                put(stub, &machine::stub(slot));
            }
        }
    }

    /// What a relocation is to refer to, before its addend. `None` if the symbol is not of the kind that it needs.
    fn value(&self, section: &Section, relocation: &Relocation) -> Option<usize> {
        let (symbol, start) = (relocation.symbol, self.pages.start);
        if let Some(own) = self.own(symbol).filter(|_| section.is_description()) {
            return Some(own);
        }
        let entries = self.layout.entries[symbol];
        match (relocation.reference, self.target(symbol)?) {
            (Reference::Absolute | Reference::Near, Target::Address(address)) => Some(address),
            (Reference::Call, Target::Address(_)) => entries.stub.map(|stub| start + stub).or(self.own(symbol)),
            (Reference::Got, Target::Address(_)) => Some(start + entries.got?),
            (Reference::ThreadLocal, Target::ThreadLocal(_)) => Some(start + entries.thread_local?),
            (Reference::OwnThreadLocals, _) => Some(start + self.layout.own_thread_locals),
            (Reference::ThreadLocalOffset, Target::ThreadLocal(variable)) => Some(variable.offset),
            _ => None,
        }
    }

    /// # Safety
    /// The relocation's bytes at `place` must be writable.
    unsafe fn apply(&self, section: &Section, relocation: &Relocation, place: usize) -> Result<(), LoadError> {
        // SAFETY: the caller vouches for them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(pointer(place), relocation.width) };
        let value = self.value(section, relocation).map(|it| it.wrapping_add_signed(relocation.addend as isize));
        value.and_then(|value| machine::patch(relocation.kind, bytes, place, value)).ok_or_else(|| {
            let (name, kind) = (self.object.symbols[relocation.symbol].name, relocation.kind);
            LoadError::Unsupported(format!("a relocation of type {kind} in {} cannot reach `{name}`", section.name))
        })
    }
}
