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
    let mut symbols: OrderedSet<Symbol> = [Symbol::Function(id)].into_iter().collect();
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
            Symbol::Function(other) if other == id || module.functions[other].kernel => {
                let body = if other == id { body } else { &module.functions[other].body };
                body.for_each_symbol(|symbol| _ = symbols.insert(symbol));
                defined.push((&module.functions[other], body));
            }
            Symbol::Function(other) => externs.push((&module.functions[other], &no_body)),
            Symbol::Str(_) => {}
        }
    }
    let mut printer = Printer::for_items(module, globals.iter().copied(), defined.iter().chain(&externs).copied());
    printer.structs();
    printer.section(globals, Printer::global);
    printer.section(externs, |printer, (function, body)| printer.function_as(function, body, Linkage::Extern));
    printer.section(&defined[1..], |printer, (function, body)| printer.function_as(function, body, function.linkage));
    let declarations = std::mem::take(&mut printer.out);
    printer.function_as(&module.functions[id], body, module.functions[id].linkage);
    Excerpt { declarations, function: printer.out + "\n" }
}
