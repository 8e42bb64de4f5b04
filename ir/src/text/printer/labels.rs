//! Gives each value and block of a body a name that no other has.

use super::Pinned;
use crate::text::lexer::{is_plain_name, name_end};
use crate::{Arena, Block, Body, Module, Name, Names, SideTables, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Default)]
struct Label {
    stem: Name,
    /// Written after the stem and a dot, or alone if there is no stem.
    number: Option<u32>,
}

pub(super) struct Labels<'m> {
    names: &'m Names,
    values: Arena<Value, Label>,
    blocks: Arena<Block, Label>,
    pub next_number: u32,
    pinned: Option<Box<Pinned>>,
}

/// The names of one name space, and for each the last suffix that a namesake was given.
struct Namespace<'m> {
    names: &'m Names,
    present: FxHashSet<Name>,
    used: FxHashMap<Name, u32>,
}

impl<'m> Namespace<'m> {
    fn new(names: &'m Names, present: impl Iterator<Item = Name>) -> Self {
        let present: FxHashSet<Name> = present.collect();
        Self { names, used: FxHashMap::with_capacity_and_hasher(present.len(), Default::default()), present }
    }

    fn is_taken(&self, text: &str) -> bool {
        self.names.find(text).is_some_and(|name| self.present.contains(&name))
    }

    fn label(&mut self, stem: Name) -> Label {
        let Some(&last) = self.used.get(&stem) else {
            self.used.insert(stem, 0);
            return Label { stem, number: None };
        };
        let number = (last + 1..).find(|number| !self.is_taken(&format!("{}.{number}", &self.names[stem])));
        self.used.insert(stem, number.unwrap_or(last));
        Label { stem, number }
    }
}

impl<'m> Labels<'m> {
    pub fn new(module: &'m Module, body: &Body) -> Self {
        let names = &module.names;
        let placed = || body.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts)).copied();
        let is_text = |name: Name| !names[name].is_empty() && name_end(&names[name], 0) == names[name].len();
        let mut labels = Labels {
            names,
            values: body.values.table(Label::default()),
            blocks: body.blocks.table(Label::default()),
            next_number: placed().filter_map(|value| body.name(value).number()).max().map_or(0, |last| last + 1),
            pinned: body.pinned.as_ref().filter(|_| body.is_fully_pinned()).cloned(),
        };
        labels.next_number = labels.next_number.max(body.pinned.as_ref().map_or(0, |pinned| pinned.next_number));
        let mut space = Namespace::new(names, placed().map(|value| body.name(value)).filter(|n| n.number().is_none()));
        let mut numbers = FxHashSet::with_capacity_and_hasher(body.values.len(), Default::default());
        for value in placed().filter(|&value| body.ty(value).is_value()) {
            let name = body.name(value);
            labels.values[value] = match name.number() {
                Some(number) if numbers.insert(number) => Label { stem: Name::NONE, number: Some(number) },
                None if is_text(name) && !names[name].bytes().all(|byte| byte.is_ascii_digit()) => space.label(name),
                _ => labels.fresh(),
            };
        }
        let mut space = Namespace::new(names, body.blocks.values().map(|block| block.name));
        let mut last = 0;
        for (block, data) in body.blocks.iter() {
            labels.blocks[block] = if is_plain_name(&names[data.name]) && &names[data.name] != "..." {
                space.label(data.name)
            } else {
                last = (last + 1..).find(|number| !space.is_taken(&format!("b{number}"))).unwrap_or(last);
                Label { stem: Name::NONE, number: Some(last) }
            };
        }
        labels
    }

    fn fresh(&mut self) -> Label {
        self.next_number += 1;
        Label { stem: Name::NONE, number: Some(self.next_number - 1) }
    }

    /// Names a constant, and returns whether it had no name before.
    pub fn name_constant(&mut self, value: Value) -> bool {
        let unnamed = !self.has_name(value);
        if unnamed {
            self.values[value] = self.fresh();
        }
        unnamed
    }

    pub fn has_name(&self, value: Value) -> bool {
        self.values[value].stem != Name::NONE || self.values[value].number.is_some()
    }

    fn write(&self, out: &mut String, label: Label) {
        if label.stem != Name::NONE {
            out.push_str(&self.names[label.stem]);
            out.extend(label.number.map(|_| '.'));
        }
        if let Some(number) = label.number {
            out.push_str(itoa::Buffer::new().format(number));
        }
    }

    pub fn write_value(&self, out: &mut String, value: Value) {
        if let Some(label) = self.pinned.as_ref().and_then(|pinned| pinned.values.get(value)?.as_ref()) {
            return out.push_str(label);
        }
        out.push('%');
        self.write(out, self.values[value]);
    }

    pub fn write_block(&self, out: &mut String, block: Block) {
        if let Some(label) = self.pinned.as_ref().and_then(|pinned| pinned.blocks.get(block)?.as_ref()) {
            return out.push_str(label);
        }
        out.push_str(if self.blocks[block].stem == Name::NONE { "b" } else { "" });
        self.write(out, self.blocks[block]);
    }

    pub fn value_text(&self, value: Value) -> String {
        let mut text = String::new();
        self.write_value(&mut text, value);
        text
    }

    pub fn block_text(&self, block: Block) -> String {
        let mut text = String::new();
        self.write_block(&mut text, block);
        text
    }

    pub fn stem_of_value(&self, value: Value) -> Name {
        self.values[value].stem
    }

    pub fn stem_of_block(&self, block: Block) -> Name {
        self.blocks[block].stem
    }
}
