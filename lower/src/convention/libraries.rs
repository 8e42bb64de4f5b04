//! Finds the convention under which an `extern` matches its definition in a linked library.

use super::call::{Convention, Machine, Style};
use super::passing::Returning;
use super::wire::{Attribute, Wire};
use crate::library::{Carrier, Definition, Library};
use crate::syntax::LlvmType;
use irc_ir::{Code, Diagnostic, FuncId, Module};

/// For an `extern` that a library defines, the convention under which it has the signature of that definition.
pub(crate) fn adapt(
    module: &Module,
    libraries: &[Library],
    machine: Machine,
    id: FuncId,
    declared: Style,
) -> Result<Option<Style>, Diagnostic> {
    let function = &module.functions[id];
    let mut libraries = libraries.iter().filter(|library| function.is_extern() && library.is_for(machine.target));
    let defined = libraries.find_map(|library| Some((library, library.definitions.get(&module.names[function.name])?)));
    let Some((library, definition)) = defined else { return Ok(None) };
    let under = |style| {
        let (signature, types) = (&function.signature, &module.types);
        let convention = Convention::new(types, machine, style, signature.params.iter().copied(), signature.result);
        Definition {
            params: convention.all_wires().into_iter().map(carrier).collect(),
            result: result_scalars(&convention, LlvmType::of(types, function.result())),
            variadic: signature.variadic,
        }
    };
    let styles = [declared, Style::C, Style::Byval, Style::Direct];
    styles.into_iter().find(|&style| under(style) == *definition).map(Some).ok_or_else(|| {
        let name = module.describe(id);
        module
            .error(
                Code::Symbol,
                function.loc,
                format!("{name} does not fit its definition in {} under any convention", library.name),
            )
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
