//! Corrections to the PTX that LLVM writes.

use rustc_hash::FxHashMap;

/// The suffix of a declaration that refers to a variable which is defined later in the same module.
pub(super) const DECLARED_AHEAD: &str = "$irc_declared_ahead";

pub(super) fn correct(ptx: &str) -> String {
    wrap_negative_offsets(&declare_ahead(ptx))
}

/// A forward declaration must repeat the type and the name of its definition.
fn declare_ahead(ptx: &str) -> String {
    fn name(header: &str) -> &str {
        header.rsplit(' ').next().and_then(|last| last.split(['[', ';']).next()).unwrap_or_default()
    }
    let definitions = ptx.lines().filter_map(|line| line.strip_prefix(".visible ")?.split_once(" = "));
    let headers: FxHashMap<&str, &str> = definitions.map(|(header, _)| (name(header), header)).collect();
    let corrected = |line: &str| {
        let declared = line.strip_prefix(".extern ").and_then(|header| name(header).strip_suffix(DECLARED_AHEAD));
        match declared.and_then(|name| headers.get(name)) {
            Some(header) => format!(".extern {header};\n"),
            None => line.replace(DECLARED_AHEAD, ""),
        }
    };
    ptx.split_inclusive('\n').map(corrected).collect()
}

/// An initial value in PTX can only add to an address, but LLVM writes `generic(table)-8`. Adding the offset's two's
/// complement gives the same address.
fn wrap_negative_offsets(text: &str) -> String {
    let mut fixed = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let is_variable = line.starts_with('.') && line.contains(" = ");
        let mut pieces = line.splitn(if is_variable { usize::MAX } else { 1 }, '-');
        fixed.extend(pieces.next());
        for piece in pieces {
            let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            let before = fixed.strip_suffix('+').unwrap_or(&fixed);
            let follows_address = before.ends_with(|last: char| last.is_ascii_alphanumeric() || ")_$".contains(last));
            match digits.parse::<u64>() {
                Ok(distance) if follows_address => {
                    fixed.truncate(before.len());
                    fixed += &format!("+{}{rest}", distance.wrapping_neg());
                }
                _ => fixed.extend(["-", piece]),
            }
        }
    }
    fixed
}
