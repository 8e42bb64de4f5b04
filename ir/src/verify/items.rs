//! What must hold between the items of a module.

use super::{MAX_ERRORS, check_alignment};
use crate::code::Code;
use crate::{
    Callee, Diagnostic, EntityRef, Function, Keyword, Linkage, Loc, Math, Module, Name, Op, SideTables, Storage, Type,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where the functions that a module calls must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callees {
    Here,
    Anywhere,
}

pub(crate) fn verify_items(module: &Module, callees: Callees, errors: &mut Vec<Diagnostic>) {
    verify_tables(module, errors);
    verify_globals(module, errors);
    let names: FxHashSet<Name> = module.functions.values().map(|function| function.name).collect();
    let mut methods = FxHashMap::default();
    for function in module.functions.values() {
        let name = || module.names.item(function.name);
        if let Err(problem) = header(module, function) {
            errors.push(module.error(Code::InvalidIr, function.loc, format!("{} {problem}", name())));
        }
        let params: Vec<Type> = function.signature.param_types().collect();
        if let Some(first) =
            methods.insert((function.name, function.overlay, &function.type_params, params), function.loc)
        {
            let message = format!("{} is defined twice for the same types, so its calls are ambiguous", name());
            errors.push(twice(module, function.loc, first, message));
        }
        let is_unknown = |callee: &&Callee| {
            !names.contains(&callee.name) && Math::of_method(&module.names[callee.name], false).is_none()
        };
        // There are far fewer callees than instructions, which are needed only for the place of an error.
        if callees == Callees::Anywhere
            || !function.body.late.values().filter_map(|late| late.callee()).any(|it| is_unknown(&it))
        {
            continue;
        }
        for inst in function.body.values.values() {
            if let Op::Late(id) = inst.op
                && let Some(callee) = function.body.late.get(id).and_then(|late| late.callee()).filter(is_unknown)
                && errors.len() < MAX_ERRORS
            {
                let wanted = module.names.item(callee.name);
                let known = module.functions.values().map(|function| module.names.item(function.name));
                let known = known.chain(Math::ALL.iter().filter_map(|math| Some(format!("@math.{}", math.method()?))));
                errors.push(
                    module
                        .error(Code::UnknownName, inst.loc, format!("there is no function {wanted}"))
                        .suggest(&wanted, known),
                );
            }
        }
    }
}

fn twice(module: &Module, loc: Loc, first: Loc, message: String) -> Diagnostic {
    module.error(Code::Redefinition, loc, message).note_at(module.sources.place(first), "the other definition")
}

fn header(module: &Module, function: &Function) -> Result<(), &'static str> {
    let (signature, generic) = (&function.signature, !function.type_params.is_empty());
    let is_main = &module.names[function.name] == "main" && !function.is_extern();
    // A C program's `main` takes its command line.
    let main_params = signature.params.is_empty() || signature.param_types().eq([Type::I32, Type::PTR]);
    let problems = [
        (
            function.attributes.consistent_overlay && function.overlay.is_none(),
            "is `consistent_overlay`, but no overlay",
        ),
        (generic && function.linkage != Linkage::Internal, "has type parameters, so it cannot be `export` or `extern`"),
        (function.kernel && function.result() != Type::VOID, "is a kernel, so it must return nothing"),
        (
            function.kernel && (function.is_extern() || signature.variadic),
            "is a kernel, so it needs a body and fixed parameters",
        ),
        (function.is_extern() && !function.body.blocks.is_empty(), "is `extern`, so it cannot have a body"),
        (function.result() == Type::UNKNOWN, "has no result type"),
        (
            is_main && (generic || function.kernel || function.device || !main_params),
            "must be a host function that takes nothing",
        ),
        (
            is_main && ![Type::VOID, Type::NEVER, Type::I32].contains(&function.result()),
            "must return nothing or an i32",
        ),
    ];
    problems.into_iter().find(|(broken, _)| *broken).map_or(Ok(()), |(_, problem)| Err(problem))
}

fn verify_tables(module: &Module, errors: &mut Vec<Diagnostic>) {
    let tables = &module.tables;
    // Each table is stamped by the first walk that meets it, so meeting one's own stamp means a cycle.
    let mut walked = tables.table(None);
    let mut scopes = Vec::new();
    for (id, table) in tables.iter() {
        let mut next = Some(id);
        while let Some(current) = next.filter(|next| next.index() < tables.len() && walked[*next].is_none()) {
            (walked[current], next) = (Some(id), tables[current].parent);
        }
        if next.is_some_and(|next| walked.get(next).is_none_or(|&stamp| stamp == Some(id))) {
            let message = format!("the parents of table {} form a cycle", module.names.item(table.name));
            errors.push(module.error(Code::InvalidIr, table.loc, message));
        }
        match (table.scope, scopes.iter().find(|(scope, _)| Some(*scope) == table.scope)) {
            (Some(_), Some(&(_, first))) => {
                let message = format!("table {} is for the same device as another", module.names.item(table.name));
                errors.push(twice(module, table.loc, first, message));
            }
            (Some(scope), None) => scopes.push((scope, table.loc)),
            (None, _) => {}
        }
    }
}

fn verify_globals(module: &Module, errors: &mut Vec<Diagnostic>) {
    let mut seen: FxHashMap<Name, Loc> =
        module.functions.values().map(|function| (function.name, function.loc)).collect();
    for global in module.globals.values() {
        let name = || module.names.item(global.name);
        if let Some(first) = seen.insert(global.name, global.loc) {
            errors.push(twice(module, global.loc, first, format!("{} is defined twice", name())));
        }
        let initialized = !global.init.bytes().is_empty() || !global.init.addresses().is_empty();
        if global.storage == Storage::Shared && (initialized || global.constant) {
            errors.push(module.error(
                Code::InvalidIr,
                global.loc,
                format!("{} is `shared`, so it starts unwritten", name()),
            ));
        }
        if let Err(message) = check_alignment(global.align) {
            errors.push(module.error(Code::InvalidIr, global.loc, message));
        }
    }
}
