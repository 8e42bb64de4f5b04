//! Calls of the math library.
//!
//! Such a call becomes one instruction. Where a function is needed instead, resolution makes one around that instruction: for a
//! call that must be evaluated, for the method that an overlay shadows, and for an overlay of `@math.fast`, which weakens its
//! callers' promises as any overlay does.

use super::{InstanceKey, Resolver};
use irc_ir::library::FAST_TABLE;
use irc_ir::{
    Body, Code, Diagnostic, EntityRef, Exit, Flags, FuncId, Function, Inlining, Inst, Instance, Loc, Math, Name, Op,
    Side, Signature, Type, Value,
};

fn instruction(math: Math, operand: Type) -> (Op, Type) {
    let result = operand.with_lane(math.result_type(operand.lane()).unwrap_or(operand.lane()));
    (if operand.is_vector() { Op::Lanes(math) } else { Op::Math(math) }, result)
}

impl Resolver<'_> {
    /// Resolves a call whose look-up has found `math` for the type of its operands.
    pub(super) fn call_library(
        &mut self,
        inst: &Inst,
        operand: Type,
        math: Math,
        side: Side,
    ) -> Result<(Op, Type), Diagnostic> {
        let (op, result) = instruction(math, operand);
        if ![result, Type::UNKNOWN].contains(&inst.ty) {
            let (method, [result, written]) =
                (math.method().unwrap_or_default(), [result, inst.ty].map(|ty| self.module.type_text(ty)));
            let message = format!("@math.{method} returns {result}, but {written} is expected here");
            return Err(self.module.error(Code::ResultType, inst.loc, message));
        }
        let needs_function = math.is_approximate() || inst.flags.contains(Flags::MUST_FOLD);
        Ok((if needs_function { Op::Call(self.library_instance(math, operand, side)) } else { op }, result))
    }

    /// A function that applies `math` to its arguments.
    pub(super) fn library_instance(&mut self, math: Math, operand: Type, side: Side) -> FuncId {
        // The source has no such method, so the key has a number beyond its methods. Nothing looks that number up.
        let method = FuncId::new(self.source.functions.len() + math as usize);
        let (index, is_new) = self.instances.insert_full(InstanceKey { method, type_args: vec![operand], side });
        if is_new {
            let ((op, result), mut body) = (instruction(math, operand), Body::default());
            let entry = body.add_block(Name::NONE);
            let args: Vec<Value> = (0..math.arity()).map(|_| body.add_param(entry, operand, Name::NONE)).collect();
            let value = body.append(entry, Inst::new(op, result, &args, Loc::NONE));
            body[entry].exit = Exit::ret(Some(value), Loc::NONE);

            let name = self.module.names.intern(&format!("math.{}", math.method().unwrap_or_default()));
            let table =
                self.source.tables.keys().find(|&id| &self.source.names[self.source.tables[id].name] == FAST_TABLE);
            let table = table.filter(|_| math.is_approximate());
            let instance = Instance {
                method: name,
                side,
                overlay: table.map(|table| self.source.tables[table].name),
                table_depth: self.methods.sets.ancestry(self.source).depth(table),
                ..Instance::default()
            };
            let mut function =
                Function { body, instance, ..Function::new(name, Signature::new(vec![operand; args.len()], result)) };
            function.attributes.inlining = Some(Inlining::Always);
            self.module.functions.push(function);
            self.requests.push(None);
        }
        FuncId::new(index)
    }
}
