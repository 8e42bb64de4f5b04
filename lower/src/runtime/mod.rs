//! What lowered code calls beyond the module itself. Each piece is written only if something uses it.
//!
//! The pieces are in the `.ll` files beside this one. There, a blank line ends a piece, a piece is known by the first
//! name that it defines or declares, and `$"text"` stands for the address of a C string.

use crate::globals::write_string;
use crate::lines::LineTables;
use crate::program::Program;
use crate::syntax::{Operand, commas, put, scalar_word};
use crate::{OnThrow, Target};
use irc_ir::{Diagnostic, Errors, Host, OrderedMap, OrderedSet, Type};
use std::fmt::{self, Display, Formatter};

/// The files that serve a program. Types come before their uses, as LLVM demands.
fn sources(program: &Program) -> Vec<&'static str> {
    let mut sources = vec![include_str!("c.ll"), include_str!("half.ll")];
    match program.target {
        Target::Nvptx64(_) => sources.extend([include_str!("gpu.ll"), include_str!("nvptx64.ll")]),
        Target::Amdgcn(_) => sources.extend([include_str!("gpu.ll"), include_str!("amdgcn.ll")]),
        Target::Ve => sources.push(include_str!("ve.ll")),
        Target::Host(host) => {
            sources.push(include_str!("launch.ll"));
            sources.push(match program.on_throw {
                OnThrow::Exit => include_str!("throw_exit.ll"),
                OnThrow::Return => include_str!("throw_return.ll"),
            });
            let switch = if host == Host::X86_64 { include_str!("x86_64.ll") } else { include_str!("aarch64.ll") };
            match program.split.target {
                Target::Host(_) => sources.extend([include_str!("cpu.ll"), include_str!("fibers.ll"), switch]),
                Target::Nvptx64(_) => sources.extend([include_str!("remote.ll"), include_str!("cuda.ll")]),
                _ => sources.extend([include_str!("remote.ll"), include_str!("embedder.ll")]),
            }
        }
    }
    sources
}

fn code_lines(piece: &str) -> impl Iterator<Item = &str> {
    piece.lines().filter(|line| !line.trim_start().starts_with(';'))
}

/// The symbols and types that a piece names. Its own comes first.
fn names(piece: &'static str) -> impl Iterator<Item = &'static str> {
    let in_line = |line: &'static str| {
        let starts = line.match_indices(['@', '%']).map(|(at, _)| &line[at..]);
        let named = starts.filter_map(|rest| rest.strip_prefix('@').or(rest.starts_with("%irc.").then_some(rest)));
        named.filter_map(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && !"%._".contains(letter)).next())
    };
    code_lines(piece).flat_map(in_line)
}

/// An overloaded LLVM intrinsic on scalars.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Intrinsic {
    pub name: &'static str,
    pub result: Type,
    pub operand: Type,
    pub arity: usize,
    /// Whether an `i1` follows the operands.
    pub has_flag: bool,
}

impl Intrinsic {
    /// The C function that a back end with no such instruction calls.
    fn library_function(self) -> Option<String> {
        let suffix = if self.result == Type::F32 { "f" } else { "" };
        ["fma", "floor", "ceil"].contains(&self.name).then(|| format!("{}{suffix}", self.name))
    }
}

/// The result type and the name.
impl Display for Intrinsic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let suffix = |ty: Type| ty.word().unwrap_or_default();
        write!(f, "{} @llvm.{}.{}", scalar_word(self.result), self.name, suffix(self.result))?;
        if self.operand == self.result { Ok(()) } else { write!(f, ".{}", suffix(self.operand)) }
    }
}

#[derive(Default)]
pub(crate) struct Runtime {
    required: OrderedSet<&'static str>,
    /// The declarations of a GPU's intrinsics.
    declarations: OrderedSet<String>,
    intrinsics: OrderedSet<Intrinsic>,
    texts: OrderedSet<String>,
    /// The size of all the stack slots in device code together.
    pub device_frame_bytes: u64,
    pub lines: Option<LineTables>,
}

impl Runtime {
    pub fn require(&mut self, name: &'static str) {
        self.required.insert(name);
    }

    pub fn is_required(&self, name: &str) -> bool {
        self.required.contains(name)
    }

    pub fn declare_signature(&mut self, signature: String) {
        self.declarations.insert(signature);
    }

    pub fn declare(&mut self, intrinsic: Intrinsic) {
        self.intrinsics.insert(intrinsic);
    }

    /// The address of a constant C string.
    pub fn text(&mut self, text: &str) -> Operand<'static> {
        Operand::Text(self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0))
    }

    /// Writes all that was asked for, and returns the symbols that this declares or defines.
    pub fn write(mut self, mut out: &mut String, program: &Program) -> Result<Vec<&'static str>, Errors> {
        let all = if self.required.is_empty() { Vec::new() } else { sources(program) };
        let pieces = all.into_iter().flat_map(|source| source.split("\n\n"));
        let pieces: OrderedMap<_, _> = pieces.filter_map(|piece| Some((names(piece).next()?, piece))).collect();
        let (mut used, mut errors) = (Vec::new(), Vec::new());
        let mut next = 0;
        while let Some(&name) = self.required.get_index(next) {
            next += 1;
            match (pieces.get_full(name), clash(program, name)) {
                (None, _) => {}
                // The module may bring its own allocator.
                (_, Some(_)) if name == "irc_alloc" => {}
                (_, Some(error)) => errors.push(error),
                (Some((position, _, piece)), None) => {
                    used.push((position, name));
                    self.required.extend(names(piece));
                }
            }
        }
        used.sort_unstable();
        used.iter().for_each(|&(position, _)| self.write_piece(out, pieces[position]));
        for declaration in &self.declarations {
            let name = declaration.split(['@', '(']).nth(1).unwrap_or_default();
            if program.symbols.external(name).is_none() && !self.required.contains(name) {
                put!(out, "declare {declaration}\n");
            }
        }
        for intrinsic in self.intrinsics {
            errors.extend(intrinsic.library_function().and_then(|name| clash(program, &name)));
            let operands = std::iter::repeat_n(scalar_word(intrinsic.operand), intrinsic.arity);
            put!(out, "declare {intrinsic}({})\n", commas(operands.chain(intrinsic.has_flag.then_some("i1"))));
        }
        for (number, text) in self.texts.iter().enumerate() {
            write_string(out, Operand::Text(number), text.as_bytes());
        }
        if errors.is_empty() { Ok(self.required.into_iter().collect()) } else { Err(errors.into()) }
    }

    fn write_piece(&mut self, mut out: &mut String, piece: &str) {
        for mut line in code_lines(piece) {
            while let Some((before, (text, after))) =
                line.split_once("$\"").and_then(|(a, b)| Some((a, b.split_once('"')?)))
            {
                put!(out, "{before}{}", self.text(&text.replace("\\n", "\n")));
                line = after;
            }
            put!(out, "{line}\n");
        }
    }
}

/// The error for an export that would receive calls meant for the runtime or the C library.
fn clash(program: &Program, name: &str) -> Option<Diagnostic> {
    let export = program.symbols.external(name).filter(|external| external.defined)?;
    let message = format!("@{name} cannot be exported: this module's native code needs the usual `{name}`");
    Some(program.module.error(export.loc, message).note("rename it, or drop `export`"))
}
