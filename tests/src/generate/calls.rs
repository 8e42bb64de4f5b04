//! Calls of earlier functions, of the function itself, and of `@fail`.

use super::function::{Conduct, Signature, Ty, Writer};

/// The most instructions that one call may take, over all the iterations of the loops around it.
const BUDGET: u64 = 20_000;

impl Writer<'_> {
    /// Writes a call, and gives its result or nothing.
    pub fn named_if_any(&mut self, result: Option<Ty>, call: String) -> String {
        match result {
            Some(ty) => self.define(ty, call),
            None => {
                self.line(call);
                String::new()
            }
        }
    }

    pub fn call(&mut self) {
        let conduct = Conduct { throws: self.can_throw(), ..self.own.conduct };
        let is_allowed = |callee: &&Signature| conduct.allows(callee.conduct) && callee.cost * self.trips < BUDGET;
        let allowed: Vec<&Signature> = self.callees.iter().filter(is_allowed).collect();
        let Some(callee) = self.random.choice(allowed) else { return };
        let (argument, is_constant) = (self.int_type(), self.one_in(3));
        let instance = |ty: Ty| if ty == Ty::Generic { argument } else { ty };
        let mut args = Vec::new();
        for ty in callee.params.iter().map(|&ty| instance(ty)) {
            let is_scalar = matches!(ty, Ty::Scalar(_) | Ty::Generic);
            args.push(match self.random.u8(..8) {
                // Calls that share a constant share a specialised copy, and this one is known only in a later round.
                0 if ty == Ty::I64 && self.own.conduct.shares => self.temporary(ty, "load @never_written"),
                1 if ty == Ty::I64 => "1".into(),
                _ if is_scalar && is_constant => self.constant(ty),
                _ => self.any(ty),
            });
        }
        let mut call = format!("call @{}({})", callee.name, args.join(", "));
        if !callee.is_generic() && self.one_in(10) {
            let address = self.temporary("ptr", format!("const @{}", callee.name));
            call = format!("call_indirect {address}({})", args.join(", "));
        }
        // A call is sometimes repeated, which tempts the optimizer to reuse it.
        for repeat in 0..1 + usize::from(self.one_in(5)) {
            if repeat > 0 {
                self.memory_statement();
            }
            self.cost += callee.cost * self.trips;
            let result = self.named_if_any(callee.result.map(instance), call.clone());
            let variable = self.carried.iter().position(|entry| Some(entry.0) == callee.result.map(instance));
            if let Some(position) = variable.filter(|_| self.random.bool()) {
                self.carried[position].1 = result;
            }
        }
    }

    pub fn recurse(&mut self) {
        let depth = self.temporary("i64", "and %p0, 3");
        let goes_on = self.temporary("bool", format!("ne {depth}, 0"));
        self.when(&goes_on, |writer| {
            let mut args = vec![writer.temporary("i64", format!("sub {depth}, 1"))];
            for (position, &ty) in writer.own.params.iter().enumerate().skip(1) {
                // Parameters of one type change places.
                let alike =
                    (1..writer.own.params.len()).filter(|&other| writer.own.params[other] == ty).collect::<Vec<_>>();
                let other = writer.pick(&alike);
                args.push(if writer.random.bool() {
                    format!("%p{}", writer.pick(&[position, other]))
                } else {
                    writer.any(ty)
                });
            }
            let result =
                writer.named_if_any(writer.own.result, format!("call @{}({})", writer.own.name, args.join(", ")));
            if !result.is_empty() {
                writer.carried[0].1 = result;
            }
            writer.statements(2);
        });
    }

    pub fn fail_unless(&mut self, condition: &str, culprit: &str) {
        let (pass, fail) = (self.fresh("pass"), self.fresh("fail"));
        self.line(format!("br {condition}, {pass}, {fail}"));
        self.label(fail);
        self.line(format!("call @fail({culprit})"));
        self.line("unreachable");
        self.label(pass);
    }
}
