//! The methods of the math library, which every module has.

use super::{Layer, layers};
use crate::library::FAST_TABLE;
use crate::{Callee, Diagnostic, Keyword, Math, Module, Shape, TableId, Type};

/// The function of the library that has this name and takes these arguments.
pub(super) fn fitting(name: &str, is_approximate: bool, callee: &Callee, args: &[Type]) -> Option<Math> {
    let (math, &first) = (Math::of_method(name, is_approximate)?, args.first()?);
    let is_uniform = callee.type_args.is_empty() && args.len() == math.arity() && args.iter().all(|&arg| arg == first);
    (is_uniform && math.result_type(first.lane()).is_some()).then_some(math)
}

/// `@math.fast`, if a look-up that starts in `top` goes through it.
pub(super) fn fast_table(source: &Module, top: Layer) -> Option<TableId> {
    layers(source, top).flatten().find(|&table| &source.names[source.tables[table].name] == FAST_TABLE)
}

/// Says what the library's method of this name takes, or suggests one of a similar name.
pub(super) fn add_advice(error: Diagnostic, name: &str) -> Diagnostic {
    let Some(math) = Math::of_method(name, false) else {
        let names = Math::ALL.iter().filter_map(|math| Some(format!("@math.{}", math.method()?)));
        return error.suggest(&format!("@{name}"), names.filter(|_| name.starts_with("math.")));
    };
    error.note(match math.shape() {
        Shape::Real(1) => "the math library's method takes an f32 or an f64, or a vector of them",
        Shape::Real(_) => "the math library's method takes two f32s or two f64s, or vectors of them",
        _ => "the math library's method takes two integers of one type, or vectors of them",
    })
}
