//! Reading and writing modules as text.

use crate::{Errors, ImportOptions, Module, Source};
use irc_ir::Threads;
use irc_ir::{Opaque, catch_panic};
use std::num::NonZeroUsize;

/// Reads the files of one module in the IR's text form, and verifies it.
///
/// ```
/// let module = irc::parse(&[irc::Source::new("one.ir", "export fn @one() -> i64 { entry: ret 1 }")])?;
/// assert_eq!(irc::print(&module), "export fn @one() -> i64 {\nentry:\n  ret 1\n}\n");
/// # Ok::<(), irc::Errors>(())
/// ```
pub fn parse(sources: &[Source]) -> Result<Module, Errors> {
    parse_with_jobs(sources, Some(NonZeroUsize::MIN))
}

/// Like [`parse`], but shares a large input among `jobs` threads. `None` means one for each core.
pub fn parse_with_jobs(sources: &[Source], jobs: Option<NonZeroUsize>) -> Result<Module, Errors> {
    catch_panic("parsing", || irc_ir::parse_on(sources, &Threads::new(jobs)).map(Module::wrap))
}

/// Translates the LLVM IR that clang emits for C. The errors name each construct that has no counterpart in irc.
///
/// ```
/// let text = "define i32 @twice(i32 %x) {\n  %sum = add nsw i32 %x, %x\n  ret i32 %sum\n}";
/// let module = irc::import(&irc::Source::new("twice.ll", text))?;
/// assert!(irc::print(&module).contains("%sum: i32 = add.nsw %x, %x"));
/// # Ok::<(), irc::Errors>(())
/// ```
pub fn import(source: &Source) -> Result<Module, Errors> {
    import_files(std::slice::from_ref(source), &ImportOptions::default())
}

/// Like [`import`], but links several files into one module. Each may be the host's or the device's half of a CUDA file.
pub fn import_files(sources: &[Source], options: &ImportOptions) -> Result<Module, Errors> {
    catch_panic("importing LLVM IR", || irc_import::import(sources, options).map(Module::wrap))
}

/// The text of a module, which [`parse`] reads back.
pub fn print(module: &Module) -> String {
    irc_ir::print(module.inner())
}

/// Like [`print()`], but shares a large module among `jobs` threads. `None` means one for each core.
pub fn print_with_jobs(module: &Module, jobs: Option<NonZeroUsize>) -> String {
    irc_ir::print_on(module.inner(), &Threads::new(jobs))
}

/// Like [`print()`], but only for the functions with these names and their instances. What they use is declared.
pub fn print_functions(module: &Module, names: &[impl AsRef<str>]) -> String {
    let module = module.inner();
    let ids = module.functions.keys().filter(|&id| names.iter().any(|name| module.is_named(id, name.as_ref())));
    irc_ir::print_part(module, &ids.collect::<Vec<_>>())
}

/// Rewrites one file in canonical form, and keeps its comments. This is `irc fmt`.
pub fn format(source: &Source) -> Result<String, Errors> {
    catch_panic("formatting", || irc_ir::format(source))
}
