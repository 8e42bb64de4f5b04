//! Random simple loops do natively, in their vector form, what they do in the interpreter.

mod lower_support;

use fastrand::Rng;
use irc_analysis::{Ending, Limits, run};
use irc_ir::{Math, Type};
use lower_support::{build_and_run, lowered, resolved};
use std::fmt::Write;

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const UPWARDS: [Math; 5] = [Math::Slt, Math::Sle, Math::Ult, Math::Ule, Math::Ne];
const DOWNWARDS: [Math; 5] = [Math::Sgt, Math::Sge, Math::Ugt, Math::Uge, Math::Ne];
const MOST_TRIPS: usize = 70;
const LOOPS: usize = 96;
const CALLS: usize = 60;

/// `@take` prints a digest of the memory, and fills it afresh.
const MEMORY: &str = "
export global @cells: [i64; 320]
fn @take() noinline {
entry:
  jump trip(0, 0)
trip(%i: i64, %digest: i64):
  %p: ptr = offset @cells, i64, %i
  %cell: i64 = load %p
  %scaled: i64 = mul %digest, 1000003
  %mixed: i64 = add %scaled, %cell
  %next: i64 = add %i, 1
  %fresh: i64 = mul %next, 6364136223846793005
  store %p, %fresh
  %more: bool = slt %next, 320
  br %more, trip(%next, %mixed), done
done:
  print %mixed
  ret
}
";

fn word(ty: Type) -> &'static str {
    ty.word().unwrap()
}

/// A loop that reads one array and writes another.
struct Walk {
    counter: Type,
    step: i64,
    goes_on: Math,
    /// The element and the step of each array.
    arrays: [(Type, i64); 2],
}

impl Walk {
    fn random(random: &mut Rng) -> Self {
        let [step, direction] = [(); 2].map(|()| if random.bool() { 1 } else { -1 });
        let [counter, read, other] = [(); 3].map(|()| random.choice(INTEGERS).unwrap());
        // Now and then the counter runs away from its bound, until it wraps.
        let comparisons = if (step == 1) == (random.u8(..8) > 0) { UPWARDS } else { DOWNWARDS };
        let goes_on = random.choice(comparisons).unwrap();
        let written =
            (if random.bool() { read } else { other }, if random.u8(..8) > 0 { direction } else { -direction });
        Self { counter, step, goes_on, arrays: [(read, direction), written] }
    }

    fn has_vector_form(&self) -> bool {
        self.arrays[0].1 == self.arrays[1].1 && if self.step == 1 { UPWARDS } else { DOWNWARDS }.contains(&self.goes_on)
    }

    fn function(&self, number: usize, random: &mut Rng) -> String {
        let Self { counter, step, goes_on, arrays: [(read, read_step), (written, written_step)] } = *self;
        let cast = match read.bits().cmp(&written.bits()) {
            std::cmp::Ordering::Less => "sext %x",
            std::cmp::Ordering::Equal => "xor %x, 5",
            std::cmp::Ordering::Greater => "trunc %x",
        };
        let [counter, read, written] = [counter, read, written].map(word);
        let addend = if random.u8(..4) == 0 { "load.unaligned %a" } else { "add 1, 2" };
        let first_store = if random.u8(..4) == 0 { format!("store.unaligned %q, 99{written}") } else { String::new() };
        let again = "trip(%next, %p.next, %q.next)";
        let exit = match random.u8(..3) {
            0 => format!("{goes_on} %i, %bound  br %test, {again}, done"),
            1 => format!("{} %bound, %i  br %test, {again}, done", goes_on.swapped().unwrap()),
            _ => format!("{} %i, %bound  br %test, done, {again}", goes_on.negated().unwrap()),
        };
        format!(
            "fn @walk{number}(%distance: i64, %start: {counter}, %bound: {counter}) noinline {{
entry:
  %a: ptr = offset @cells, i64, 160
  %b: ptr = offset %a, i8, %distance
  jump trip(%start, %a, %b)
trip(%i: {counter}, %p: ptr, %q: ptr):
  {first_store}
  %x: {read} = load.unaligned %p
  %cast: {written} = {cast}
  %addend: {written} = {addend}
  %y: {written} = add %cast, %addend
  store.unaligned %q, %y
  %p.next: ptr = offset %p, {read}, {read_step}
  %q.next: ptr = offset %q, {written}, {written_step}
  %next: {counter} = add %i, {step}
  %test: bool = {exit}
done:
  print %i
  call @take()
  ret
}}
"
        )
    }

    /// Arguments on which the loop ends soon, with a counter that may wrap and arrays that may just overlap.
    fn arguments(&self, random: &mut Rng) -> String {
        let ty = self.counter;
        loop {
            let start = random.choice([0, ty.sign_bit()]).unwrap().wrapping_add_signed(random.i64(-80..80));
            let after = |trips: i64| start.wrapping_add_signed(trips * self.step) & ty.mask();
            let bound = after(random.i64(-3..MOST_TRIPS as i64));
            let ends = |&trip: &i64| self.goes_on.apply(ty, Type::BOOL, [after(trip), bound, 0]) == Some(0);
            let Some(later) = (0..MOST_TRIPS as i64).find(ends) else { continue };
            let sizes = self.arrays.map(|(element, _)| i64::from(element.bits() / 8));
            let lanes = 32 / sizes[0].max(sizes[1]);
            let edge = random.choice([0, lanes, later / lanes * lanes]).unwrap() * random.choice(sizes).unwrap();
            let distance = edge * random.choice([1, -1]).unwrap() + random.i64(-8..=8);
            return format!("{distance}, {1}{0}, {2}{0}", word(ty), ty.signed(start), ty.signed(bound));
        }
    }
}

#[test]
fn vector_forms_agree_with_the_interpreter() {
    let random = &mut Rng::with_seed(1);
    let walks: Vec<_> = (0..LOOPS).map(|_| Walk::random(random)).collect();
    let (mut source, mut calls) = (MEMORY.to_string(), Vec::new());
    for (number, walk) in walks.iter().enumerate() {
        source += &walk.function(number, random);
        calls.extend((0..CALLS).map(|_| format!("call @walk{number}({})", walk.arguments(random))));
    }
    writeln!(source, "fn @main() {{ entry: call @take()\n{}\nret }}", calls.join("\n")).unwrap();

    let text = lowered(&source);
    let with_vectors = text.split("\ndefine ").filter(|function| function.contains(" = load <")).count();
    assert_eq!(with_vectors, walks.iter().filter(|walk| walk.has_vector_form()).count());

    let (module, mut expected) = (resolved(&source), Vec::new());
    let report = run(&module, module.main().unwrap(), Limits::RUN, &mut expected);
    assert!(matches!(report.ending, Ending::Returned(_)));
    let [expected, found] = [expected, build_and_run(&text).stdout].map(|bytes| String::from_utf8(bytes).unwrap());
    let [expected, found] = [&expected, &found].map(|output| output.lines().skip(1).collect::<Vec<_>>());
    assert_eq!(found.len(), 2 * calls.len());
    for ((call, expected), found) in calls.iter().zip(expected.chunks(2)).zip(found.chunks(2)) {
        assert_eq!(found, expected, "{call}");
    }
}
