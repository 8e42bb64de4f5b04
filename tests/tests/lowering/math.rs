//! Every scalar instruction, natively, against its value on constants.

use crate::support::{function, jit};
use irc_ir::{Keyword, Math, Shape, Type};
use std::ffi::c_char;

const NUMBERS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

/// The operand and result types that an instruction has among the numbers.
fn typings(math: Math) -> Vec<(Type, Type)> {
    let pairs = NUMBERS.into_iter().flat_map(|from| NUMBERS.into_iter().chain([Type::BOOL]).map(move |to| (from, to)));
    let fits = |&(from, to): &(Type, Type)| match math.shape() {
        Shape::Cast => math.casts(from, to),
        _ => math.result_type(from) == Some(to),
    };
    pairs.filter(fits).collect()
}

fn edge_values(ty: Type) -> Vec<u64> {
    if ty.is_float() {
        let sizes = [0.0, 0.1, 1.5, 127.9, 256.0, 3e9, 1e19, 1e300, 1e-40, f64::INFINITY, f64::NAN];
        return sizes.into_iter().flat_map(|size| [size, -size]).map(|number| ty.float_bits(number)).collect();
    }
    let (width, least) = (u64::from(ty.bits()), ty.sign_bit());
    let values = [0, 1, 2, 7, width - 1, width, width + 1, least - 1, least, least + 1, !6, !0, 0x1234_5678_9abc_def1];
    values.map(|bits| bits & ty.mask()).to_vec()
}

#[test]
fn instructions_match_their_values_on_constants() {
    let rows: Vec<_> =
        Math::ALL.iter().flat_map(|&math| typings(math).into_iter().map(move |types| (math, types))).collect();
    let source = |(number, &(math, (from, to))): (usize, &(Math, (Type, Type)))| {
        let (from, to) = (from.word().unwrap(), to.word().unwrap());
        let load = |at| format!("%p{at}: ptr = offset %in, i64, {at}  %a{at}: {from} = load %p{at}\n");
        let (loads, args) = ((0..3).map(load).collect::<String>(), ["%a0", "%a1", "%a2"][..math.arity()].join(", "));
        format!(
            "export fn @f{number}(%in: ptr, %out: ptr) {{ entry: {loads}
               %r: {to} = {math} {args} store %out, %r ret }}\n"
        )
    };
    let jit = jit(&rows.iter().enumerate().map(source).collect::<String>());
    // SAFETY: this is the runtime's signature.
    let take_thrown: extern "C" fn() -> *const c_char = unsafe { function(&jit, "irc_take_thrown") };
    for (number, &(math, (from, to))) in rows.iter().enumerate() {
        // SAFETY: this is the signature written above.
        let native: extern "C" fn(&[u64; 3], &mut u64) = unsafe { function(&jit, &format!("f{number}")) };
        let values = edge_values(from);
        let canonical = |bits: u64| if to.is_float() { to.float_bits(to.float(bits)) } else { bits };
        for args in values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b, a])) {
            let mut result = 0;
            native(&args, &mut result);
            let result = take_thrown().is_null().then_some(result);
            let expected = math.apply(from, to, args);
            assert_eq!(result.map(canonical), expected.map(canonical), "{math} {:?} {args:x?}", from.word());
        }
    }
}
