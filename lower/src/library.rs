//! LLVM libraries that are linked in, and how calls come to follow the conventions of their definitions.

use crate::Target;
use crate::convention::{Attribute, Convention, Returning, Style, Wire};
use crate::program::Program;
use crate::syntax::LlvmType;
use irc_ir::{Diagnostic, Digest, FuncId, OrderedMap};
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

/// A function's signature in LLVM, with no more in it than decides how it is called.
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

/// For an `extern` that a library defines, the convention under which it has the signature of that definition.
pub(crate) fn adapt(program: &Program, id: FuncId) -> Result<Option<Style>, Diagnostic> {
    let (module, function) = (program.module, &program.module.functions[id]);
    let mut libraries =
        program.options.libraries.iter().filter(|library| function.is_extern() && library.is_for(program.target));
    let defined = libraries.find_map(|library| Some((library, library.definitions.get(&module.names[function.name])?)));
    let Some((library, definition)) = defined else { return Ok(None) };
    let under = |style| {
        let (signature, types) = (&function.signature, &module.types);
        let convention = Convention::new(program, style, signature.params.iter().copied(), signature.result);
        Definition {
            params: convention.all_wires().into_iter().map(carrier).collect(),
            result: result_scalars(&convention, LlvmType::of(types, function.result())),
            variadic: signature.variadic,
        }
    };
    let styles = [program.style(id), Style::C, Style::Byval, Style::Direct];
    styles.into_iter().find(|&style| under(style) == *definition).map(Some).ok_or_else(|| {
        let name = module.describe(id);
        module
            .error(function.loc, format!("{name} does not fit its definition in {} under any convention", library.name))
            .note(format!("as declared here, it is {}", under(styles[0])))
            .note(format!("{} defines it as {definition}", library.name))
    })
}

fn carrier(wire: Wire) -> Carrier {
    match wire.attribute {
        Attribute::Byval(layout) => Carrier::Memory("byval", layout.size),
        Attribute::ByRef(layout) => Carrier::Memory("byref", layout.size),
        Attribute::Result(layout) => Carrier::Memory("sret", layout.size),
        _ => Carrier::Value(scalars(wire.ty)),
    }
}

fn result_scalars(convention: &Convention, as_value: LlvmType) -> Vec<String> {
    match &convention.returning {
        Returning::Nothing | Returning::Memory => Vec::new(),
        Returning::Value(_) => scalars(as_value),
        Returning::InSpace(space) => scalars(LlvmType::Pointer(*space)),
        Returning::Pieces(pieces) => pieces.iter().flat_map(|piece| scalars(piece.ty)).collect(),
    }
}

fn scalars(ty: LlvmType) -> Vec<String> {
    match ty {
        LlvmType::Array(length, element) => vec![element.into(); length as usize],
        LlvmType::Aggregate(types, ty) if types.scalar_count(ty) == 0 => Vec::new(),
        LlvmType::Aggregate(types, ty) => {
            types.members(ty).flat_map(|(member, _)| scalars(LlvmType::of(types, member))).collect()
        }
        scalar => vec![scalar.to_string()],
    }
}
