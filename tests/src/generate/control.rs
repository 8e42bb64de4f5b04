//! Branches, switches and loops. Every loop ends within a few iterations.

use super::function::{Ty, Writer};
use super::scalars::{COMPARISONS, suffixed};
use irc_ir::{Flags, Math, Type};

const MOST_TRIPS: u64 = 8;

/// A loop goes on while `counter comparison bound`, and steps by `instruction counter, step`.
struct Counter {
    ty: Type,
    start: String,
    instruction: String,
    step: String,
    comparison: Math,
    bound: String,
}

impl Writer<'_> {
    /// An edge that passes the variables on, after `first` if that is not empty.
    pub fn edge(&self, block: &str, first: &str) -> String {
        let args = [first].into_iter().filter(|first| !first.is_empty()).chain(self.carried.iter().map(|e| &*e.1));
        format!("{block}({})", args.collect::<Vec<_>>().join(", "))
    }

    pub fn jump(&mut self, block: &str, first: &str) {
        self.line(format!("jump {}", self.edge(block, first)));
    }

    /// Starts a block that takes the variables, after a counter if it has one. Gives the counter.
    pub fn join(&mut self, block: &str, counter: Option<Ty>) -> String {
        let name = self.fresh("%i");
        for position in 0..self.carried.len() {
            self.carried[position].1 = self.fresh("%c");
        }
        let counter = counter.map(|ty| (ty, name.clone()));
        let params: Vec<_> = counter.iter().chain(&self.carried).map(|(ty, name)| format!("{name}: {ty}")).collect();
        self.label(format!("{block}({})", params.join(", ")));
        self.scope.extend(counter.into_iter().chain(self.carried.clone()));
        name
    }

    /// Writes code whose values later code cannot use.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) {
        let (scope, slots, carried) = (self.scope.len(), self.slots.len(), self.carried.clone());
        self.depth += 1;
        write(self);
        self.depth -= 1;
        self.scope.truncate(scope);
        self.slots.truncate(slots);
        self.carried = carried;
    }

    pub fn when(&mut self, condition: &str, write: impl FnOnce(&mut Self)) {
        let (then, join) = (self.fresh("then"), self.fresh("join"));
        self.line(format!("br {condition}, {then}, {}", self.edge(&join, "")));
        self.nested(|writer| {
            writer.label(then);
            write(writer);
            writer.jump(&join, "");
        });
        self.join(&join, None);
    }

    fn test(&mut self) -> String {
        self.existing(Ty::BOOL).filter(|_| self.one_in(3)).unwrap_or_else(|| self.condition())
    }

    pub fn control_statement(&mut self) {
        match self.random.u8(..17) {
            0 | 1 => {
                let condition = self.test();
                self.when(&condition, |writer| writer.statements(3));
            }
            2 | 3 => {
                let (condition, arms) = (self.test(), [self.fresh("then"), self.fresh("else")]);
                self.line(format!("br {condition}, {}", arms.join(", ")));
                self.arms(&arms);
            }
            4 => self.switch(),
            5 | 6 => self.early_exit(),
            14 | 15 => self.try_statement(),
            16 if self.can_throw() => self.throw_statement(),
            7 if self.can_throw() => {
                let (ty, comparison) = (self.int_type(), self.pick(&["ne", "ne", "ne", "ule", "sle"]));
                let (value, limit) = (self.any(ty), self.any(ty));
                let holds = self.define(Ty::BOOL, format!("{comparison} {value}, {limit}"));
                self.fail_unless(&holds, &value);
            }
            _ if self.trips > MOST_TRIPS * MOST_TRIPS => self.assign(),
            9 | 10 if self.own.conduct.shares && self.trips <= MOST_TRIPS => self.array_loop(),
            8 => self.irreducible_loop(),
            _ => self.counted_loop(),
        }
    }

    fn arms(&mut self, arms: &[String]) {
        let join = self.fresh("join");
        for arm in arms {
            self.nested(|writer| {
                writer.label(arm);
                writer.statements(2);
                writer.assign();
                writer.jump(&join, "");
            });
        }
        self.join(&join, None);
    }

    fn switch(&mut self) {
        let (ty, arms) = (self.pick(&Type::INTS), [(); 3].map(|()| self.fresh("case")));
        let (value, mask) = (self.any(Ty::Scalar(ty)), self.pick(&[1, 3, 7, -1]));
        let value = self.define(Ty::Scalar(ty), format!("and {value}, {mask}"));
        let mut cases = vec![format!("0: {}", arms[1]), format!("1: {}", arms[2])];
        for case in [2, 3, -1, -128] {
            cases.extend(self.random.bool().then(|| format!("{case}: {}", self.pick(&arms))));
        }
        self.line(format!("switch {value}, {}, [{}]", arms[0], cases.join(", ")));
        self.arms(&arms);
    }

    /// A `return`, `break` or `continue` under a condition.
    fn early_exit(&mut self) {
        let (condition, leave, stay) = (self.test(), self.fresh("leave"), self.fresh("stay"));
        self.line(format!("br {condition}, {leave}, {stay}"));
        self.nested(|writer| {
            writer.label(leave);
            writer.statements(1);
            match writer.loop_targets.clone().filter(|_| !writer.one_in(4)) {
                Some(targets) => {
                    let target = writer.pick(&targets);
                    writer.jump(&target, "");
                }
                None => writer.leave(),
            }
        });
        self.label(stay);
    }

    /// Tries constants, many of them near wrap-around, until the loop ends soon. Any flag that it keeps may be set.
    fn constant_counter(&mut self, ty: Type, is_tested_last: bool) -> Counter {
        loop {
            let (math, comparison) = (
                self.pick(&[Math::Add, Math::Add, Math::Add, Math::Sub, Math::Lshr, Math::Shl]),
                self.pick(&COMPARISONS),
            );
            let (start, step) = (self.bits(ty), self.pick(&[1, 1, 1, 2, 3, 4, !0, !1, ty.sign_bit() / 2]) & ty.mask());
            let near = start.wrapping_add_signed(self.random.i64(-8..=8)) & ty.mask();
            let bound = if self.one_in(4) { self.bits(ty) } else { near };
            let (mut counter, mut trips, mut broken) = (start, 0, Flags::empty());
            let goes_on = |counter| comparison.apply(ty, Type::BOOL, [counter, bound, 0]) == Some(1);
            while trips <= MOST_TRIPS && ((is_tested_last && trips == 0) || goes_on(counter)) {
                broken |= math.broken_flags(Flags::NSW | Flags::NUW, ty, ty, [counter, step, 0]);
                (counter, trips) = (math.apply(ty, ty, [counter, step, 0]).unwrap(), trips + 1);
            }
            if (2..=MOST_TRIPS).contains(&trips) {
                let (flag, word) = self.pick(&[(Flags::NSW, ".nsw"), (Flags::NUW, ".nuw")]);
                let is_flagged = (math.allowed_flags() - broken).contains(flag) && self.one_in(3);
                let [start, step, bound] = [start, step, bound].map(|bits| suffixed(ty, bits));
                let instruction = format!("{math}{}", if is_flagged { word } else { "" });
                return Counter { ty, start, instruction, step, comparison, bound };
            }
        }
    }

    /// Its bound is one to eight steps from its start, which may be anywhere.
    fn variable_counter(&mut self, ty: Type) -> Counter {
        let scalar = Ty::Scalar(ty);
        let (instruction, comparison) = self.pick(&[
            ("add", Math::Ne),
            ("add", Math::Slt),
            ("add", Math::Ult),
            ("sub", Math::Ne),
            ("sub", Math::Sgt),
            ("sub", Math::Ugt),
        ]);
        let (start, value) = (if self.random.bool() { suffixed(ty, 0) } else { self.any(scalar) }, self.any(scalar));
        let fewer = self.define(scalar, format!("and {value}, {}", MOST_TRIPS - 1));
        let trips = self.define(scalar, format!("add {fewer}, 1"));
        let bound = self.define(scalar, format!("{instruction} {start}, {trips}"));
        Counter { ty, start, instruction: instruction.into(), step: "1".into(), comparison, bound }
    }

    fn loop_body(&mut self, targets: Option<[String; 2]>, most: usize) {
        let outer = std::mem::replace(&mut self.loop_targets, targets);
        self.trips *= MOST_TRIPS;
        self.statements(most);
        self.assign();
        self.trips /= MOST_TRIPS;
        self.loop_targets = outer;
    }

    fn counted_loop(&mut self) {
        let (ty, is_tested_last) = (self.pick(&[Type::I8, Type::I32, Type::I64, Type::I64]), self.one_in(3));
        let Counter { ty, start, instruction, step, comparison, bound } =
            if self.random.bool() { self.constant_counter(ty, is_tested_last) } else { self.variable_counter(ty) };
        let [head, body, latch, done] = ["head", "body", "latch", "done"].map(|stem| self.fresh(stem));
        self.jump(&head, &start);
        let counter = self.join(&head, Some(Ty::Scalar(ty)));
        self.nested(|writer| {
            if !is_tested_last {
                let goes_on = writer.temporary("bool", format!("{comparison} {counter}, {bound}"));
                writer.line(format!("br {goes_on}, {body}, {}", writer.edge(&done, "")));
                writer.label(body);
            }
            writer.loop_body(Some([done.clone(), latch.clone()]), 4);
            writer.jump(&latch, "");
            writer.join(&latch, None);
            let next = writer.temporary(Ty::Scalar(ty), format!("{instruction} {counter}, {step}"));
            if is_tested_last {
                let goes_on = writer.temporary("bool", format!("{comparison} {next}, {bound}"));
                writer.line(format!("br {goes_on}, {}, {}", writer.edge(&head, &next), writer.edge(&done, "")));
            } else {
                writer.jump(&head, &next);
            }
        });
        self.join(&done, None);
    }

    /// Two blocks that lead to each other, either of which may be entered first.
    fn irreducible_loop(&mut self) {
        let (condition, [first, second, done]) =
            (self.test(), ["first", "second", "done"].map(|stem| self.fresh(stem)));
        self.line(format!("br {condition}, {}, {}", self.edge(&first, "0"), self.edge(&second, "2")));
        for (block, other) in [(&first, &second), (&second, &first)] {
            self.nested(|writer| {
                let counter = writer.join(block, Some(Ty::I64));
                writer.loop_body(None, 2);
                let next = writer.temporary("i64", format!("add {counter}, 1"));
                let goes_on = writer.temporary("bool", format!("slt {next}, 5"));
                writer.line(format!("br {goes_on}, {}, {}", writer.edge(other, &next), writer.edge(&done, "")));
            });
        }
        self.join(&done, None);
    }
}
