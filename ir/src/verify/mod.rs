//! The verifier. Everything downstream may assume what it checks.

mod flow;
mod handlers;
mod inst;
mod items;

pub(crate) use handlers::is_guardable;
pub(crate) use items::{Callees, verify_items};

use crate::code::Code;
use crate::types::MAX_ALIGN;
use crate::{Body, Diagnostic, EntityRef, Errors, Function, Loc, Module, Name, Op, Symbol, Type, Value};

/// After this many errors, no more are looked for.
pub(crate) const MAX_ERRORS: usize = 50;

/// Checks a module whose functions have all been elaborated, such as the output of a pass.
pub fn verify(module: &Module) -> Result<(), Errors> {
    let mut errors = Vec::new();
    for function in module.functions.values() {
        if verify_handles(module, function, &mut errors) {
            verify_function(module, function, &mut errors);
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

/// Checks the types and the control flow of one function.
pub fn verify_function(module: &Module, function: &Function, errors: &mut Vec<Diagnostic>) {
    if !function.is_extern() {
        let mut verifier = Verifier { module, function, body: &function.body, errors };
        verifier.body.insts().for_each(|value| verifier.inst(value));
        verifier.flow();
    }
}

/// Checks that every handle is in range, which only a builder can get wrong. Returns whether all are.
pub(crate) fn verify_handles(module: &Module, function: &Function, errors: &mut Vec<Diagnostic>) -> bool {
    let body = &function.body;
    let known = |value: Value| value.index() < body.values.len();
    let known_symbol = |symbol| match symbol {
        Symbol::Global(id) => id.index() < module.globals.len(),
        Symbol::Function(id) => id.index() < module.functions.len(),
        Symbol::Str(id) => id.index() < module.strings.len(),
    };
    let values = body.values.values().all(|inst| {
        let late = !matches!(inst.op, Op::Late(id) if body.late.get(id).is_none());
        late && module.types.contains(inst.ty)
            && inst.args.iter().all(|&arg| known(arg))
            && inst.op.symbol().is_none_or(known_symbol)
    });
    let blocks = body.blocks.values().all(|block| {
        block.exit.successors().all(|target| target.index() < body.blocks.len())
            && block.exit.uses().chain(block.params.iter().chain(&block.insts).copied()).all(known)
    });
    let table = function.overlay.is_none_or(|table| module.tables.get(table).is_some());
    if !(values && blocks && table) {
        let message = format!("{} uses a handle of another function or module", module.names.item(function.name));
        errors.push(module.error(Code::InvalidIr, function.loc, message));
    }
    values && blocks && table
}

pub(crate) fn check_alignment(align: u32) -> Result<(), String> {
    let is_allowed = align.is_power_of_two() && align <= MAX_ALIGN;
    if is_allowed { Ok(()) } else { Err(format!("an alignment is a power of two, at most {MAX_ALIGN}")) }
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    body: &'a Body,
    errors: &'a mut Vec<Diagnostic>,
}

impl Verifier<'_> {
    fn diagnostic(&self, code: Code, loc: Loc, message: String) -> Diagnostic {
        let place = self.module.place_in(self.body, loc);
        let known = place.is_some();
        let error = code.error(place, message);
        if known { error } else { error.note(format!("in {}", self.module.names.item(self.function.name))) }
    }

    fn error(&mut self, loc: Loc, message: String) {
        self.errors.push(self.diagnostic(Code::InvalidIr, loc, message));
    }

    fn value_text(&self, value: Value) -> String {
        match self.body.name(value) {
            _ if self.body[value].op.is_constant() => "the literal".into(),
            Name::NONE => format!("the result of `{}`", self.body.word(value)),
            name => format!("%{}", self.module.names.text(name)),
        }
    }

    /// The complaint, if `value` does not have the wanted type and no instance could change that.
    fn mismatch(&self, value: Value, wanted: Type, role: impl FnOnce() -> String) -> Result<(), String> {
        let (ty, module) = (self.body.ty(value), self.module);
        let pending = ty == Type::UNKNOWN && !self.function.type_params.is_empty();
        if ty == wanted || pending || module.types.is_generic(ty) || module.types.is_generic(wanted) {
            return Ok(());
        }
        let (wanted, found) = (module.type_text(wanted), module.type_text(ty));
        Err(format!("{} must be {wanted}, but {} is {found}", role(), self.value_text(value)))
    }
}
