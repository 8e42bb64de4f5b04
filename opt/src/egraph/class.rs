//! What is known about the value of an e-class.

use egg::{DidMerge, Id};
use irc_analysis::Range;
use irc_ir::{Constant, Type, Value};

#[derive(Clone, Debug)]
pub(super) struct Class {
    pub ty: Type,
    pub range: Range,
    pub constant: Option<Constant>,
    /// The codes of its nodes.
    pub codes: u128,
    /// Whether it may have other nodes than its first.
    pub is_merged: bool,
    /// A simpler class with the same value, which takes this one's place without being merged into it.
    pub forward: Option<Id>,
    /// The node that the class began with, once a rule has given it another.
    pub rewritten: Option<Id>,
    /// The first value that had it.
    pub name: Option<Value>,
}

impl Class {
    pub fn bits(&self) -> Option<u64> {
        if let Some(Constant::Bits(bits)) = self.constant { Some(bits) } else { None }
    }

    /// The bits of a scalar constant, or of a constant vector whose lanes are all the same.
    pub fn lane_bits(&self) -> Option<u64> {
        if self.ty.is_vector() { self.range.constant() } else { self.bits() }
    }

    pub fn merge(&mut self, other: Class) -> DidMerge {
        let range = if self.ty.is_int_or_bool() {
            self.range.intersection(self.ty, &other.range)
        } else if other.constant.is_some() && self.ty.is_vector() {
            other.range
        } else {
            self.range
        };
        let constant = self.constant.clone().or(other.constant.clone());
        let constant = constant.or(range.constant().filter(|_| !self.ty.is_vector()).map(Constant::Bits));
        let differs = |class: &Class| class.range != range || class.constant.is_some() != constant.is_some();
        let changes = DidMerge(differs(self), differs(&other));
        let (codes, name) = (self.codes | other.codes, self.name.into_iter().chain(other.name).min());
        *self = Class { ty: self.ty, range, constant, codes, is_merged: true, forward: None, rewritten: None, name };
        changes
    }
}
