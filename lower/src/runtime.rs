//! What lowered code calls beyond the module itself. Each piece is written only if something uses it.

use crate::OnThrow;
use crate::globals::write_string;
use crate::program::Program;
use crate::syntax::{Operand, commas, put, scalar_word};
use irc_ir::{Diagnostic, OrderedSet, Type};
use std::fmt::{self, Display, Formatter};

/// A piece of the runtime, or a C function that it calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Support {
    Throw,
    Thrown,
    TakeThrown,
    Alloc,
    Printf,
    Dprintf,
    Fflush,
    Exit,
    AlignedAlloc,
    Abort,
    Memcpy,
    Memmove,
    Memset,
    VaStart,
}

const THROW_AND_EXIT: &str = "\
define internal void @irc.throw(ptr %name) cold noinline noreturn #0 {
  call i32 @fflush(ptr null)
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @irc.uncaught, ptr %name)
  call void @exit(i32 3)
  unreachable
}
@irc.uncaught = private constant [20 x i8] c\"uncaught throw: %s\\0A\\00\", align 1";

const THROW_AND_RETURN: &str = "\
define internal void @irc.throw(ptr %name) cold noinline #0 {
  store ptr %name, ptr @irc_thrown, align 8
  ret void
}";

const TAKE_THROWN: &str = "\
define weak ptr @irc_take_thrown() #0 {
  %name = load ptr, ptr @irc_thrown, align 8
  store ptr null, ptr @irc_thrown, align 8
  ret ptr %name
}";

const ALLOC: &str = "\
define weak ptr @irc_alloc(i64 %size, i64 %align) #0 {
  %object = call ptr @aligned_alloc(i64 %align, i64 %size)
  %failed = icmp eq ptr %object, null
  br i1 %failed, label %fail, label %done
fail:
  call void @abort()
  unreachable
done:
  ret ptr %object
}";

impl Support {
    /// Its symbol, its text, and the pieces that the text uses.
    fn row(self, on_throw: OnThrow) -> (&'static str, &'static str, &'static [Support]) {
        use Support::*;
        match self {
            Throw if on_throw == OnThrow::Exit => ("irc.throw", THROW_AND_EXIT, &[Fflush, Dprintf, Exit]),
            Throw => ("irc.throw", THROW_AND_RETURN, &[Thrown]),
            Thrown => ("irc_thrown", "@irc_thrown = weak thread_local global ptr null, align 8", &[TakeThrown]),
            TakeThrown => ("irc_take_thrown", TAKE_THROWN, &[Thrown]),
            Alloc => ("irc_alloc", ALLOC, &[AlignedAlloc, Abort]),
            Printf => ("printf", "declare i32 @printf(ptr, ...)", &[]),
            Dprintf => ("dprintf", "declare i32 @dprintf(i32, ptr, ...)", &[]),
            Fflush => ("fflush", "declare i32 @fflush(ptr)", &[]),
            Exit => ("exit", "declare void @exit(i32)", &[]),
            AlignedAlloc => ("aligned_alloc", "declare ptr @aligned_alloc(i64, i64) nobuiltin", &[]),
            Abort => ("abort", "declare void @abort()", &[]),
            Memcpy => ("llvm.memcpy", "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)", &[]),
            Memmove => ("llvm.memmove", "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)", &[]),
            Memset => ("llvm.memset", "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)", &[]),
            VaStart => ("llvm.va_start", "declare void @llvm.va_start.p0(ptr)", &[]),
        }
    }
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
    support: OrderedSet<Support>,
    intrinsics: OrderedSet<Intrinsic>,
    texts: OrderedSet<String>,
}

impl Runtime {
    pub fn require(&mut self, support: Support) {
        self.support.insert(support);
    }

    pub fn declare(&mut self, intrinsic: Intrinsic) {
        self.intrinsics.insert(intrinsic);
    }

    /// The address of a constant C string.
    pub fn text(&mut self, text: &str) -> Operand<'static> {
        Operand::Text(self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0))
    }

    /// Writes all that was asked for, and returns the symbols that this declares or defines.
    pub fn write(mut self, mut out: &mut String, program: &Program) -> Result<Vec<&'static str>, Vec<Diagnostic>> {
        let (mut written, mut errors) = (Vec::new(), Vec::new());
        let mut next = 0;
        while let Some(&support) = self.support.get_index(next) {
            next += 1;
            let (name, text, uses) = support.row(program.on_throw);
            match clash(program, name) {
                Some(_) if support == Support::Alloc => {}
                Some(error) => errors.push(error),
                None => {
                    put!(out, "{text}\n");
                    written.push(name);
                    self.support.extend(uses);
                }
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
        if errors.is_empty() { Ok(written) } else { Err(errors) }
    }
}

/// The error for an export that would receive calls meant for the runtime or the C library.
fn clash(program: &Program, name: &str) -> Option<Diagnostic> {
    let export = program.symbols.external(name).filter(|external| external.defined)?;
    let message = format!("@{name} cannot be exported: this module's native code needs the usual `{name}`");
    Some(program.module.error(export.loc, message).note("rename it, or drop `export`"))
}
