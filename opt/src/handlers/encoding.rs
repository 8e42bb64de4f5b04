//! How a throw is held in values.
//!
//! Its status is an `i64` with three bit fields: the number of its site, which is never zero, of its name, and of its payload's
//! type. A payload of one of the module's first few types is *carried* in a value of its own, so that a variant stays a pure
//! function. Any other payload, and all of a foreign throw, is in a [record](irc_ir::throw_record) in the catcher's frame.

use super::classes::{Class, Classes, Throws};
use irc_ir::throw_record::PAYLOAD_BYTES;
use irc_ir::{Loc, Module, Name, Op, OrderedSet, Side, StrId, Symbol, Type};

/// With the status and the result, this many make a struct that the optimizer still takes apart.
const MOST_CARRIED: usize = 6;
pub(super) const FOREIGN_SITE: u64 = 1;

/// One `throw`, or one check, of the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub side: Side,
    pub name: StrId,
    pub payload: Option<Type>,
    pub method: Name,
    pub loc: Loc,
}

/// One part of the status.
#[derive(Clone, Copy)]
pub(super) struct BitField {
    pub mask: u64,
    pub shift: u32,
}

pub(super) struct Encoding {
    /// Those that some handler tests for come first.
    names: OrderedSet<StrId>,
    types: OrderedSet<Type>,
    tested: (usize, usize),
    pub carried: Vec<Type>,
    sites: OrderedSet<Site>,
}

impl Encoding {
    pub fn new(module: &Module, throws: &Throws) -> Self {
        let (mut names, mut types) = (OrderedSet::default(), OrderedSet::default());
        for body in module.functions.values().map(|function| &function.body).filter(|body| body.has_handlers()) {
            for inst in body.insts().map(|value| &body[value]) {
                match inst.op {
                    Op::Matches if let Some(Symbol::Str(name)) = body.as_symbol(inst.args[1]) => _ = names.insert(name),
                    Op::HasPayload(ty) => _ = types.insert(ty),
                    _ => {}
                }
            }
        }
        let tested = (names.len(), types.len());
        let landing = module.functions.keys().flat_map(|id| {
            module.functions[id].body.blocks.keys().filter_map(move |block| throws.flows[id].landing.get(&block))
        });
        let mut thrown = OrderedSet::default();
        for class in landing.flatten() {
            if let &Class::Own { name, payload } = class {
                names.insert(name);
                thrown.extend(payload);
            }
        }
        types.extend(&thrown);
        let mut room = PAYLOAD_BYTES;
        let fits = |&ty: &Type| room.checked_sub(module.types.size(ty)).map(|left| room = left).is_some();
        let carried = thrown.into_iter().filter(fits).take(MOST_CARRIED).collect();
        Self { names, types, tested, carried, sites: OrderedSet::default() }
    }

    pub fn type_field(&self) -> BitField {
        BitField { mask: (self.types.len() as u64 + 1).next_power_of_two() - 1, shift: 0 }
    }

    pub fn name_field(&self) -> BitField {
        let shift = self.type_field().mask.count_ones();
        BitField { mask: ((self.names.len() as u64 + 1).next_power_of_two() - 1) << shift, shift }
    }

    pub fn site_field(&self) -> BitField {
        let shift = self.name_field().shift + self.name_field().mask.count_ones();
        BitField { mask: u64::MAX << shift, shift }
    }

    /// The bits that stand for a name. They are zero for one that no handler gets.
    pub fn name_bits(&self, name: StrId) -> u64 {
        self.names.get_index_of(&name).map_or(0, |position| position as u64 + 1) << self.name_field().shift
    }

    pub fn type_bits(&self, ty: Type) -> u64 {
        self.types.get_index_of(&ty).map_or(0, |position| position as u64 + 1)
    }

    pub fn tested_names(&self) -> Vec<StrId> {
        self.names.iter().take(self.tested.0).copied().collect()
    }

    pub fn tested_types(&self) -> Vec<Type> {
        self.types.iter().take(self.tested.1).copied().collect()
    }

    pub fn status(&mut self, site: Site) -> u64 {
        let number = FOREIGN_SITE + 1 + self.sites.insert_full(site).0 as u64;
        number << self.site_field().shift | self.name_bits(site.name) | site.payload.map_or(0, |ty| self.type_bits(ty))
    }

    pub fn sites(&self) -> Vec<Site> {
        self.sites.iter().copied().collect()
    }

    /// The payloads that go along with a status which may be of these classes.
    pub fn carried_by(&self, classes: &Classes) -> Vec<Type> {
        let may_have = |class: &Class, ty: Type| !matches!(*class, Class::Own { payload, .. } if payload != Some(ty));
        self.carried.iter().copied().filter(|&ty| classes.iter().any(|class| may_have(class, ty))).collect()
    }

    pub fn needs_record(&self, classes: &Classes) -> bool {
        let is_carried = |payload: Option<Type>| payload.is_none_or(|ty| self.carried.contains(&ty));
        classes.iter().any(|class| !matches!(*class, Class::Own { payload, .. } if is_carried(payload)))
    }
}
