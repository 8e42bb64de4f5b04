//! Digests of content.

use crate::{Copier, FuncId, Function, GlobalId, Loc, Module, OrderedSet, StructId, Symbol, Type};
use std::fmt;
use std::hash::{Hash, Hasher};

/// A BLAKE3 hash of some content. It displays as 64 hexadecimal digits, or as many as a precision asks for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of everything that a value hashes. That must not include handles, which would be hashed as mere
    /// numbers.
    #[doc(hidden)]
    pub fn of(value: impl Hash) -> Self {
        let mut bytes = Bytes(Vec::with_capacity(256));
        value.hash(&mut bytes);
        Self(blake3::hash(&bytes.0).into())
    }

    /// The hash itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Digest({self})")
    }
}

/// The digests of one item and of the structs that it uses. Other items count by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Digests {
    /// Covers all but its places in the source.
    pub code: Digest,
    /// Covers those too.
    pub placed: Digest,
}

/// BLAKE3 is fast only on long runs of bytes, so the many short ones are gathered first.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        blake3::hash(&self.0).as_bytes()[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

/// Each digest is that of a module with nothing else in it, where the handles follow from the content.
impl Module {
    pub(crate) fn excerpt(&self, copy: impl FnOnce(&mut Copier)) -> Module {
        let mut excerpt = Module::default();
        let mut copier = Copier::new(self, &mut excerpt);
        copy(&mut copier);
        copier.finish();
        excerpt
    }

    pub(crate) fn method_digest(&self, id: FuncId) -> Digests {
        let excerpt = self.excerpt(|copier| _ = copier.function(id));
        let code = Digest::of(Content(&excerpt));
        Digests { code, placed: Digest::of((code, excerpt.sources.places())) }
    }

    /// Covers a type and the structs that it leads to.
    #[doc(hidden)]
    pub fn type_digest(&self, ty: Type) -> Digest {
        let mut copy = ty;
        let excerpt = self.excerpt(|copier| copy = copier.ty(ty));
        Digest::of((Content(&excerpt), copy))
    }

    pub(crate) fn struct_digest(&self, id: StructId) -> Digest {
        Digest::of(Content(&self.excerpt(|copier| _ = copier.structure(id))))
    }

    /// Covers a global and those that its initial value leads to, but not their places.
    #[doc(hidden)]
    pub fn global_digest(&self, id: GlobalId) -> Digest {
        let mut excerpt = self.excerpt(|copier| {
            let (mut reached, mut next) = (OrderedSet::from_iter([id]), 0);
            while let Some(&id) = reached.get_index(next) {
                copier.global(id);
                for (_, address) in self.globals[id].init.addresses() {
                    reached.extend(if let Symbol::Global(held) = address.symbol { Some(held) } else { None });
                }
                next += 1;
            }
        });
        excerpt.globals.values_mut().for_each(|global| global.loc = Loc::NONE);
        Digest::of(Content(&excerpt))
    }
}

/// All of an unresolved module but its places.
struct Content<'m>(&'m Module);

impl Hash for Content<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Module { names, types, sources: _, tables, globals, functions, resolved, strings } = self.0;
        let kinds = types.all().filter(|ty| ty.word().is_none());
        let kinds: Vec<_> = kinds.map(|ty| types.kind(ty)).collect();
        (Vec::from_iter(names.texts()), kinds, &types.structs, Vec::from_iter(strings)).hash(state);
        (tables, globals, resolved, functions.len()).hash(state);
        for function in functions.values() {
            let Function { name, loc, type_params, signature, linkage, kernel, device, overlay, attributes, .. } =
                function;
            (name, loc, type_params, signature, linkage, kernel, device, overlay, attributes).hash(state);
            let body = &function.body;
            (&body.values, &body.blocks, &body.late).hash(state);
            body.values.keys().for_each(|value| body.name(value).hash(state));
        }
    }
}
