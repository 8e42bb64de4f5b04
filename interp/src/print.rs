//! What `print` writes.

use irc_ir::Type;

/// A number or a `bool` as text.
pub(super) fn scalar_text(ty: Type, bits: u64) -> String {
    match ty {
        Type::BOOL => (bits != 0).to_string(),
        _ if ty.is_float() => float_text(ty.float(bits)),
        _ => ty.signed(bits).to_string(),
    }
}

/// C's `%.17g`, but every NaN is `nan`.
fn float_text(number: f64) -> String {
    const DIGITS: i32 = 17;
    let scientific = format!("{number:.*e}", DIGITS as usize - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return scientific.to_lowercase() };
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_string()
    };
    if (-4..DIGITS).contains(&exponent) {
        trimmed(&format!("{number:.*}", (DIGITS - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_print_as_c_prints_them() {
        let cases = [
            (0.1, "0.10000000000000001"),
            (-0.0, "-0"),
            (100.0, "100"),
            (1e16, "10000000000000000"),
            (1e17, "1e+17"),
            (0.0001, "0.0001"),
            (0.00001, "1.0000000000000001e-05"),
            (5e-324, "4.9406564584124654e-324"),
            (f64::NEG_INFINITY, "-inf"),
            (-f64::NAN, "nan"),
        ];
        cases.into_iter().for_each(|(number, text)| assert_eq!(super::float_text(number), text));
    }
}
