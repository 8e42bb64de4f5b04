//! Asking which method a call picks.

use super::{Callee, Errors, FunctionBuilder, Program, Value};
use crate::dispatch::{Found, MethodSets, Methods, below};
use crate::{FuncId, TableId, TableScope, Type};

/// What a call picks, from [`Program::dispatch`].
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Dispatch {
    /// The method, unless it is one of the math library's.
    pub method: Option<FuncId>,
    /// The table of which that method is an overlay, if it is one.
    pub overlay: Option<TableId>,
    /// One for each of the method's type parameters.
    pub type_args: Vec<Type>,
    /// What the call returns.
    pub result: Type,
}

impl Program {
    /// The method that a call with arguments of these types picks under a table, or under none. It is the one that compiling
    /// the call would pick now.
    pub fn dispatch<'a>(
        &mut self,
        callee: impl Into<Callee<'a>>,
        args: &[Type],
        table: Option<TableId>,
    ) -> Result<Dispatch, Errors> {
        let Callee { name, type_args, .. } = callee.into();
        if !args.iter().chain(type_args).all(|&ty| self.module.types.contains(ty)) {
            return Err(super::refusal("a type belongs to another program"));
        }
        if table.is_some_and(|table| !self.has(super::Item::Table(table))) {
            return Err(super::refusal("a table belongs to another program"));
        }
        let callee = crate::Callee { name: self.module.names.intern(name), type_args: type_args.into() };
        let (source, mut sets) = (&self.module, MethodSets::default());
        self.methods(name).iter().for_each(|&id| sets.add(source, id));
        match sets.look_up(source, &source.types, table, &callee, args, Type::UNKNOWN) {
            Ok(Found::Method(choice)) => {
                let (overlay, result) =
                    (source.functions[choice.method].overlay, source.functions[choice.method].result());
                let result = self.module.types.substitute(result, &choice.type_args);
                Ok(Dispatch { method: Some(choice.method), overlay, type_args: choice.type_args, result })
            }
            Ok(Found::Library(math)) => {
                let result = args[0].with_lane(math.result_type(args[0].lane()).unwrap_or(args[0].lane()));
                Ok(Dispatch { method: None, overlay: None, type_args: Vec::new(), result })
            }
            Err(failure) => {
                let args = source.types_text(args.iter().copied());
                Err(Methods { source, sets }.explain(failure, None, table, callee.name, &args).into())
            }
        }
    }
}

impl FunctionBuilder<'_> {
    /// Like [`call`](Self::call), with the result type of the method that the call picks now, which must exist already. The
    /// look-up starts in an overlay's own table, in the table for any device if this is a kernel, and otherwise in the base table.
    pub fn call_inferred<'a>(&mut self, callee: impl Into<Callee<'a>>, args: &[Value]) -> Value {
        let (callee, module, function) = (callee.into(), &self.program.module, &self.function);
        let for_device = || module.tables.keys().find(|&id| module.tables[id].scope == Some(TableScope::AnyDevice));
        let table = match callee.is_base {
            true => below(module, function),
            false => function.overlay.or_else(|| for_device().filter(|_| function.kernel || function.device)),
        };
        let types = Vec::from_iter(args.iter().map(|&arg| self.type_of(arg)));
        let result = self.program.dispatch(callee, &types, table).map(|found| found.result).unwrap_or_else(|errors| {
            let place = self.program.module.sources.place(self.loc);
            errors
                .iter()
                .cloned()
                .for_each(|error| _ = self.mistake.get_or_insert(crate::Diagnostic { place: place.clone(), ..error }));
            Type::I64
        });
        self.call(callee, args, result)
    }
}
