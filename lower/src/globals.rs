//! Globals and strings.

use crate::device::global_layout;
use crate::program::Program;
use crate::syntax::{LlvmType, Operand, commas, escaped, put};
use crate::{LowerOptions, Target};
use irc_ir::{
    Address, Constant, Device, Diagnostic, Global, GlobalId, Image, Linkage, Module, Side, Space, Storage, StrId,
    Symbol, Type,
};
use std::fmt::{self, Display};

/// Code reaches a global by a signed offset of 32 bits, and needs room of its own within that.
const MAX_HOST_DATA: u64 = 2_000_000_000;

/// Refuses to make machine code for the host of a module whose globals could not be linked.
pub(crate) fn require_room(module: &Module, options: &LowerOptions) -> Result<(), Diagnostic> {
    let is_on_host = |global: &Global| match global.storage {
        _ if global.linkage == Linkage::Extern => false,
        Storage::Host => options.device == Device::Cpu || options.side == Side::Host,
        storage => options.device == Device::Cpu && storage == Storage::Device,
    };
    let mut total = 0;
    for (id, global) in module.globals.iter().filter(|(_, global)| is_on_host(global)) {
        let layout = global_layout(module, id);
        total = layout.size + u64::next_multiple_of(total, layout.align.into());
        if total > MAX_HOST_DATA {
            let name = module.describe_symbol(Symbol::Global(id));
            let message = format!(
                "with {name}, the globals have {total} bytes, but the limit in machine code is {MAX_HOST_DATA}"
            );
            return Err(module.error(global.loc, message).note("allocate so much memory at run time"));
        }
    }
    Ok(())
}

pub(crate) fn write_string(out: &mut String, name: Operand, bytes: &[u8]) {
    write_text(out, name, "private", bytes);
}

/// Writes one of the module's own strings.
pub(crate) fn write_literal(out: &mut String, program: &Program, id: StrId) {
    let name = program.symbols.name(Symbol::Str(id));
    write_text(out, name, if name == Operand::Str(id) { "private" } else { "weak_odr" }, program.module.string(id));
}

fn write_text(mut out: &mut String, name: Operand, linkage: &str, bytes: &[u8]) {
    put!(out, "{name} = {linkage} constant [{} x i8] c\"{}\\00\", align 1\n", bytes.len() + 1, escaped(bytes));
}

/// LLVM's address space for a global on the device.
pub(crate) fn global_space(target: Target, global: &Global) -> u32 {
    match global.storage {
        Storage::Shared => target.space(Space::Shared),
        _ if global.constant && target.space(Space::Constant) != 0 => target.space(Space::Constant),
        _ => target.space(Space::Global),
    }
}

pub(crate) fn write_global(mut out: &mut String, program: &Program, id: GlobalId) {
    let (global, types, target) = (&program.module.globals[id], &program.module.types, program.target);
    let external = program.symbols.external(&program.module.names[global.name]);
    if global.linkage == Linkage::Extern && external.is_some_and(|external| external.symbol != Symbol::Global(id)) {
        return;
    }
    // The launcher finds it by its symbol, and may write it before any kernel runs.
    let is_looked_up = !target.is_host() && program.split.variable(id).is_some();
    let linkage = match global.linkage {
        Linkage::Extern => "external ",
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
    match (global.linkage, global.storage) {
        (Linkage::Extern, _) => put!(out, "{}", LlvmType::in_memory(types, global.ty)),
        (_, Storage::Shared) => put!(out, "{} undef", LlvmType::bytes(types.size(global.ty).max(1))),
        _ => write_initializer(out, program, global),
    }
    put!(out, ", align {}\n", global_layout(program.module, id).align);
}

fn write_initializer(mut out: &mut String, program: &Program, global: &Global) {
    let types = &program.module.types;
    // Even what is empty has an address of its own.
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

/// A stretch of an initializer.
#[derive(Clone, Copy)]
enum Run<'m> {
    Bytes(&'m [u8]),
    Zeros(u64),
    Address(Address),
}

fn runs(image: &Image, size: u64) -> Vec<Run<'_>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for (end, address) in image.addresses().iter().map(|&(at, to)| (at, Some(to))).chain([(size, None)]) {
        let clamp = |at: u64| at.min(image.bytes().len() as u64) as usize;
        let bytes = image.bytes().get(clamp(start)..clamp(end)).unwrap_or_default();
        let zeros = end.saturating_sub(start + bytes.len() as u64);
        runs.extend((!bytes.is_empty()).then_some(Run::Bytes(bytes)));
        runs.extend((zeros > 0).then_some(Run::Zeros(zeros)));
        runs.extend(address.map(Run::Address));
        start = end + 8;
    }
    runs
}

impl Run<'_> {
    fn ty(self) -> LlvmType<'static> {
        match self {
            Run::Bytes(bytes) => LlvmType::bytes(bytes.len() as u64),
            Run::Zeros(count) => LlvmType::bytes(count),
            Run::Address(_) => LlvmType::PTR,
        }
    }

    fn typed(self, program: &Program) -> impl Display {
        fmt::from_fn(move |f| match self {
            Run::Bytes(bytes) => write!(f, "{} c\"{}\"", self.ty(), escaped(bytes)),
            Run::Zeros(_) => write!(f, "{} zeroinitializer", self.ty()),
            Run::Address(Address { symbol, offset: 0 }) => write!(f, "ptr {}", program.symbols.operand(symbol)),
            Run::Address(Address { symbol, offset }) => {
                write!(f, "ptr getelementptr (i8, ptr {}, i64 {offset})", program.symbols.operand(symbol))
            }
        })
    }
}
