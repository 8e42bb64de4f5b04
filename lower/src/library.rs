//! LLVM libraries that are linked in, and the signatures that they define.

use crate::Target;
use irc_ir::{Digest, OrderedMap};
use std::fmt;
use std::sync::Arc;

/// A file of LLVM bitcode or text, as [`Llvm::read_library`](crate::Llvm::read_library) found it.
#[derive(Clone)]
pub struct Library {
    pub(crate) name: String,
    pub(crate) bytes: Arc<[u8]>,
    pub(crate) digest: Digest,
    /// The first part of its triple.
    pub(crate) machine: String,
    pub(crate) definitions: Arc<OrderedMap<String, Definition>>,
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Library({})", self.name)
    }
}

impl std::hash::Hash for Library {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Library {
    /// Whether it has a function of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    /// Whether it is linked into modules for this machine.
    pub fn is_for(&self, target: Target) -> bool {
        self.machine == target.word()
    }
}

/// A function's signature in LLVM, reduced to what decides how it is called.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub params: Vec<Carrier>,
    /// The result's scalars.
    pub result: Vec<String>,
    pub variadic: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Carrier {
    /// A value with these scalars.
    Value(Vec<String>),
    /// A pointer to so many bytes, with the attribute `byval`, `byref` or `sret`.
    Memory(&'static str, u64),
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = |scalars: &[String]| match scalars {
            [] => "void".into(),
            [only] => only.clone(),
            _ => format!("{{ {} }}", scalars.join(", ")),
        };
        let carrier = |carrier: &Carrier| match carrier {
            Carrier::Value(scalars) => value(scalars),
            Carrier::Memory(attribute, size) => format!("{attribute}({size} bytes)"),
        };
        let params: Vec<String> = self.params.iter().map(carrier).chain(self.variadic.then(|| "...".into())).collect();
        write!(f, "({}) -> {}", params.join(", "), value(&self.result))
    }
}
