//! Runs a kernel's program in every way that there is, and compares each with the interpreter.

use crate::native::{Behaviour, Loaded, emulate_aarch64, interpret, processors};
use crate::with;
use irc::lower::{Emit, Llvm, LowerOptions, legalize, lower};
use irc::{Device, Host, Module, Options, Source};
use irc_ir::Opaque;

fn optimized(text: &str, device: Device) -> Result<(Module, Behaviour), String> {
    let (source, mut options) =
        (irc::parse(&[Source::new("random.ir", text)]).map_err(|it| it.to_string())?, Options::default());
    options.tables.device = device;
    let expected =
        interpret(&Opaque::wrap(irc_analysis::resolve(source.inner(), &options.tables).map_err(|it| it.to_string())?))?;
    Ok((irc::optimize(&source, &options).map_err(|it| it.to_string())?.module, expected))
}

fn check_legalized(module: &Module, options: &LowerOptions, expected: &Behaviour) -> Result<(), String> {
    let legalized = legalize(module, options, &[], |_, _| {}).map_err(|it| it.to_string())?;
    expected.compare("after legalization", interpret(&legalized.module))
}

/// The legalized IR in the interpreter, and native code, at each vector width that this machine has.
pub fn check(text: &str) -> Result<(), String> {
    check_each_width(text, Loaded::new)
}

/// The same without LLVM's optimizer.
pub fn check_quickly(text: &str) -> Result<(), String> {
    check_each_width(text, Loaded::unoptimized)
}

fn check_each_width(text: &str, load: fn(&Module, &LowerOptions) -> Result<Loaded, String>) -> Result<(), String> {
    let (module, expected) = optimized(text, Device::Cpu)?;
    expected.compare(
        "through Cranelift",
        Loaded::by_cranelift(&module, &LowerOptions::default()).and_then(|loaded| loaded.run()),
    )?;
    processors().into_iter().try_for_each(|cpu| {
        let options = with!(LowerOptions::default(), cpu: Some(cpu.into()));
        check_legalized(&module, &options, &expected)
            .and_then(|()| expected.compare("natively", load(&module, &options).and_then(|loaded| loaded.run())))
            .map_err(|failure| format!("for {cpu}, {failure}"))
    })
}

/// The same for AArch64, whose code runs under `qemu-user`.
pub fn check_under_qemu(text: &str) -> Result<(), String> {
    let ((module, expected), options) =
        (optimized(text, Device::Cpu)?, with!(LowerOptions::default(), host: Host::Aarch64));
    check_legalized(&module, &options, &expected)?;
    expected.compare("under qemu", emulate_aarch64(&module))
}

/// LLVM must generate code for both kinds of GPU.
pub fn check_for_gpus(text: &str) -> Result<(), String> {
    let llvm = Llvm::load().map_err(|it| it.to_string())?;
    [Device::Nvptx64, Device::Amdgcn].into_iter().try_for_each(|device| {
        let options = with!(LowerOptions::default(), device, side: irc::ir::Side::Device);
        let lowered = lower(&optimized(text, device)?.0, &options).map_err(|it| it.to_string())?;
        let target = options.target().map_err(|it| it.to_string())?;
        llvm.compile(&lowered, target, Emit::Object).map(drop).map_err(|error| format!("for {device}: {error}"))
    })
}
