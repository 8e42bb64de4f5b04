//! Handlers, payloads and clean-up.

use super::function::{Ty, Writer};
use irc_ir::Type;

const NAMES: [&str; 6] = ["Failure", "inner", "DivideError", "BoundsError", "Own", "KernelException"];
const PAYLOADS: [Ty; 7] = [Ty::I64, Ty::I8, Ty::Scalar(Type::F64), Ty::Mixed, Ty::Padded, Ty::Quad, Ty::Words];

/// Whether a `catch` must follow the instruction, if it is under a handler.
pub fn may_throw(instruction: &str) -> bool {
    let mut words = instruction.split_once(" = ").map_or(instruction, |(_, rest)| rest).split(' ');
    match words.next().unwrap_or_default() {
        "call" | "call_indirect" | "launch" | "sdiv" | "udiv" | "srem" | "urem" => true,
        "get" | "with" => words.nth(1).is_some_and(|index| !index.starts_with(char::is_alphabetic)),
        _ => false,
    }
}

impl Writer<'_> {
    pub fn can_throw(&self) -> bool {
        self.own.conduct.throws || self.handler.is_some()
    }

    /// A kernel cannot throw a reference, and only functions that share memory stay out of kernels.
    fn payload_type(&mut self) -> Ty {
        if self.own.conduct.shares && self.one_in(6) { Ty::Node } else { self.pick(&PAYLOADS) }
    }

    /// Ends the block with a `throw` or a `rethrow`.
    fn throw(&mut self, exit: String) {
        let to = self.handler.as_ref().map_or(String::new(), |handler| format!(" to {}", self.edge(handler, "")));
        self.line(exit + &to);
    }

    fn throw_if(&mut self, condition: &str, write: impl FnOnce(&mut Self)) {
        let (fail, pass) = (self.fresh("fail"), self.fresh("pass"));
        self.line(format!("br {condition}, {fail}, {pass}"));
        self.nested(|writer| {
            writer.label(fail);
            write(writer);
        });
        self.label(pass);
    }

    pub fn throw_statement(&mut self) {
        let (value, mask) = (self.any(Ty::I64), self.pick(&[1, 3, 7]));
        let bits = self.temporary("i64", format!("and {value}, {mask}"));
        let condition = self.temporary("bool", format!("eq {bits}, 1"));
        self.throw_if(&condition, |writer| {
            let (name, ty) = (writer.pick(&NAMES[..5]), writer.payload_type());
            let payload = writer.any(ty);
            writer.throw(format!("throw \"{name}\", {payload}"));
        });
    }

    pub fn try_statement(&mut self) {
        let (handler, join) = (self.fresh("handler"), self.fresh("join"));
        self.nested(|writer| {
            let outer = writer.handler.replace(handler.clone());
            // This makes sure that something leads to the handler.
            writer.throw_statement();
            writer.call();
            writer.statements(3);
            writer.handler = outer;
            writer.jump(&join, "");
        });
        self.nested(|writer| {
            writer.join(&handler, None);
            writer.handle();
            writer.jump(&join, "");
        });
        self.join(&join, None);
    }

    fn handle(&mut self) {
        let (caught, name) = (self.temporary("ptr", "caught"), self.pick(&NAMES));
        let is_named = self.define(Ty::BOOL, format!("matches {caught}, \"{name}\""));
        self.observe();
        if self.own.conduct.shares && self.random.bool() {
            self.line(format!("print {caught}"));
        }
        for _ in 0..self.random.usize(..3) {
            let ty = self.payload_type();
            let has_it = self.temporary("bool", format!("has_payload {caught}, {ty}"));
            self.when(&has_it, |writer| {
                writer.define(ty, format!("payload {caught}"));
                writer.observe();
                writer.aggregate_statement();
                writer.observe();
            });
        }
        self.statements(2);
        if self.can_throw() && self.random.bool() {
            let is_other = self.temporary("bool", format!("xor {is_named}, true"));
            let condition = self.pick(&[&*is_other, &is_other, &is_named, "true"]);
            self.throw_if(condition, |writer| writer.throw(format!("rethrow {caught}")));
        }
    }
}
