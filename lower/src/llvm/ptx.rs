//! Corrections to the PTX that LLVM writes.

/// An initial value in PTX can only add to an address, but LLVM writes `generic(table)-8`. Adding the offset's two's
/// complement gives the same address.
pub(super) fn wrap_negative_offsets(ptx: Vec<u8>) -> Vec<u8> {
    let text = match String::from_utf8(ptx) {
        Ok(text) => text,
        Err(error) => return error.into_bytes(),
    };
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
    fixed.into_bytes()
}
