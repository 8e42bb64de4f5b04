//! Decides when a function or a global is the same one in different results.
//!
//! A function is known by a digest of all that it reaches, built bottom-up over the strongly connected components. The
//! digest does not depend on which request reached the function, or on how that was divided into parts.

use super::plan::side;
use irc_analysis::{Exploration, Item, ItemId};
use irc_ir::builder::Program;
use irc_ir::{Arena, Digest, Side, SideTables, Symbol};

pub(super) struct Identities {
    /// Empty unless the address of some function is taken.
    digests: Arena<ItemId, Digest>,
    versions: Arena<ItemId, u64>,
    uses_device: Arena<ItemId, bool>,
}

impl Identities {
    /// `components` must list callees before their callers. `own` gives the digest of one method with its type
    /// arguments.
    pub fn new(
        program: &Program,
        exploration: &Exploration,
        components: &[Vec<ItemId>],
        own: impl Fn(ItemId) -> Digest,
    ) -> Self {
        let items = &exploration.items;
        let label = |id: ItemId| match &items[id].0 {
            item @ Item::Instance(_) => Digest::of((own(id), side(item))),
            &Item::Global(global, side) => Digest::of((program.items().global_digest(global), side)),
        };
        let takes_addresses = items.values().any(|(_, reached)| !reached.headers.is_empty());
        let digests = items.keys().filter(|_| takes_addresses).map(label).collect();
        let mut found = Self { digests, versions: items.table(0), uses_device: items.table(false) };
        for component in components {
            let below = || component.iter().flat_map(|&id| &items[id].1.items).copied();
            let own_versions = component.iter().map(|&id| match &items[id].0 {
                Item::Instance(key) => program.changes().version(Symbol::Function(key.method)),
                &Item::Global(global, _) => program.changes().version(Symbol::Global(global)),
            });
            let version = own_versions.chain(below().map(|id| found.versions[id])).max().unwrap_or(0);
            let uses_device = component.iter().any(|&id| side(&items[id].0) == Side::Device)
                || below().any(|id| found.uses_device[id]);
            component.iter().for_each(|&id| (found.versions[id], found.uses_device[id]) = (version, uses_device));
            if takes_addresses {
                found.digest_component(exploration, component);
            }
        }
        found
    }

    /// Extends the digests of a component's members, which so far cover only the members themselves, to all that they
    /// reach.
    fn digest_component(&mut self, exploration: &Exploration, component: &[ItemId]) {
        let with_edges = |&id: &ItemId| {
            let targets = exploration.items[id].1.items.iter().map(|&to| self.digests[to]);
            Digest::of((self.digests[id], Vec::from_iter(targets)))
        };
        let mut members: Vec<Digest> = component.iter().map(with_edges).collect();
        members.sort_unstable();
        let whole = Digest::of(members);
        component.iter().for_each(|&id| self.digests[id] = Digest::of((self.digests[id], whole)));
    }

    /// Covers an item and all that it reaches. `None` if the request takes the address of no function.
    pub fn digest(&self, id: ItemId) -> Option<Digest> {
        self.digests.get(id).copied()
    }

    /// Zero unless the item, or one that it reaches, has been redefined. It grows with each redefinition, so unlike a
    /// digest it tells a definition from an equal earlier one.
    pub fn version(&self, id: ItemId) -> u64 {
        self.versions[id]
    }

    /// Whether the item reaches a kernel or a variable of the device.
    pub fn uses_device(&self, id: ItemId) -> bool {
        self.uses_device[id]
    }
}
