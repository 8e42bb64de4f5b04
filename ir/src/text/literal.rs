//! Numbers, quoted text and initializers: reading and writing each, side by side.

use super::lexer::is_plain_name;
use crate::{Address, Constant, Image, Literal, Module, Symbol, Type};
use std::fmt::Write;

/// Reads a number and its suffix, if it has one.
pub(super) fn parse_number(text: &str) -> Option<(Literal, Option<Type>)> {
    if let Ok(number) = text.parse::<i64>() {
        return Some((Literal::Integer(number.into()), None));
    }
    let text = text.replace('_', "");
    let (negative, body) = text.strip_prefix('-').map_or((false, text.as_str()), |rest| (true, rest));
    if let Some(payload) = body.strip_prefix("nan.").filter(|_| !negative) {
        if let Some((digits, word)) = payload.split_once('.') {
            let (ty, bits) = (Type::from_word(word).filter(|ty| ty.is_half())?, u16::from_str_radix(digits, 16).ok()?);
            let wide = ty.float(bits.into());
            return wide.is_nan().then_some((Literal::Decimal(wide, f32::NAN), Some(ty)));
        }
        let bits = u64::from_str_radix(payload, 16).ok()?;
        let ty = if payload.len() == 8 { Type::F32 } else { Type::F64 };
        let literal = Literal::Decimal(f64::from_bits(bits), f32::from_bits(bits as u32));
        return ty.float(bits).is_nan().then_some((literal, Some(ty)));
    }
    let hex = body.strip_prefix("0x").or(body.strip_prefix("0X"));
    let mut suffixes = Type::INTS
        .into_iter()
        .chain([Type::BF16, Type::F16, Type::F32, Type::F64].into_iter().filter(|_| hex.is_none()));
    let body = hex.unwrap_or(body);
    let suffixed = suffixes.find_map(|ty| Some((body.strip_suffix(ty.word()?)?, Some(ty))));
    let (digits, suffix) = suffixed.unwrap_or((body, None));
    let literal = if hex.is_some() || digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let magnitude = i128::from_str_radix(digits, if hex.is_some() { 16 } else { 10 }).ok()?;
        Literal::Integer(if negative { -magnitude } else { magnitude })
    } else if digits == "inf" || digits == "nan" || digits.starts_with(|first: char| first.is_ascii_digit()) {
        let (wide, narrow): (f64, f32) = (digits.parse().ok()?, digits.parse().ok()?);
        if negative && !wide.is_nan() { Literal::Decimal(-wide, -narrow) } else { Literal::Decimal(wide, narrow) }
    } else {
        return None;
    };
    Some((literal, suffix))
}

/// Writes a scalar with no suffix.
pub(super) fn write_bits(out: &mut String, ty: Type, bits: u64) {
    match ty {
        Type::BOOL => out.push_str(if bits == 0 { "false" } else { "true" }),
        _ if ty.is_float() && ty.float(bits).is_nan() && bits != ty.float_bits(f64::NAN) => {
            _ = write!(out, "nan.{bits:x}");
            out.extend(ty.word().filter(|_| ty.is_half()).into_iter().flat_map(|word| [".", word]));
        }
        _ if ty.is_float() && ty.float(bits).is_nan() => out.push_str("nan"),
        Type::F32 => _ = write!(out, "{:?}", f32::from_bits(bits as u32)),
        Type::F16 | Type::BF16 => _ = write!(out, "{:?}", ty.float(bits) as f32),
        Type::F64 => _ = write!(out, "{:?}", f64::from_bits(bits)),
        _ if bits == 0 && !ty.is_int() => out.push_str("null"),
        _ => out.push_str(itoa::Buffer::new().format(ty.signed(bits))),
    }
}

/// Writes a literal that has no type yet, so that it reads back the same at either width.
pub(super) fn write_literal(out: &mut String, literal: Literal) {
    match literal {
        Literal::Integer(number) => out.push_str(itoa::Buffer::new().format(number)),
        Literal::Null => out.push_str("null"),
        Literal::Decimal(wide, narrow) if wide.is_nan() || format!("{wide:?}").parse() == Ok(narrow) => {
            write_bits(out, Type::F64, wide.to_bits());
        }
        // It lies just beside a tie between two f32s, and only its further digits say on which side.
        Literal::Decimal(wide, narrow) => {
            let text = format!("{wide:.19e}").replace('.', "");
            let (digits, exponent) = text.split_once('e').unwrap_or(("0", "0"));
            let nudged = digits.parse::<i128>().unwrap_or(0) + if f64::from(narrow) > wide { 1 } else { -1 };
            _ = write!(out, "{nudged}e{}", exponent.parse::<i32>().unwrap_or(0) - 19);
        }
    }
}

/// The bytes of quoted text, quotes included in `quoted`. The error is the offset of a bad escape.
pub(super) fn unescape(quoted: &str) -> Result<Vec<u8>, usize> {
    let mut bytes = Vec::with_capacity(quoted.len());
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let offset = quoted.len() - escape.len() - 2;
        let hex = |digits: Option<&str>| digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).ok_or(offset);
        let length = match escape.as_bytes().first() {
            Some(b'x') => {
                bytes.push(hex(escape.get(1..3))? as u8);
                3
            }
            Some(b'u') => {
                let digits = escape.strip_prefix("u{").and_then(|rest| rest.split_once('}')).map(|parts| parts.0);
                let letter = char::from_u32(hex(digits)?).ok_or(offset)?;
                bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                digits.map_or(0, str::len) + 3
            }
            first => {
                bytes.push(ESCAPES.iter().find(|row| Some(&row.0) == first).ok_or(offset)?.1);
                1
            }
        };
        rest = &escape[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Ok(bytes)
}

const ESCAPES: [(u8, u8); 6] = [(b'n', b'\n'), (b't', b'\t'), (b'r', b'\r'), (b'0', 0), (b'\\', b'\\'), (b'"', b'"')];

pub(super) fn write_quoted(out: &mut String, bytes: &[u8]) {
    let write_hex = |out: &mut String, bytes: &[u8]| bytes.iter().for_each(|byte| _ = write!(out, "\\x{byte:02x}"));
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match ESCAPES.iter().find(|row| char::from(row.1) == letter) {
                Some(row) => out.extend(['\\', row.0.into()]),
                None if letter.is_control() => write_hex(out, letter.encode_utf8(&mut [0; 4]).as_bytes()),
                None => out.push(letter),
            }
        }
        write_hex(out, chunk.invalid());
    }
    out.push('"');
}

pub(crate) fn write_item_name(out: &mut String, name: &str) {
    out.push('@');
    if is_plain_name(name) { out.push_str(name) } else { write_quoted(out, name.as_bytes()) }
}

pub(super) fn write_symbol(out: &mut String, module: &Module, symbol: Symbol) {
    match symbol {
        Symbol::Global(id) => write_item_name(out, &module.names[module.globals[id].name]),
        Symbol::Function(id) => write_item_name(out, &module.names[module.functions[id].name]),
        Symbol::Str(id) => write_quoted(out, module.string(id)),
    }
}

fn write_address(out: &mut String, module: &Module, address: Address) {
    write_symbol(out, module, address.symbol);
    if address.offset != 0 {
        _ = write!(out, " + {}", address.offset);
    }
}

/// Writes the value of type `ty` at `offset` in `image` as an initializer.
pub(super) fn write_image(out: &mut String, module: &Module, image: &Image, ty: Type, offset: u64) {
    const LONGEST_WRITTEN_OUT: u64 = 4096;
    let types = &module.types;
    if !types.is_aggregate(ty) {
        return match image.scalar(offset, types.size(ty)) {
            Some(Constant::Address(address)) => write_address(out, module, address),
            Some(Constant::Bits(bits)) => write_bits(out, ty, bits),
            _ => out.push('?'),
        };
    }
    if types.leaf_count(ty) > LONGEST_WRITTEN_OUT && image.is_zero(offset, types.size(ty)) {
        return out.push_str("zero");
    }
    let (open, close) = if types.as_array(ty).is_some() { ('[', ']') } else { ('{', '}') };
    out.push(open);
    for (position, (member, at)) in types.members(ty).enumerate() {
        out.push_str(if position == 0 { "" } else { ", " });
        write_image(out, module, image, member, offset + at);
    }
    out.push(close);
}

/// A constant as an initializer would write it, cut short if it is long.
pub fn format_constant(module: &Module, ty: Type, constant: &Constant) -> String {
    const LONGEST: usize = 60;
    let mut out = String::new();
    match constant {
        Constant::Bits(bits) => write_bits(&mut out, ty, *bits),
        Constant::Address(address) => write_address(&mut out, module, *address),
        Constant::Aggregate(image) => write_image(&mut out, module, image, ty, 0),
    }
    if out.len() > LONGEST {
        out.replace_range(out.floor_char_boundary(LONGEST).., "…");
    }
    out
}
