//! What LLVM is told about a function. Only what is proved goes in, and it describes the lowered code, in which a
//! throw and an allocation are calls like any other.

use crate::convention::{Convention, Returning};
use crate::program::Program;
use crate::syntax::put;
use crate::{OnThrow, Target};
use irc_analysis::Memory;
use irc_ir::{Effect, FuncId, Host, Inlining, Side, Type};

/// LLVM takes what these return to hold `undef`, on which no branch may depend.
const ALLOCATORS: [&str; 7] = ["malloc", "realloc", "reallocf", "reallocarray", "aligned_alloc", "memalign", "valloc"];
const RETURN_TWICE: [&str; 6] = ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"];

/// The attributes of every definition, which are clang's defaults.
pub(crate) fn common(target: Target) -> String {
    match target {
        Target::Host(Host::X86_64) => r#"nounwind uwtable "target-cpu"="x86-64" "tune-cpu"="generic""#.into(),
        Target::Host(Host::Aarch64) => {
            r#"nounwind uwtable "frame-pointer"="non-leaf" "target-cpu"="generic" "target-features"="+neon""#.into()
        }
        Target::Nvptx64(_) => {
            format!(r#"nounwind "target-cpu"="{}" "target-features"="{}""#, target.processor(), target.features())
        }
        Target::Amdgcn(_) => format!(r#"nounwind "target-cpu"="{}""#, target.processor()),
        Target::Ve => "nounwind".into(),
    }
}

pub(crate) fn for_declaration(name: &str) -> &'static str {
    match name {
        _ if ALLOCATORS.contains(&name) => " nounwind nobuiltin",
        _ if RETURN_TWICE.contains(&name) => " nounwind returns_twice",
        _ => " nounwind",
    }
}

pub(crate) fn write_for_definition(out: &mut String, program: &Program, id: FuncId, convention: &Convention) {
    let (function, summary) = (&program.module.functions[id], &program.split.proved[id]);
    let calls_runtime = !summary.effects.has(Effect::Nothrow)
        || program.allocates[id]
        || summary.needs_device_or_library
        || !convention.hidden.is_empty();
    let never_inlined = function.attributes.opaque || function.attributes.inlining == Some(Inlining::Never);
    let words = [
        // Whatever its name, it is not the C library's function.
        (true, " nobuiltin"),
        (never_inlined, " noinline"),
        (!never_inlined && function.attributes.inlining == Some(Inlining::Always), " alwaysinline"),
        (summary.convergent, " convergent"),
        (
            function.result() == Type::NEVER && program.on_throw == OnThrow::Exit && program.side == Side::Host,
            " noreturn",
        ),
        (!calls_runtime && summary.effects.has(Effect::Terminates), " willreturn"),
    ];
    words.iter().filter(|(holds, _)| *holds).for_each(|(_, word)| out.push_str(word));
    if !calls_runtime && !function.signature.variadic {
        write_memory(out, program, id, convention);
    }
    out.push_str(" #0");
}

fn write_memory(mut out: &mut String, program: &Program, id: FuncId, convention: &Convention) {
    let (types, summary) = (&program.module.types, &program.split.proved[id]);
    // To LLVM, a pointer inside an aggregate is no argument.
    let goes_beyond_arguments = |memory: &Memory| {
        let is_hidden =
            |(position, (ty, _)): (usize, &(Type, _))| memory.has_argument(position) && !types.is_address(*ty);
        !memory.is_empty() && (!memory.only_arguments() || convention.params.iter().enumerate().any(is_hidden))
    };
    let elsewhere = access(goes_beyond_arguments(&summary.reads), goes_beyond_arguments(&summary.writes));
    let arguments = access(
        !summary.reads.is_empty() || convention.passes_memory(),
        !summary.writes.is_empty() || matches!(convention.returning, Returning::Memory),
    );
    match (elsewhere, arguments) {
        ("readwrite", _) => {}
        _ if elsewhere == arguments => put!(out, " memory({elsewhere})"),
        ("none", _) => put!(out, " memory(argmem: {arguments})"),
        _ => put!(out, " memory({elsewhere}, argmem: {arguments})"),
    }
}

fn access(reads: bool, writes: bool) -> &'static str {
    match (reads, writes) {
        (false, false) => "none",
        (true, false) => "read",
        (false, true) => "write",
        (true, true) => "readwrite",
    }
}
