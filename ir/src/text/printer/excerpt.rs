//! One function of a resolved module, with the declarations that make it a module of its own.

use super::Printer;
use crate::{Body, FuncId, Linkage, Module, OrderedSet, Symbol};

/// The two texts together parse as a module.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// The structs and globals that the function mentions, its callees as `extern`s, and the kernels that it launches.
    pub declarations: String,
    /// The function.
    pub function: String,
}

/// Prints a function with `body` in place of its own.
pub fn print_excerpt(module: &Module, id: FuncId, body: &Body) -> Excerpt {
    excerpt(module, &[(id, body)])
}

/// Prints some functions of a resolved module, with what they need to parse as a module.
pub fn print_part(module: &Module, functions: &[FuncId]) -> String {
    let bodies: Vec<_> = functions.iter().map(|&id| (id, &module.functions[id].body)).collect();
    let Excerpt { declarations, function } = excerpt(module, &bodies);
    [declarations, function].into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn excerpt(module: &Module, wanted: &[(FuncId, &Body)]) -> Excerpt {
    let mut symbols: OrderedSet<Symbol> = wanted.iter().map(|&(id, _)| Symbol::Function(id)).collect();
    let count = symbols.len();
    let (mut globals, mut externs, mut defined) = (Vec::new(), Vec::new(), Vec::new());
    let (no_body, mut next) = (Body::default(), 0);
    while let Some(&symbol) = symbols.get_index(next) {
        next += 1;
        match symbol {
            Symbol::Global(global) => {
                globals.push(&module.globals[global]);
                symbols.extend(module.globals[global].init.addresses().iter().map(|entry| entry.1.symbol));
            }
            // A kernel cannot be `extern`.
            Symbol::Function(other) if next <= count || module.functions[other].kernel => {
                let own = wanted.iter().find(|entry| entry.0 == other);
                let body = own.map_or(&module.functions[other].body, |entry| entry.1);
                body.for_each_symbol(|symbol| _ = symbols.insert(symbol));
                defined.push((&module.functions[other], body));
            }
            Symbol::Function(other) => externs.push((&module.functions[other], &no_body)),
            Symbol::Str(_) => {}
        }
    }
    let mut printer = Printer::for_items(
        module,
        globals.iter().copied(),
        defined.iter().chain(&externs).copied(),
        &crate::Threads::one(),
    );
    printer.structs();
    printer.section(globals, Printer::global);
    printer.section(externs, |printer, (function, body)| printer.function_as(function, body, Linkage::Extern));
    printer
        .section(&defined[count..], |printer, (function, body)| printer.function_as(function, body, function.linkage));
    let declarations = std::mem::take(&mut printer.out);
    for (function, body) in &defined[..count] {
        printer.section([()], |printer, ()| printer.function_as(function, body, function.linkage));
    }
    Excerpt { declarations, function: printer.out }
}
