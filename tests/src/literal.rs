//! Scalars as the IR's text has them.

use irc_ir::Type;

/// A literal for a place that gives its type.
pub fn literal(ty: Type, bits: u64) -> String {
    match ty {
        Type::BOOL => (bits != 0).to_string(),
        _ if ty.is_pointer() => "null".into(),
        _ if ty.is_float() => format!("{:?}", ty.float(bits)).to_lowercase(),
        _ => ty.signed(bits).to_string(),
    }
}
