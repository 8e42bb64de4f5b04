//! Throws, and the instructions of handlers.

use super::Compiler;
use crate::code::{FIRST_PARAM, Instr, Operation, Reg, ThrowOp};
use crate::machine::Mode;
use irc_ir::{Exit, ExitKind, Inst, Op, Symbol, Type};

impl Compiler<'_> {
    pub(super) fn throw(&mut self, exit: &Exit) {
        let operand = exit.operand.map(|value| (self.body.ty(value), self.operand(value, 0)));
        self.operation(match (&exit.kind, operand) {
            (&ExitKind::Throw(name), payload) => Operation::Throw(ThrowOp::Throw { name, payload }),
            (_, Some((_, caught))) => Operation::Throw(ThrowOp::Rethrow(caught)),
            _ => Operation::Unsupported("rethrow"),
        });
    }

    pub(super) fn handler_inst(&mut self, inst: &Inst, to: Reg) {
        // A record does not say where the throw was, so evaluation could not repeat it.
        if self.mode == Mode::Evaluate && matches!(inst.op, Op::TryCall | Op::ThrowSaved) {
            return self.operation(Operation::Unsupported(inst.op.word()));
        }
        if inst.op == Op::TryCall {
            return self.try_call(inst, to);
        }
        let [first, ..] = self.operands(inst);
        let operation = match (inst.op, inst.args.get(1).and_then(|&name| self.body.as_symbol(name))) {
            (Op::Matches, Some(Symbol::Str(name))) => ThrowOp::Matches { to, caught: first, name },
            (Op::HasPayload(ty), _) => ThrowOp::HasPayload { to, caught: first, ty },
            (Op::Payload, _) => ThrowOp::Payload { to, caught: first, ty: inst.ty },
            (Op::ThrowSaved, _) => ThrowOp::ThrowSaved { record: first, scratch: to },
            _ => ThrowOp::Caught(to),
        };
        self.operation(Operation::Throw(operation));
    }

    /// Compiles a call with a handler of its own. `scratch` has the registers of a `caught`.
    fn try_call(&mut self, inst: &Inst, scratch: Reg) {
        let save = |compiler: &mut Self, caught| {
            let record = compiler.operand(inst.args[2], 0);
            compiler.operation(Operation::Throw(ThrowOp::Save { record, caught }));
        };
        self.place(self.frame + FIRST_PARAM, inst.args[1]);
        let (pointer, start, params) = (self.operand(inst.args[0], 0), self.here(), [Type::PTR].into());
        self.operation(Operation::CallIndirect { pointer, frame: self.frame, to: scratch, params, result: Type::VOID });
        let call = start..self.here();
        save(self, None);
        let skip = self.code.instrs.len();
        self.emit(Instr::Jump { target: 0, cost: 0 });
        self.code.handlers.push((call, self.here()));
        self.operation(Operation::Throw(ThrowOp::Caught(scratch)));
        save(self, Some(scratch));
        self.aim(skip, self.here());
    }
}
