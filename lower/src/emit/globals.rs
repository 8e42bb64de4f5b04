//! Globals and strings.

use super::pieces::Presence;
use super::program::Program;
use crate::Target;
use crate::layout::{global_layout, global_space};
use crate::syntax::{LlvmType, Operand, commas, escaped, put};
use irc_ir::{Address, Constant, Global, GlobalId, Image, Linkage, Storage, StrId, Symbol, Type};
use std::fmt::{self, Display};

/// The most bytes of a constant that is shown to the pieces that do not define it, so that LLVM can fold loads of it there.
const LARGEST_SHOWN: u64 = 256;

pub(crate) fn write_string(out: &mut String, name: Operand, bytes: &[u8]) {
    write_text(out, name, "private", bytes);
}

/// Writes one of the module's own strings.
pub(crate) fn write_literal(mut out: &mut String, program: &Program, id: StrId, presence: Presence) {
    let (name, bytes) = (program.symbols.name(Symbol::Str(id)), program.module.string(id));
    let is_own = name == Operand::Str(id);
    let linkage = match presence {
        Presence::Elsewhere if !is_own => return put!(out, "{name} = external constant [{} x i8]\n", bytes.len() + 1),
        _ if !is_own => "weak_odr",
        Presence::Alone => "private",
        Presence::Shared => "hidden",
        Presence::Elsewhere => "available_externally hidden",
    };
    write_text(out, name, linkage, bytes);
}

fn write_text(mut out: &mut String, name: Operand, linkage: &str, bytes: &[u8]) {
    put!(out, "{name} = {linkage} constant [{} x i8] c\"{}\\00\", align 1\n", bytes.len() + 1, escaped(bytes));
}

pub(crate) fn write_global(mut out: &mut String, program: &Program, id: GlobalId, presence: Presence) {
    let (global, types, target) = (&program.module.globals[id], &program.module.types, program.target);
    let external = program.symbols.external(&program.module.names[global.name]);
    if global.linkage == Linkage::Extern && external.is_some_and(|external| external.symbol != Symbol::Global(id)) {
        return;
    }
    // The launcher finds it by its symbol, and may write it before any kernel runs.
    let is_looked_up = !target.is_host() && program.split.variable(id).is_some();
    let is_shown = global.linkage == Linkage::Internal && global.constant && types.size(global.ty) <= LARGEST_SHOWN;
    let is_declared = global.linkage == Linkage::Extern || (presence == Presence::Elsewhere && !is_shown);
    let linkage = match global.linkage {
        Linkage::Internal if is_declared => "external hidden ",
        Linkage::Export if is_declared => "external ",
        Linkage::Extern if global.weak => "extern_weak ",
        Linkage::Extern => "external ",
        Linkage::Internal if presence == Presence::Elsewhere => "available_externally hidden ",
        Linkage::Internal if presence == Presence::Shared => "hidden ",
        _ if is_looked_up && matches!(target, Target::Amdgcn(_)) => "protected ",
        _ if is_looked_up => "",
        Linkage::Internal => "internal ",
        Linkage::Export if global.weak => "weak ",
        Linkage::Export if !target.is_host() && global.storage != Storage::Device => "internal ",
        Linkage::Export if program.options.common_data && target.is_host() => "weak_odr ",
        Linkage::Export if program.is_executable => "dso_local ",
        // An executable that uses a shared library's variable moves it, so the library must look its address up.
        Linkage::Export => "",
    };
    put!(out, "{} = {linkage}", program.symbols.name(Symbol::Global(id)));
    if global.thread_local {
        out.push_str("thread_local ");
    }
    if target.is_gpu() {
        put!(out, "addrspace({}) ", global_space(target, global));
    }
    // Shared memory is marked too, or LLVM would read `undef` from what is never written.
    if is_looked_up || global.storage == Storage::Shared {
        out.push_str("externally_initialized ");
    }
    out.push_str(if global.constant { "constant " } else { "global " });
    match global.storage {
        _ if global.linkage == Linkage::Extern => put!(out, "{}", LlvmType::in_memory(types, global.ty)),
        _ if is_declared => put!(out, "{}", LlvmType::bytes(types.size(global.ty).max(1))),
        Storage::Shared => put!(out, "{} undef", LlvmType::bytes(types.size(global.ty).max(1))),
        _ => write_initializer(out, program, global),
    }
    put!(out, ", align {}\n", global_layout(program.module, id).align);
}

fn write_initializer(mut out: &mut String, program: &Program, global: &Global) {
    let types = &program.module.types;
    // An empty global takes one byte, so that it has an address of its own.
    let size = types.size(global.ty).max(1);
    if !types.is_aggregate(global.ty)
        && let Some(Constant::Bits(bits)) = global.init.load(types, global.ty, 0)
    {
        let stored = if global.ty == Type::BOOL { Type::I8 } else { global.ty };
        return put!(out, "{} {}", LlvmType::of(types, stored), Operand::constant(stored, bits));
    }
    let runs = runs(&global.init, size);
    match runs[..] {
        [run] => put!(out, "{}", run.typed(program)),
        _ => {
            let values = commas(runs.iter().map(|run| run.typed(program)));
            put!(out, "<{{ {} }}> <{{ {values} }}>", commas(runs.iter().map(|run| run.ty())));
        }
    }
}

/// A contiguous range of an initializer.
#[derive(Clone, Copy)]
enum InitializerRun<'m> {
    Bytes(&'m [u8]),
    Zeros(u64),
    Address(Address),
}

fn runs(image: &Image, size: u64) -> Vec<InitializerRun<'_>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for (end, address) in image.addresses().iter().map(|&(at, to)| (at, Some(to))).chain([(size, None)]) {
        let clamp = |at: u64| at.min(image.bytes().len() as u64) as usize;
        let bytes = image.bytes().get(clamp(start)..clamp(end)).unwrap_or_default();
        let zeros = end.saturating_sub(start + bytes.len() as u64);
        runs.extend((!bytes.is_empty()).then_some(InitializerRun::Bytes(bytes)));
        runs.extend((zeros > 0).then_some(InitializerRun::Zeros(zeros)));
        runs.extend(address.map(InitializerRun::Address));
        start = end + 8;
    }
    runs
}

impl InitializerRun<'_> {
    fn ty(self) -> LlvmType<'static> {
        match self {
            InitializerRun::Bytes(bytes) => LlvmType::bytes(bytes.len() as u64),
            InitializerRun::Zeros(count) => LlvmType::bytes(count),
            InitializerRun::Address(_) => LlvmType::PTR,
        }
    }

    fn typed(self, program: &Program) -> impl Display {
        fmt::from_fn(move |f| match self {
            InitializerRun::Bytes(bytes) => write!(f, "{} c\"{}\"", self.ty(), escaped(bytes)),
            InitializerRun::Zeros(_) => write!(f, "{} zeroinitializer", self.ty()),
            InitializerRun::Address(Address { symbol, offset: 0 }) => {
                write!(f, "ptr {}", program.symbols.operand(symbol))
            }
            InitializerRun::Address(Address { symbol, offset }) => {
                write!(f, "ptr getelementptr (i8, ptr {}, i64 {offset})", program.symbols.operand(symbol))
            }
        })
    }
}
