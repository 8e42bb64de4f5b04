//! Interned names.

use crate::OrderedSet;
use std::borrow::Cow;
use std::ops::Index;

/// A name in a module's [`Names`]. Most values are merely numbered, so a number is held in the handle itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Name(u32);

const NUMBERED: u32 = 1 << 31;

impl Name {
    /// No name: the printer makes one up.
    pub const NONE: Name = Name(0);

    /// Where it is among [`Names::texts`], unless it is a number.
    pub(crate) fn position(self) -> Option<usize> {
        self.number().is_none().then_some(self.0 as usize)
    }

    pub(crate) fn number(self) -> Option<u32> {
        (self.0 & NUMBERED != 0).then_some(self.0 & !NUMBERED)
    }
}

/// The text of every name in a module.
#[derive(Clone, Debug)]
pub struct Names(OrderedSet<Box<str>>);

impl Default for Names {
    fn default() -> Self {
        Self(["".into()].into_iter().collect())
    }
}

impl Names {
    /// The one name with this text.
    pub fn intern(&mut self, text: &str) -> Name {
        self.find(text).unwrap_or_else(|| Name(self.0.insert_full(text.into()).0 as u32))
    }

    /// The name with this text, if it has been interned.
    pub fn find(&self, text: &str) -> Option<Name> {
        self.0.get_index_of(text).map(|index| Name(index as u32))
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|text| &**text)
    }

    /// Interns the name of a value, which may be a number.
    #[inline]
    pub fn intern_value(&mut self, text: &str) -> Name {
        let plain = matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]) && text.len() <= 9;
        let append = |number: u32, byte: u8| byte.is_ascii_digit().then(|| 10 * number + u32::from(byte - b'0'));
        match plain.then(|| text.bytes().try_fold(0, append)) {
            Some(Some(number)) => Name(NUMBERED | number),
            _ => self.intern(text),
        }
    }

    /// The text of any name, a value's included.
    pub fn text(&self, name: Name) -> Cow<'_, str> {
        name.number().map_or_else(|| self[name].into(), |number| number.to_string().into())
    }

    /// An item's name as the text form writes it: `@name`, quoted if need be.
    pub fn item(&self, name: Name) -> String {
        let mut text = String::new();
        crate::text::write_item_name(&mut text, &self[name]);
        text
    }
}

impl Index<Name> for Names {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        self.0.get_index(name.0 as usize).map_or("", |text| text)
    }
}
