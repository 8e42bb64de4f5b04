//! Gives an object's sections, and the entries that its relocations need, their offsets in its image.
//!
//! An image has a sealed part, and then a writable one. Code, constants and entries are all in the first, and most images have no
//! second. The system then merges neighbouring images into one mapping, of which a process may have only about 65,000.

use super::bind::{Binding, Bindings};
use crate::machine::{ENTRY_BYTES, Reference};
use crate::memory::page_size;
use crate::parse::{Class, Object};
use std::ops::Range;

/// The offsets of what the loader adds for one symbol.
#[derive(Clone, Copy, Default)]
pub(super) struct Entries {
    pub got: Option<usize>,
    pub stub: Option<usize>,
    pub thread_local: Option<usize>,
}

pub(super) struct Layout {
    /// `None` for a section that is not loaded, or of which all has been moved out.
    pub sections: Vec<Option<usize>>,
    pub entries: Vec<Entries>,
    /// The entry for the start of the object's own thread-locals.
    pub own_thread_locals: usize,
    /// The initial value of those, and its alignment.
    pub template: (Range<usize>, usize),
    pub sealed_size: usize,
    pub size: usize,
    pub align: usize,
}

#[derive(Default)]
struct Cursor {
    end: usize,
    align: usize,
}

impl Cursor {
    fn take(&mut self, size: usize, align: usize) -> usize {
        let start = self.end.next_multiple_of(align);
        (self.end, self.align) = (start + size, self.align.max(align));
        start
    }
}

impl Layout {
    pub fn new(object: &Object, bindings: &Bindings) -> Self {
        let is_needed = needed_sections(object, bindings);
        let (mut cursor, mut sections) = (Cursor::default(), vec![None; object.sections.len()]);
        let of_class = |class| {
            let is_needed = &is_needed;
            object.sections.iter().enumerate().filter(move |&(index, it)| it.class == class && is_needed[index])
        };
        let mut place = |cursor: &mut Cursor, class| {
            for (index, section) in of_class(class) {
                let terminator = if section.is_frames() { 4 } else { 0 };
                sections[index] = Some(cursor.take(section.size + terminator, section.align));
            }
        };
        place(&mut cursor, Class::Code);
        let entries = object.symbols.iter().zip(&bindings.of_symbols).map(|(symbol, binding)| {
            let is_far_call = symbol.has(Reference::Call) && matches!(binding, Binding::Elsewhere(_));
            Entries {
                got: (symbol.has(Reference::Got) || is_far_call).then(|| cursor.take(8, 8)),
                stub: (is_far_call || matches!(binding, Binding::Stub)).then(|| cursor.take(ENTRY_BYTES, 8)),
                thread_local: symbol.has(Reference::ThreadLocal).then(|| cursor.take(ENTRY_BYTES, 8)),
            }
        });
        let (entries, own_thread_locals) = (entries.collect(), cursor.take(ENTRY_BYTES, 8));
        place(&mut cursor, Class::ReadOnly);
        let template_align = of_class(Class::ThreadLocal).map(|(_, section)| section.align).max().unwrap_or(1);
        let template_start = cursor.take(0, template_align);
        place(&mut cursor, Class::ThreadLocal);
        let template = (template_start..cursor.end, template_align);
        let sealed_size = cursor.take(0, page_size());
        place(&mut cursor, Class::Writable);
        Self { sections, entries, own_thread_locals, template, sealed_size, size: cursor.end, align: cursor.align }
    }
}

/// A section of variables is needed only for those that stay in it.
fn needed_sections(object: &Object, bindings: &Bindings) -> Vec<bool> {
    let is_variables = |class| matches!(class, Class::Writable | Class::ThreadLocal);
    let mut is_needed = Vec::from_iter(object.sections.iter().map(|section| !is_variables(section.class)));
    for (symbol, binding) in object.symbols.iter().zip(&bindings.of_symbols) {
        if let (Some(section), Binding::Own) = (symbol.section, binding) {
            is_needed[section] |= symbol.is_used() || symbol.is_global;
        }
    }
    is_needed
}
