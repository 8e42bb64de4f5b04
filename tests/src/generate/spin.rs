//! Programs with one loop that may never end. It has so few states that a run which outlasts its fuel is endless.

use super::scalars::COMPARISONS;
use fastrand::Rng;

fn term(random: &mut Rng) -> String {
    match random.u8(..8) {
        0 => "%a".into(),
        1 => "%b".into(),
        2 => "%bounded".into(),
        3 => random.u8(125..131).to_string(),
        4 => "0".into(),
        _ => random.i8(-4..9).to_string(),
    }
}

fn step(random: &mut Rng, family: &[&str]) -> String {
    let amount =
        if random.u8(..4) == 0 { term(random) } else { [1, 1, 1, 2, 3, 4, -1, -2][random.usize(..8)].to_string() };
    format!("{} %i, {amount}", family[random.usize(..family.len())])
}

pub fn spinning_program(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let families: [&[&str]; 4] = [&["add"], &["add", "sub"], &["sub"], &["lshr", "shl", "ashr", "udiv", "sdiv"]];
    let family = families[random.usize(..4)];
    let (first_step, second_step, start) = (step(random, family), step(random, family), term(random));
    let bound = format!("{} %b, {}", ["and", "or", "lshr", "shl", "smax", "umin"][random.usize(..6)], random.i8(-2..8));
    let mut test = |subject: &str| match random.u8(..6) {
        0 => format!("ne {subject}, 0"),
        _ => format!("{} {subject}, {}", COMPARISONS[random.usize(1..COMPARISONS.len())], term(random)),
    };
    let (entry_test, head_test, latch_test, probe) = (test("%a"), test("%i"), test("%next"), test("%i"));
    let mut either = |a: &'static str, b: &'static str| if random.bool() { a } else { b };
    let entry = either("jump head(%start, false, 0)", "br %enters, head(%start, false, 0), done(0)");
    let head = either("br %goes_on, body, done(%count)", "jump body");
    let body = either("jump latch", "br %odd, other, latch");
    let latch =
        either("jump head(%next, %flipped, %counted)", "br %again, head(%next, %flipped, %counted), done(%counted)");
    let (result, attribute) = (either("0", "%result"), either("", "noinline"));
    super::preamble()
        + &format!(
            "fn @spin(%a: i8, %b: i8) -> i64 {attribute} {{
entry:
  %bounded: i8 = {bound}
  %start: i8 = const {start}
  %enters: bool = {entry_test}
  {entry}
head(%i: i8, %odd: bool, %count: i64):
  %goes_on: bool = {head_test}
  {head}
body:
  %flipped: bool = xor %odd, true
  %probe: bool = {probe}
  %seen: i64 = zext %probe
  %counted: i64 = add %count, %seen
  {body}
other:
  %other: i8 = {second_step}
  jump head(%other, %flipped, %counted)
latch:
  %next: i8 = {first_step}
  %again: bool = {latch_test}
  {latch}
done(%result: i64):
  ret {result}
}}

fn @main() {{
entry:
  %input: i64 = load @input
  %a: i8 = trunc %input
  %high: i64 = lshr %input, 8
  %b: i8 = trunc %high
  %result: i64 = call @spin(%a, %b)
  print %result
  ret
}}
"
        )
}
