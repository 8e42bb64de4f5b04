//! The calls by which clang's halves of a CUDA program launch kernels and print.
//!
//! For `k<<<grid, block>>>(x)`, the host pushes the configuration, evaluates `x`, and calls a stub. That pops the configuration, and
//! calls `cudaLaunchKernel`. Here a push fills a stack slot, and each call of a stub hands the latest slot over in a global. Once
//! the stub is inlined, the optimizer forwards both.

use super::Translator;
use crate::refusal::{Imported, unsupported};
use irc_ir::{FuncId, Op, Side, Symbol, Type, Value};

const MEMCPY_DEFAULT: u64 = 4;

impl Translator<'_, '_> {
    fn function_at(&self, address: Value) -> Option<FuncId> {
        if let Symbol::Function(id) = self.body.as_symbol(address)? { Some(id) } else { None }
    }

    /// Gives the call's result if this has translated it.
    pub(super) fn cuda_call(&mut self, callee: Value, args: &[Value]) -> Imported<Option<Value>> {
        if !self.reader.needs.has_device {
            return Ok(None);
        }
        let id = self.function_at(callee);
        // A call through an address may be that of a stub too.
        if id.is_none_or(|id| self.reader.stubs.contains_key(&id)) {
            let pushed = if id.is_some() { self.configurations.pop() } else { self.configurations.last().copied() };
            pushed.map(|slot| self.call_library("cuda.configure", &[slot])).transpose()?;
            return Ok(None);
        }
        let module = &self.reader.module;
        let name =
            id.filter(|&id| module.functions[id].is_extern()).map_or("", |id| &module.names[module.functions[id].name]);
        Ok(Some(match (name, args) {
            ("__cudaPushCallConfiguration", _) => {
                let words = self.reader.module.types.array(Type::I64, 5);
                _ = self.reader.module.types.complete(words);
                let slot = self.entry_slot(words);
                self.configurations.push(slot);
                self.call_library("cuda.push", &[&[slot], args].concat())?
            }
            ("cudaLaunchKernel", [stub, rest @ ..])
                if let Some(&kernel) = self.function_at(*stub).and_then(|stub| self.reader.stubs.get(&stub)) =>
            {
                let launcher = self.reader.launcher(kernel);
                self.call_by_name(launcher, rest)
            }
            ("cudaMemcpy" | "cudaMemcpyAsync", &[_, _, _, kind, ..])
                if self.body.as_bits(kind) == Some(MEMCPY_DEFAULT) =>
            {
                return unsupported(self.at, "a copy with `cudaMemcpyDefault`: name its direction");
            }
            ("vprintf", &[_, values]) if self.reader.file.side == Side::Device => {
                let buffer = match self.body[values].op {
                    Op::Alloca(ty, _) => Some(ty),
                    Op::Const(_) => None,
                    _ => return unsupported(self.at, "a `printf` whose values are not in a stack slot of their own"),
                };
                let printer = self.reader.printer(buffer, self.loc());
                self.call_by_name(printer, args)
            }
            _ => return Ok(None),
        }))
    }
}
