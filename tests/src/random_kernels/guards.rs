//! Operations that would fault or throw in the threads that skip them.
//!
//! A bad address lies gigabytes from its buffer, since native code would not notice one that is merely past the end.

use super::builder::Generator;
use super::indices::Index;
use super::memory::Buffer;
use super::types::{I32, I64, Spread, Type, Value};

impl Generator {
    pub fn guarded(&mut self) {
        match self.rng.u32(..8) {
            0..3 => self.access_beside_wrap(),
            3 | 4 => self.load_at_wild_index(),
            5 => self.load_unless_null(),
            _ => self.divide_unless_zero(),
        }
    }

    /// An `i32` wraps around within a run of threads, and only those on one side of that point use it as an index.
    fn access_beside_wrap(&mut self) {
        let stores = self.chance(30);
        let index = if stores { self.global_index() } else { self.plain_index(Spread::Thread) };
        let (extension, least, end) = self.choose(&[("sext", -1 << 31, 1 << 31), ("zext", 0, 1i64 << 32)]);
        let before_wrap = self.rng.i64(1..=index.bound);
        let (narrow, start) = (self.convert(&index.value, I32), self.setting(I32, end - before_wrap));
        let wrapped = self.binary("add", &narrow, &start);
        let wide = self.apply(I64, extension, &[&wrapped]);
        // On either side, this gives the original index back.
        let origin = self.choose(&[end, least]) - before_wrap;
        let value = self.with_literal("sub", &wide, origin);
        let is_inside = self.compare_with("ult", &value, index.bound);
        let index = Index { value, ..index };
        self.only_if(&is_inside, |this| {
            if stores {
                let (address, value) = (this.element_of(Buffer::Sums, &index), this.value(I32, Spread::Thread));
                this.add_in_place(&address, &value);
            } else {
                let value = this.load_input_at(&index);
                this.offer(value);
            }
        });
    }

    /// With a uniform index, the load must not run when no lane is active.
    fn load_at_wild_index(&mut self) {
        let spread = self.any_spread();
        let (small, wildness) = (self.masked(spread, 32), self.rng.i64(1..4));
        let (wide, shift) = (self.convert(&small.value, I64), self.rng.i64(34..44));
        let low = self.with_literal("and", &wide, wildness);
        let high = self.with_literal("shl", &low, shift);
        let value = self.binary("or", &wide, &high);
        let mut is_inside = self.compare_with("ult", &value, small.bound);
        if spread != Spread::Thread {
            let also = self.condition(Spread::Thread);
            is_inside = self.binary("and", &is_inside, &also);
        }
        self.only_if(&is_inside, |this| {
            let value = this.load_input_at(&Index { value, ..small });
            this.offer(value);
        });
    }

    fn load_unless_null(&mut self) {
        let (address, is_valid) = (self.value(Type::Readable, Spread::Thread), self.condition(Spread::Thread));
        let address = self.define(Type::Readable, Spread::Thread, format!("select {is_valid}, {address}, null"));
        let is_valid = self.define(Type::Bool, Spread::Thread, format!("ne {address}, null"));
        self.only_if(&is_valid, |this| {
            let value = this.load(this.plan.element, &address);
            this.offer(value);
        });
    }

    fn divide_unless_zero(&mut self) {
        let (ty, spread) = (Some(self.any_scalar()).filter(|ty| ty.is_int()).unwrap_or(I32), self.any_spread());
        let divisor = self.value(ty, spread);
        let divisor = self.with_literal("and", &divisor, 3);
        let mut is_safe = self.compare("ne", &divisor, &Value::literal(ty, 0));
        if spread != Spread::Thread {
            let also = self.condition(Spread::Thread);
            is_safe = self.binary("and", &is_safe, &also);
        }
        self.only_if(&is_safe, |this| {
            let (operation, modifier) =
                (this.choose(&["sdiv", "udiv", "srem", "urem"]), this.choose(&["", ".unchecked"]));
            let dividend = this.value(ty, spread);
            let quotient = this.binary(&format!("{operation}{modifier}"), &dividend, &divisor);
            this.offer(quotient);
        });
    }
}
