//! Programs that do little but compare a few bytes, under branches and in loops, for very many arguments.

use super::scalars::COMPARISONS;
use fastrand::Rng;
use std::fmt::Write;

/// `@note` makes a hash of each comparison, and `@may_go_on` ends loops in a way that the optimizer cannot follow.
const DRIVER: &str = "
export global @hash: i64
export global @trips: i64
const @edges: [i8; 16] = [0, 1, 2, 3, 5, 8, 64, 125, 126, 127, -128, -127, -126, -3, -2, -1]

fn @note(%holds: bool) noinline {
entry:
  %old: i64 = load @hash
  %scaled: i64 = mul %old, 6364136223846793005
  %step: i64 = select %holds, 1, 2
  %new: i64 = add %scaled, %step
  store @hash, %new
  ret
}

fn @may_go_on() -> bool noinline {
entry:
  %old: i64 = load @trips
  %new: i64 = add %old, 1
  store @trips, %new
  %may: bool = ult %old, 10
  ret %may
}

fn @edge(%bits: i64, %from: i64) -> i8 noinline {
entry:
  %high: i64 = lshr %bits, %from
  %index: i64 = and %high, 15
  %p: ptr = offset @edges, i8, %index
  %edge: i8 = load %p
  ret %edge
}

fn @main() {
entry:
  %input: i64 = load @input
  jump loop(0, %input)
loop(%i: i64, %state: i64):
  %scaled: i64 = mul %state, 6364136223846793005
  %bits: i64 = add %scaled, 1442695040888963407
  %a: i8 = call @edge(%bits, 60)
  %b: i8 = call @edge(%bits, 56)
  %c: i8 = call @edge(%bits, 52)
  store @trips, 0
  call @compare(%a, %b, %c)
  %next: i64 = add %i, 1
  %more: bool = ult %next, 50
  br %more, loop(%next, %bits), done
done:
  %hash: i64 = load @hash
  print %hash
  ret
}
";

struct Writer {
    random: Rng,
    scope: Vec<String>,
    text: String,
    names: usize,
}

impl Writer {
    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn define(&mut self, ty: &str, instruction: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("  {name}: {ty} = {instruction}"));
        name
    }

    fn value(&mut self) -> String {
        let skipped = if self.random.bool() { self.scope.len() - 2 } else { 0 };
        self.random.choice(&self.scope[skipped..]).unwrap().clone()
    }

    fn term(&mut self) -> String {
        let constant = self.random.choice([0, 0, 1, 2, 3, 8, 126, 127, -128, -2, -1]).unwrap();
        if self.random.u8(..4) == 0 { format!("{constant}i8") } else { self.value() }
    }

    fn stepped(&mut self, value: &str) -> String {
        let amount = self.random.choice([1, 1, 1, -1, -1, 2, -2, 4, -128]).unwrap().to_string();
        let amount = if self.random.u8(..8) == 0 { self.value() } else { amount };
        let math = self.random.choice(["add", "add", "sub"]).unwrap();
        self.define("i8", format!("{math} {value}, {amount}"))
    }

    fn comparison(&mut self, subject: String) -> String {
        let (mut a, mut b, math) = (subject, self.term(), self.random.choice(COMPARISONS).unwrap());
        if let Some(cast) = ["sext", "zext"].get(self.random.usize(..12)) {
            [a, b] = [a, b].map(|narrow| self.define("i64", format!("{cast} {narrow}")));
        }
        self.define("bool", format!("{math} {a}, {b}"))
    }

    fn condition(&mut self) -> String {
        let subject = self.value();
        let first = self.comparison(subject);
        let Some(math) = ["and", "or"].get(self.random.usize(..8)) else { return first };
        let second = self.condition();
        self.define("bool", format!("{math} {first}, {second}"))
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..self.random.usize(2..6) {
            let value = self.value();
            let new = match self.random.u8(..if depth < 4 { 12 } else { 8 }) {
                0 | 1 => Some(self.stepped(&value)),
                2 => {
                    let maths = ["and", "or", "umin", "umax", "smin", "smax", "lshr", "ashr", "sub", "urem", "udiv"];
                    let (math, mut other) = (self.random.choice(maths).unwrap(), self.term());
                    if ["urem", "udiv"].contains(&math) {
                        other = self.define("i8", format!("umax {other}, 1"));
                    }
                    Some(self.define("i8", format!("{math} {value}, {other}")))
                }
                3..8 => {
                    let holds = self.condition();
                    self.line(format!("  call @note({holds})"));
                    None
                }
                8 | 9 => Some(self.branch(depth)),
                _ => Some(self.cycle(depth)),
            };
            self.scope.extend(new);
        }
    }

    /// Gives the parameter of the join.
    fn branch(&mut self, depth: u32) -> String {
        let (holds, [then, join, result]) = (self.condition(), ["then", "join", "%v"].map(|stem| self.fresh(stem)));
        let mut targets = [then.clone(), format!("{join}({})", self.term())];
        self.random.shuffle(&mut targets);
        self.line(format!("  br {holds}, {}\n{then}:", targets.join(", ")));
        let outer = self.scope.len();
        self.region(depth + 1);
        let exit = if self.random.u8(..4) == 0 { "ret".into() } else { format!("jump {join}({})", self.term()) };
        self.scope.truncate(outer);
        self.line(format!("  {exit}\n{join}({result}: i8):"));
        result
    }

    /// Gives the counter as the loop leaves it.
    fn cycle(&mut self, depth: u32) -> String {
        let [head, done, counter, last] = ["head", "done", "%i", "%v"].map(|stem| self.fresh(stem));
        let (start, outer) = (self.term(), self.scope.len());
        self.line(format!("  jump {head}({start})\n{head}({counter}: i8):"));
        self.scope.push(counter.clone());
        let leave_unless = |writer: &mut Self, holds: String, value: &str| {
            let stay = writer.fresh("stay");
            writer.line(format!("  br {holds}, {stay}, {done}({value})\n{stay}:"));
        };
        let may_go_on = self.define("bool", "call @may_go_on()".into());
        leave_unless(self, may_go_on, &counter);
        if self.random.bool() {
            let holds = self.comparison(counter.clone());
            leave_unless(self, holds, &counter);
        }
        self.region(depth + 2);
        if self.random.u8(..4) == 0 {
            let (holds, other, stay) = (self.condition(), self.stepped(&counter), self.fresh("stay"));
            self.line(format!("  br {holds}, {head}({other}), {stay}\n{stay}:"));
        }
        let next = if self.random.u8(..5) == 0 { self.value() } else { self.stepped(&counter) };
        let holds = if self.random.bool() { self.comparison(next.clone()) } else { "true".into() };
        self.scope.truncate(outer);
        self.line(format!("  br {holds}, {head}({next}), {done}({next})\n{done}({last}: i8):"));
        last
    }
}

pub fn comparing_program(seed: u64) -> String {
    let scope = ["%a", "%b", "%c"].map(String::from).to_vec();
    let mut writer = Writer { random: Rng::with_seed(seed), scope, text: String::new(), names: 0 };
    writer.region(0);
    writer.region(0);
    format!(
        "{}{DRIVER}\nfn @compare(%a: i8, %b: i8, %c: i8) noinline {{\nentry:\n{}  ret\n}}\n",
        super::preamble(),
        writer.text
    )
}
