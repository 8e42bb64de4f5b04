//! Seeded random programs, and the check that optimizing one keeps its meaning.
//!
//! A program is defined for every value of its exported `@input`, and is compiled under the table `@inner`.

mod arrays;
mod calls;
mod check;
mod control;
mod crowded;
mod externs;
mod function;
mod handlers;
mod launches;
mod memory;
mod orders;
mod scalars;
mod spin;

pub use check::{Tally, check, check_natively};

use fastrand::Rng;
use function::{Conduct, Signature, Ty, Writer};
use irc_ir::Type;

const TABLES: [&str; 2] = ["outer", "inner"];
const SCENARIOS: u64 = 6;

const PRELUDE: &str = r#"
struct Mixed { wide: i64, word: i32, half: i16, low: i8, high: i8 }
struct Padded { flag: bool, real: f64, inner: Mixed, small: i8 }
struct Gapped { low: i8, word: i32 }
struct Quad { x: f32, y: f32, z: f32, w: f32 }
struct Halves { half: f16, brain: bf16, count: i32 }
struct Span { data: ptr, len: i64 }
mutable struct Node { bytes: [i64; 4], wide: i64, word: i32, flag: bool, next: Node }

export global @shown: [i64; 4] = [1, -2, 300, 4]
export global @reason: i64
global @hidden: [i64; 4] = [5, 0, -1, 8]
export global @long: [i64; 64] = [LONG]
global @rare: [i64; 4]
global @never_written: i64 = 1
global @cell: ptr = @hidden
global @kept: Node
const @fixed: [i64; 4] = [3, 0x0102030405060708, -1, 0]

fn @fail<I: int>(%i: I) -> never {
entry:
  throw "Failure"
}

// Native code is compared by its output alone.
fn @show_long() noinline {
entry:
  jump loop(0, 0)
loop(%i: i64, %hash: i64):
  %p: ptr = offset @long, i64, %i
  %element: i64 = load %p
  %scaled: i64 = mul %hash, 31
  %mixed: i64 = add %scaled, %element
  %next: i64 = add %i, 1
  %more: bool = ult %next, 64
  br %more, loop(%next, %mixed), done
done:
  print %mixed
  ret
}
"#;

/// A kind of random program.
pub struct Kind {
    pub name: &'static str,
    pub write: fn(u64) -> String,
    /// More instructions than one takes, if it ends at all.
    pub fuel: u64,
}

pub const GENERAL: Kind = Kind { name: "general", write: program, fuel: 5_000_000 };
pub const COMPARING: Kind = Kind { name: "comparing", write: orders::comparing_program, fuel: 5_000_000 };
pub const SPINNING: Kind = Kind { name: "spinning", write: spin::spinning_program, fuel: 20_000 };

fn preamble() -> String {
    format!("table @outer\ntable @inner : @outer\nexport global @input: i64 = 424242\n{}", externs::DECLARATIONS)
}

fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let long: Vec<_> = (0..64).map(|_| random.i64(..).to_string()).collect();
    let (mut text, mut callees) = (preamble() + &PRELUDE.replace("LONG", &long.join(", ")), Vec::new());
    for table in TABLES {
        let record = ["", "  store @reason, %i\n", "  print \"failed at\", %i\n"][random.usize(..3)];
        let promise = ["", " consistent_overlay"][random.usize(..2)];
        if random.bool() {
            let header = format!("overlay(@{table}) fn @fail<I: int>(%i: I) -> never{promise}");
            text += &format!("{header} {{\nentry:\n{record}  throw \"{table}\"\n}}\n");
        }
    }
    for number in 0..random.usize(1..7) {
        let mut signature = signature(&mut random, number);
        let (method, cost) = Writer::new(&mut random, &callees, &signature).method();
        (text, signature.cost) = (text + &method, cost);
        for table in TABLES {
            if random.u8(..7) == 0 {
                let anything = Signature { conduct: Conduct::ANY, ..signature.clone() };
                let (overlay, cost) = Writer::new(&mut random, &callees, &anything).overlay(table);
                (text, signature.cost) = (text + &overlay, signature.cost + cost);
            }
        }
        callees.push(signature);
    }
    let kernels = random.usize(..5).saturating_sub(2);
    (0..kernels).for_each(|number| text += &launches::kernel(&mut random, &callees, number));
    let main = Signature { name: "main".into(), conduct: Conduct::ANY, ..Signature::default() };
    text + &Writer::new(&mut random, &callees, &main).main(kernels)
}

fn signature(random: &mut Rng, number: usize) -> Signature {
    let conduct = Conduct { shares: random.bool(), throws: random.bool() };
    let (is_generic, recurses) = (random.u8(..5) == 0, random.u8(..6) == 0);
    let mut ty = |is_param: bool| match random.u8(..12) {
        0..3 if conduct.shares => Ty::Bytes,
        3 if conduct.shares => Ty::Node,
        4 if conduct.shares && is_param => Ty::Span,
        5 | 7 => [Ty::Mixed, Ty::Words, Ty::Padded, Ty::Gapped, Ty::Quad, Ty::Halves][random.usize(..6)],
        6 => Ty::Scalar([Type::BOOL, Type::F16, Type::BF16, Type::F32, Type::F64][random.usize(..5)]),
        _ => Ty::Scalar([Type::I8, Type::I32, Type::I64][random.usize(..3)]),
    };
    let (mut params, result): (Vec<_>, _) = ((0..4).map(|_| ty(true)).collect(), ty(false));
    params.truncate(random.usize(..=4));
    params.splice(..0, recurses.then_some(Ty::I64));
    params.extend(is_generic.then_some(Ty::Generic));
    let result = if is_generic { Some(Ty::Generic) } else { (random.u8(..6) > 0).then_some(result) };
    Signature { name: format!("f{number}"), params, result, conduct, recurses, cost: 0 }
}
