//! The declarations and helpers that emitted code needs: intrinsics, `printf` with its formats, and the routine that
//! switches stacks.

use super::globals::write_string;
use super::lines::LineTables;
use super::loop_hints::LoopHints;
use super::program::Program;
use crate::reserved::needed_by_runtime;
use crate::syntax::{Operand, put};
use irc_ir::{Errors, Host, OrderedMap, OrderedSet};

/// Defines `irc_switch_stacks(fiber, save, stack)`, which saves the stack pointer at `save` and resumes the context
/// that `stack` holds. A new stack holds the address of a function, which is called with `fiber`. Every register is
/// marked as clobbered, so LLVM saves only those that are live.
pub(crate) fn stack_switch(host: Host) -> &'static str {
    if host == Host::X86_64 { include_str!("x86_64.ll") } else { include_str!("aarch64.ll") }
}

#[derive(Default)]
pub(crate) struct Support {
    /// The line that declares each name.
    declarations: OrderedMap<String, String>,
    /// The functions of the C library that the code calls, or that a back end may call for it.
    pub(super) library: OrderedSet<String>,
    texts: OrderedSet<String>,
    pub loop_hints: LoopHints,
    pub lines: Option<LineTables>,
}

impl Support {
    pub(super) fn declare(&mut self, name: &str, line: impl FnOnce() -> String) {
        if !self.declarations.contains_key(name) {
            self.declarations.insert(name.into(), line());
        }
    }

    /// The address of a constant C string.
    pub(super) fn text(&mut self, text: String) -> Operand<'static> {
        Operand::Text(self.texts.insert_full(text).0)
    }

    pub fn write(&self, mut out: &mut String, program: &Program) -> Result<(), Errors> {
        let undeclared = self.declarations.iter().filter(|(name, _)| program.symbols.external(name).is_none());
        undeclared.for_each(|(_, line)| put!(out, "{line}\n"));
        self.texts
            .iter()
            .enumerate()
            .for_each(|(number, text)| write_string(out, Operand::Text(number), text.as_bytes()));
        let clash = |name: &String| {
            let export = program.symbols.external(name).filter(|external| external.defined)?;
            Some(needed_by_runtime(program.module, name, export.loc))
        };
        let errors: Vec<_> = self.library.iter().filter_map(clash).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
    }
}
