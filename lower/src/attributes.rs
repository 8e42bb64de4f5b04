//! What LLVM is told about a function. Only what is proved goes in, and it describes the lowered code, in which a
//! throw and an allocation are calls like any other.

use crate::convention::{Convention, Returning};
use crate::program::Program;
use crate::syntax::put;
use crate::{OnThrow, Target};
use irc_analysis::Memory;
use irc_ir::{Axis, Effect, FuncId, Geometry, Host, Inlining, Module, Op, Side, ThreadQuery, Type};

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

pub(crate) fn write_for_definition(mut out: &mut String, program: &Program, id: FuncId, convention: &Convention) {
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
    if let (Target::Amdgcn(_), Some(threads)) = (program.target, most_threads(program.module, id)) {
        put!(out, r#" "amdgpu-flat-work-group-size"="1,{threads}""#);
    }
    out.push_str(" #0");
}

/// The size of a kernel's largest block, if all its launches are in sight and have rows of a constant length.
pub(crate) fn most_threads(module: &Module, id: FuncId) -> Option<u64> {
    if !module.functions[id].kernel || module.is_root(id) {
        return None;
    }
    let mut most = None;
    for body in module.functions.values().map(|function| &function.body) {
        for launch in
            body.insts().map(|value| &body[value]).filter(|inst| matches!(inst.op, Op::Launch(to, _) if to == id))
        {
            let size = |axis| body.as_bits(launch.args[ThreadQuery::BlockDim.size_position(axis)]);
            let [Some(threads), Some(1), Some(1)] = [Axis::X, Axis::Y, Axis::Z].map(size) else { return None };
            most = most.max(Some(threads));
        }
    }
    most.filter(|most| (1..=Geometry::MAX_THREADS_PER_BLOCK).contains(most))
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
