//! Loops over `@long` of the kind that numeric code has, whose accesses may overlap from one iteration to the next.

use super::function::{Ty, Writer};
use irc_ir::Type;

/// A loop reaches element `start + counter + 2` at most, and `@long` has 64 of the widest type.
const MOST_START: u64 = 15;
const MOST_TRIPS: u64 = 31;

impl Writer<'_> {
    fn at_most(&mut self, ty: Ty, mask: u64) -> String {
        let value = self.any(ty);
        self.temporary(ty, format!("and {value}, {mask}"))
    }

    pub fn array_loop(&mut self) {
        let element = Ty::Scalar(self.pick(&[Type::I8, Type::I32, Type::I64, Type::I64]));
        let (index, flag) = (self.pick(&[Ty::I32, Ty::I64]), self.pick(&["", ".nsw", ".nsw"]));
        let start = self.at_most(Ty::I64, MOST_START);
        let bases = ["@long".into(), self.temporary("ptr", format!("offset @long, {element}, {start}"))];
        let bases = if self.random.bool() { &bases[..] } else { &bases[1..] };
        let (trips, mut values) = (self.at_most(index, MOST_TRIPS), vec![self.any(element)]);
        let [head, body, done, counter] = ["head", "body", "done", "%i"].map(|stem| self.fresh(stem));
        self.line(format!("jump {head}(0)"));
        self.label(format!("{head}({counter}: {index})"));
        self.trips *= MOST_TRIPS;
        let comparison = self.pick(&["slt", "slt", "ne", "ult", "sle"]);
        let goes_on = self.temporary("bool", format!("{comparison} {counter}, {trips}"));
        self.line(format!("br {goes_on}, {body}, {done}"));
        self.label(body);
        for _ in 0..self.random.usize(2..6) {
            let (base, ahead) = (self.pick(bases), self.pick(&[0, 0, 1, 1, 2]));
            let mut position = self.temporary(index, format!("add{flag} {counter}, {ahead}"));
            if index != Ty::I64 {
                position = self.temporary("i64", format!("sext {position}"));
            }
            let (ty, other) = (if self.one_in(12) { Ty::I8 } else { element }, self.pick(&values));
            let address = self.temporary("ptr", format!("offset {base}, {element}, {position}"));
            if ty != element {
                self.line(format!("store {address}, 9i8"));
            } else if self.random.bool() {
                self.line(format!("store {address}, {}", values[values.len() - 1]));
            } else {
                let (loaded, math) =
                    (self.temporary(ty, format!("load {address}")), self.pick(&["add", "mul", "smax", "sub"]));
                values.push(self.temporary(ty, format!("{math} {loaded}, {other}")));
            }
        }
        let step = self.pick(&[1, 1, 1, if comparison == "ne" { 1 } else { 2 }]);
        let next = self.temporary(index, format!("add{flag} {counter}, {step}"));
        self.line(format!("jump {head}({next})"));
        self.trips /= MOST_TRIPS;
        self.label(done);
        let address = self.temporary("ptr", format!("offset @long, {element}, {start}"));
        self.define(element, format!("load {address}"));
    }
}
