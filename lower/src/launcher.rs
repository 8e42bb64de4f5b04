//! The tables and entry points through which the host's runtime launches this module's kernels.

use crate::Target;
use crate::device::{Intent, Kernel, KernelParam, Needs, Role, ThrowSite};
use crate::globals::write_string;
use crate::program::Program;
use crate::runtime::Runtime;
use crate::symbols::spell;
use crate::syntax::{Operand, commas, put};
use irc_ir::{Address, GlobalId, Linkage, Symbol};
use std::fmt::{self, Display};

/// Writes the addresses of device variables into the host's globals whose initial values hold them.
pub(crate) const PATCH_GLOBALS: &str = "@irc.patch_globals";

/// What a thread's stack has beyond the slots of all device functions.
const SPARE_STACK_BYTES: u64 = 256 << 10;
/// How many threads of a kernel with no loop are worth starting other cores for.
const THREADS_WORTH_SPREADING: u64 = 1 << 16;

/// The symbol of a kernel's `%irc.kernel`.
pub(crate) fn kernel_record(number: usize) -> impl Display {
    fmt::from_fn(move |f| write!(f, "@irc.kernel.{number}"))
}

/// For each kernel of the `cpu` device, writes the function that runs one block, and for an export its launcher.
pub(crate) fn write_cpu_kernels(mut out: &mut String, device: &Program, runtime: &mut Runtime) {
    let split = device.split;
    for (number, kernel) in split.manifest.kernels.iter().enumerate() {
        let (needs, record) = (split.needs[kernel.function], kernel_record(number));
        let waits = needs.contains(Needs::WAITS);
        let runner = if waits { "irc.run_together" } else { "irc.run_in_turn" };
        runtime.require(runner);
        let (thread, size) = (device.symbols.name(Symbol::Function(kernel.function)), kernel.parameter_layout().size);
        put!(
            out,
            "\ndefine internal void {record}.block(ptr noalias readonly dereferenceable({}) %params",
            size.max(1)
        );
        out.push_str(", ptr %block) #0");
        // LLVM inlines the kernel into this, and keeps its lines only in a function that has some.
        let location = runtime.lines.as_mut().map(|lines| {
            let (scope, location) = lines.caller_of(device.module, kernel.function);
            put!(out, " noinline{scope}");
            location
        });
        out.push_str(" {\n");
        let start = out.len();
        put!(out, "  call void @{runner}(ptr {thread}, ptr %params, ptr %block)\n  ret void\n}}\n");
        location.into_iter().for_each(|location| location.attach(out, start));
        // What is printed comes in the order of the blocks.
        let spread_from = match needs {
            _ if needs.contains(Needs::PRINTS) => i64::MAX as u64,
            _ if needs.contains(Needs::UNBOUNDED) => 0,
            _ if waits => THREADS_WORTH_SPREADING / 16,
            _ => THREADS_WORTH_SPREADING,
        };
        let name = runtime.text(&device.module.describe(kernel.function));
        write_record(out, number, name, format_args!("ptr {record}.block, ptr null, i64 {spread_from}"));
        if device.module.functions[kernel.function].linkage == Linkage::Export {
            runtime.require("irc.launch");
            put!(out, "define dso_local ptr {}(ptr %sizes, ptr %params) #0 {{\n", spell(&kernel.symbol));
            put!(
                out,
                "  %failure = call ptr @irc.launch(ptr {record}, ptr %sizes, ptr %params)\n  ret ptr %failure\n}}\n"
            );
        }
    }
    if !split.kernels.is_empty() {
        let stack_bytes = (SPARE_STACK_BYTES + 2 * runtime.device_frame_bytes).next_multiple_of(64 << 10);
        put!(out, "@irc.stack_bytes = private constant i64 {stack_bytes}\n");
        put!(out, "@irc.shared_bytes = private constant i64 {}\n", split.shared_layout.size);
        put!(out, "@irc.shared_align = private constant i64 {}\n", split.shared_layout.align.max(64));
        write_throw_sites(out, device, runtime);
    }
}

/// Describes the kernels that the host launches on an accelerator.
pub(crate) fn write_remote_kernels(mut out: &mut String, host: &Program, runtime: &mut Runtime) {
    let split = host.split;
    let is_launched = |kernel: &Kernel| host.reach.foreign.contains_key(&Symbol::Function(kernel.function));
    for (number, kernel) in split.manifest.kernels.iter().enumerate().filter(|(_, kernel)| is_launched(kernel)) {
        let (record, count) = (kernel_record(number), kernel.params.len());
        put!(
            out,
            "{record}.params = private constant [{count} x [3 x i64]] [{}]\n",
            commas(kernel.params.iter().map(param_row))
        );
        let (name, symbol) = (runtime.text(&host.module.describe(kernel.function)), runtime.text(&kernel.symbol));
        write_record(out, number, name, format_args!("ptr {symbol}, ptr {record}.params, i64 {count}"));
    }
    if runtime.is_required("irc.launch") {
        write_throw_sites(out, host, runtime);
    }
    if runtime.is_required("irc.patch_once") {
        write_patches(out, host, runtime);
    }
    match (&host.options.device_image, split.target) {
        (Some(image), Target::Nvptx64(_)) => write_string(out, Operand::Word("@irc_device_image"), image),
        (None, Target::Nvptx64(_)) => out.push_str("@irc_device_image = external constant i8\n"),
        _ => {}
    }
}

fn write_record(mut out: &mut String, number: usize, name: Operand, rest: fmt::Arguments) {
    put!(out, "{} = private constant {{ ptr, ptr, ptr, i64 }} {{ ptr {name}, {rest} }}\n", kernel_record(number));
}

/// A row of `%irc.param`.
fn param_row(param: &KernelParam) -> String {
    let kind = match (param.role, param.object, param.intent) {
        (Role::Failure | Role::Thread, ..) => 3,
        (_, Some(_), Intent::InOut) => 2,
        (_, Some(_), Intent::In) => 1,
        (_, None, _) => 0,
    };
    format!("[3 x i64] [i64 {}, i64 {kind}, i64 {}]", param.offset, param.object.map_or(0, |object| object.size))
}

fn write_throw_sites(mut out: &mut String, program: &Program, runtime: &mut Runtime) {
    let describe = |ThrowSite { name, function, place }: &ThrowSite| {
        format!("{name} in {function}{}", place.as_ref().map_or(String::new(), |place| format!(" ({place})")))
    };
    let texts = program.split.throws.iter().map(|site| format!("ptr {}", runtime.text(&describe(site))));
    let entries: Vec<String> = ["ptr null".into()].into_iter().chain(texts).collect();
    put!(out, "@irc.throw_sites = private constant [{} x ptr] [{}]\n", entries.len(), entries.join(", "));
}

/// Each place in the host's globals that is to hold the address of an accelerator's variable.
pub(crate) fn patches<'p>(host: &'p Program) -> impl Iterator<Item = (GlobalId, u64, Address)> + 'p {
    let addresses = |&id: &GlobalId| host.module.globals[id].init.addresses().iter().map(move |&(at, to)| (id, at, to));
    host.reach.globals.iter().flat_map(addresses).filter(|(.., to)| host.is_remote(to.symbol))
}

fn write_patches(mut out: &mut String, host: &Program, runtime: &mut Runtime) {
    runtime.require("irc_device_variable");
    put!(out, "define internal void {PATCH_GLOBALS}() #0 {{\n");
    for (number, (holder, at, Address { symbol, offset })) in patches(host).enumerate() {
        let Symbol::Global(id) = symbol else { continue };
        let Some(variable) = host.split.variable(id) else { continue };
        let (symbol, holder) = (runtime.text(&variable.symbol), host.symbols.name(Symbol::Global(holder)));
        put!(out, "  %base{number} = call ptr @irc_device_variable(ptr {symbol})\n");
        put!(out, "  %address{number} = getelementptr i8, ptr %base{number}, i64 {offset}\n");
        put!(out, "  store ptr %address{number}, ptr getelementptr (i8, ptr {holder}, i64 {at}), align 1\n");
    }
    out.push_str("  ret void\n}\n");
}
