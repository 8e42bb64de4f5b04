//! Seeded random control flow over aggregates. Short arrays are LLVM values and long ones share and reuse memory, so
//! a program must give the same answer with either.

use crate::support::{function, jit};
use fastrand::Rng;

const PROGRAMS: u64 = 60;
const BLOCKS: usize = 4;

const PRELUDE: &str = "struct Pair { left: ARRAY, right: ARRAY }  const @start: Pair = zero  global @cell: ARRAY
    fn @mix(%hash: i64, %a: ARRAY) -> i64 noinline { entry:
      %x: i64 = get %a, 0  %y: i64 = get %a, 1  %h1: i64 = mul %hash, 31  %h2: i64 = add %h1, %x
      %h3: i64 = mul %h2, 31  %h4: i64 = add %h3, %y ret %h4 }
    fn @second(%a: ARRAY, %b: ARRAY) -> ARRAY noinline { entry: %c: ARRAY = with %a, 0, 99 store @cell, %c ret %b }\n";

/// The values that a block can name.
#[derive(Clone, Default)]
struct Scope {
    arrays: Vec<String>,
    pairs: Vec<String>,
}

/// Prefers late values, so that many die young and their memory is reused.
fn pick(rng: &mut Rng, names: &[String]) -> String {
    names[rng.usize(..names.len()).max(rng.usize(..names.len()))].clone()
}

/// Each block goes on to the next or back to any earlier one, until the steps run out.
fn program(seed: u64) -> String {
    let (rng, mut scope) = (&mut Rng::with_seed(seed), Scope::default());
    let mut text = format!(
        "export fn @f{seed}() -> i64 {{ entry: %p: Pair = load @start  %a: ARRAY = get %p, left  store @cell, %a
         jump b0(%a, %a, %p, 1, 0)\n"
    );
    for b in 0..BLOCKS {
        text += &format!("b{b}(%x{b}: ARRAY, %y{b}: ARRAY, %p{b}: Pair, %hash{b}: i64, %steps{b}: i64):\n");
        text +=
            &format!("%next{b}: i64 = add %steps{b}, 1  %i{b}: i64 = and %hash{b}, 1  %odd{b}: bool = eq %i{b}, 1\n");
        scope.arrays.extend([format!("%x{b}"), format!("%y{b}")]);
        scope.pairs.push(format!("%p{b}"));
        for position in 0..rng.usize(1..6) {
            let (x, y, p) = (pick(rng, &scope.arrays), pick(rng, &scope.arrays), pick(rng, &scope.pairs));
            let (name, side) = (format!("%v{b}_{position}"), ["left", "right"][rng.usize(..2)]);
            let (ty, inst) = match rng.u8(..11) {
                0..4 => ("ARRAY", format!("with {x}, %i{b}, %next{b}")),
                4 => ("ARRAY", format!("get {p}, {side}")),
                5 => ("ARRAY", format!("select %odd{b}, {x}, {y}")),
                6 => ("ARRAY", format!("call @second({x}, {y})")),
                7 => ("ARRAY", format!("load @cell  store @cell, {x}")),
                8 => ("ARRAY", format!("const {x}")),
                9 => ("Pair", format!("make {x}, {y}")),
                _ => ("Pair", format!("with {p}, {side}, {x}")),
            };
            text += &format!("{name}: {ty} = {inst}\n");
            if ty == "Pair" { &mut scope.pairs } else { &mut scope.arrays }.push(name);
        }
        text += &format!("%mixed{b}: i64 = call @mix(%hash{b}, {})\n", pick(rng, &scope.arrays));
        text += &format!("%third{b}: i64 = urem %steps{b}, 3  %back{b}: bool = ne %third{b}, 0\n");
        text +=
            &format!("%early{b}: bool = ult %steps{b}, {}  %again{b}: bool = and %back{b}, %early{b}\n", 20 * b + 20);
        let [back, on] = [rng.usize(..=b), b + 1].map(|target| {
            let (x, y, p) = (pick(rng, &scope.arrays), pick(rng, &scope.arrays), pick(rng, &scope.pairs));
            format!("b{target}({x}, {y}, {p}, %mixed{b}, %next{b})")
        });
        text += &format!("br %again{b}, {back}, {on}\n");
    }
    text + &format!("b{BLOCKS}(%x: ARRAY, %y: ARRAY, %q: Pair, %hash: i64, %steps: i64): ret %hash }}\n")
}

#[test]
fn values_in_memory_behave_like_values_in_registers() {
    let source = PRELUDE.to_owned() + &(0..PROGRAMS).map(program).collect::<String>();
    let jits = ["[i64; 2]", "[i64; 17]"].map(|array| jit(&source.replace("ARRAY", array)));
    for seed in 0..PROGRAMS {
        // SAFETY: this is the signature in the source.
        let [small, large] =
            jits.each_ref().map(|jit| unsafe { function::<extern "C" fn() -> i64>(jit, &format!("f{seed}"))() });
        assert_eq!(small, large, "{}", program(seed));
    }
}
