//! Translates the LLVM IR that `clang -O0` emits for C on x86-64. `docs/guides/importing.md` has the mapping.
//!
//! There is no syntax tree for a whole module. `read` knows LLVM's items, types, attributes and constants, and
//! `translate` turns each instruction into irc's as it is read.

mod read;
mod refusal;
mod translate;

use irc_ir::{Errors, Module, Source};

/// Translates a module of LLVM text into a verified module, or says what stands in the way.
///
/// ```
/// let text = "define i32 @twice(i32 %x) {\n  %sum = add nsw i32 %x, %x\n  ret i32 %sum\n}";
/// let module = irc_import::import(&irc_ir::Source::new("twice.ll", text)).unwrap();
/// assert!(irc_ir::print(&module).contains("%sum: i32 = add.nsw %x, %x"));
/// ```
pub fn import(source: &Source) -> Result<Module, Errors> {
    let mut reader = read::Reader::new(source).map_err(|error| vec![error])?;
    for definition in reader.items() {
        translate::function(&mut reader, definition);
    }
    let mut module = reader.finish()?;
    module.finish()?;
    Ok(module)
}
