//! The LLVM attributes of functions. They state only what has been proved of the legalized code.

use super::effort::Effort;
use super::program::Program;
use crate::Target;
use crate::convention::{Convention, Returning};
use crate::reserved::returns_twice;
use crate::syntax::put;
use irc_analysis::Memory;
use irc_ir::{Effect, FuncId, Host, Inlining, Type};

/// LLVM assumes that the memory which these return holds `undef`, and branching on `undef` is undefined. They are
/// marked `nobuiltin`.
const ALLOCATORS: [&str; 7] = ["malloc", "realloc", "reallocf", "reallocarray", "aligned_alloc", "memalign", "valloc"];

/// The attributes of every definition. A frame that is larger than a page is probed, so that it cannot step over the guard
/// page of its stack. The features are given so that those of a JIT's own machine do not apply.
pub(crate) fn common(program: &Program) -> String {
    let (target, cpu) = (program.target, program.split.processor.name);
    let host = format!(r#"nounwind uwtable "probe-stack"="inline-asm" "target-cpu"="{cpu}""#);
    match target {
        Target::Host(Host::X86_64) if cpu.starts_with("x86-64") => {
            format!(r#"{host} "target-features"="+sse2" "tune-cpu"="generic""#)
        }
        Target::Host(Host::X86_64) => format!(r#"{host} "target-features"="+sse2""#),
        Target::Host(Host::Aarch64) => format!(r#"{host} "target-features"="+neon" "frame-pointer"="non-leaf""#),
        Target::Nvptx64(_) => {
            format!(r#"nounwind "target-cpu"="{}" "target-features"="{}""#, target.processor(), target.features())
        }
        Target::Amdgcn(_) => format!(r#"nounwind "target-cpu"="{}""#, target.processor()),
        Target::Ve => "nounwind".into(),
    }
}

pub(crate) fn for_declaration(name: &str) -> &'static str {
    match name {
        _ if ALLOCATORS.contains(&name) || name == "free" || name == "snprintf" => " nounwind nobuiltin",
        _ if returns_twice(name) => " nounwind returns_twice",
        _ => " nounwind",
    }
}

/// Whether LLVM must inline every call. That is so for helpers of the runtime and of the math library. A call of the module's own
/// `inline` function is left only where inlining would take too much code or stack.
pub(super) fn is_always_inlined(program: &Program, id: FuncId) -> bool {
    inlining(program, id) == Some(Inlining::Always) && program.split.module.functions.get(id).is_none()
}

fn inlining(program: &Program, id: FuncId) -> Option<Inlining> {
    let attributes = &program.module.functions[id].attributes;
    if program.efforts[id] != Effort::Full || attributes.opaque { Some(Inlining::Never) } else { attributes.inlining }
}

pub(crate) fn write_for_definition(mut out: &mut String, program: &Program, id: FuncId, convention: &Convention) {
    let (function, summary) = (&program.module.functions[id], &program.proved[id]);
    let is_known = !summary.needs_device_or_library && !function.attributes.weak;
    let (effort, inlining) = (program.efforts[id], inlining(program, id));
    let words = [
        // LLVM must not mistake a definition for the C library's function of the same name.
        (true, " nobuiltin"),
        (effort == Effort::NoOptimization, " optnone"),
        (effort == Effort::ForSize, " optsize"),
        (inlining == Some(Inlining::Never), " noinline"),
        (
            inlining == Some(Inlining::Always),
            if is_always_inlined(program, id) { " alwaysinline" } else { " inlinehint" },
        ),
        (summary.convergent, " convergent"),
        (function.result() == Type::NEVER, " noreturn"),
        (is_known && summary.effects.has(Effect::Terminates), " willreturn"),
    ];
    words.iter().filter(|(holds, _)| *holds).for_each(|(_, word)| out.push_str(word));
    if is_known && !function.signature.variadic {
        write_memory(out, program, id, convention);
    }
    if let (Target::Amdgcn(_), true) = (program.target, function.kernel) {
        put!(out, r#" "amdgpu-flat-work-group-size"="1,{}""#, program.split.most_threads(id));
    }
    out.push_str(" #0");
}

fn write_memory(mut out: &mut String, program: &Program, id: FuncId, convention: &Convention) {
    let (types, summary) = (&program.module.types, &program.proved[id]);
    // LLVM's `argmem` does not cover a pointer inside an aggregate argument.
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
