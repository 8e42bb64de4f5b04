//! Translates the LLVM IR that clang emits for C, C++ and CUDA. `docs/guides/importing.md` has the mapping.
//!
//! There is no syntax tree for a whole module. `read` knows LLVM's items, types, attributes and constants, and
//! `translate` turns each instruction into irc's as it is read.

mod glue;
mod library;
mod read;
mod refusal;
mod translate;

use irc_ir::{Errors, Module, Source};

/// How files of LLVM IR become one module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Exports the external symbols of a CUDA program that has a `main`. By default that is taken to be the whole program.
    pub keep_exports: bool,
}

/// Translates files of LLVM text into one verified module, or says what stands in the way.
///
/// ```
/// let text = "define i32 @twice(i32 %x) {\n  %sum = add nsw i32 %x, %x\n  ret i32 %sum\n}";
/// let module = irc_import::import(&[irc_ir::Source::new("twice.ll", text)], &Default::default()).unwrap();
/// assert!(irc_ir::print(&module).contains("%sum: i32 = add.nsw %x, %x"));
/// ```
pub fn import(sources: &[Source], options: &ImportOptions) -> Result<Module, Errors> {
    let mut reader = read::Reader::new(sources).map_err(|error| vec![error])?;
    let mut linked = reader.link(options.keep_exports);
    for definition in std::mem::take(&mut linked.definitions) {
        translate::function(&mut reader, definition);
    }
    reader.add_glue(linked);
    let mut module = reader.finish()?;
    module.finish()?;
    Ok(module)
}
