//! What the commands that go through LLVM share.

use crate::flags::{Lowering, OnThrow};
use crate::report::{Failure, report};
use crate::{files, signals};
use clap::ValueEnum;
use irc::ir::{Device, Side};
use irc::lower::{self, Library, Llvm, LowerOptions, Target};
use irc::{Module, Severity};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Emit {
    /// LLVM IR, before any LLVM pass
    Llvm,
    /// Assembly, through LLVM's -O2
    Asm,
    /// An object file, through LLVM's -O2
    Obj,
    /// JSON that describes the kernels and the device variables
    Manifest,
}

/// Reads the libraries, and reports the warnings about device code.
fn prepare(
    module: &Module,
    device: Device,
    lowering: &Lowering,
    side: Side,
) -> Result<(LowerOptions, Target), Failure> {
    let on_throw = lowering.on_throw.map(|choice| match choice {
        OnThrow::Exit => lower::OnThrow::Exit,
        OnThrow::Return => lower::OnThrow::Return,
    });
    let Lowering { target: host, abi, rdc, line_tables, .. } = *lowering;
    let arch = lowering.devices.arch.clone();
    let mut options = LowerOptions { host, device, arch, side: Side::Device, rdc, abi, on_throw, ..Default::default() };
    let machines =
        [host.into(), options.target().map_err(|error| Failure::Usage(error.to_string().replacen("error: ", "", 1)))?];
    options.libraries =
        lowering.devices.link.iter().map(|path| read_library(path, machines)).collect::<Result<_, _>>()?;
    (options.side, options.line_tables) = (side, line_tables);
    if module.functions.values().any(|function| function.kernel || function.device) {
        report(lower::validate(module, &options).iter().filter(|found| found.severity == Severity::Warning));
    }
    Ok((options, machines[side as usize]))
}

fn read_library(path: &Path, machines: [Target; 2]) -> Result<Library, Failure> {
    let name = path.display().to_string();
    let bytes = files::read_file(path).map_err(|error| Failure::message(format!("cannot read {name}: {error}")))?;
    let llvm = Llvm::load().map_err(Failure::message)?;
    let library = llvm.read_library(&name, &bytes).map_err(|error| Failure::message(format!("{name}: {error}")))?;
    if !machines.iter().any(|&machine| library.is_for(machine)) {
        let [host, device] = machines;
        return Err(Failure::message(format!("{name} is for neither the host ({host}) nor the device ({device})")));
    }
    Ok(library)
}

fn load_llvm(options: &LowerOptions) -> Result<Llvm, Failure> {
    Ok(Llvm::load().map_err(Failure::message)?.linking(&options.libraries))
}

fn require_program(module: &Module, device: Device) -> Result<(), Failure> {
    if let Device::Amdgcn | Device::Ve = device {
        let advice = "`irc lower` writes the object and the manifest for a launcher of your own";
        return Err(Failure::message(format!("irc cannot run kernels on {device}; {advice}")));
    }
    module.main().map(drop).ok_or_else(|| Failure::message("there is no @main for the program to start in"))
}

pub fn lower(module: &Module, device: Device, lowering: &Lowering, side: Side, emit: Emit) -> Result<Vec<u8>, Failure> {
    let (options, target) = prepare(module, device, lowering, side)?;
    let form = match emit {
        Emit::Llvm => return Ok(lower::lower(module, &options)?.into_bytes()),
        Emit::Manifest => return Ok(lower::manifest(module, &options)?.to_json().into_bytes()),
        Emit::Asm => lower::Emit::Assembly,
        Emit::Obj => lower::Emit::Object,
    };
    let llvm = load_llvm(&options)?;
    llvm.compile(&llvm.lower_with_kernels(module, &options)?, target, form).map_err(Failure::message)
}

/// Gives the bytes of the executable.
pub fn build(module: &Module, device: Device, lowering: &Lowering) -> Result<Vec<u8>, Failure> {
    require_program(module, device)?;
    let object = lower(module, device, lowering, Side::Host, Emit::Obj)?;
    signals::holding_interrupts(|| {
        let scratch = files::scratch()?;
        let program = scratch.path().join("program");
        lower::link_executable(&object, &program).map_err(Failure::message)?;
        std::fs::read(&program).map_err(|error| Failure::message(format!("cannot read what was linked: {error}")))
    })
}

/// Gives the status that `@main` returned. A throw ends this process.
pub fn run(module: &Module, device: Device, lowering: &Lowering) -> Result<i32, Failure> {
    require_program(module, device)?;
    let (options, _) = prepare(module, device, lowering, Side::Host)?;
    let llvm = load_llvm(&options)?;
    let jit = llvm.jit(&llvm.lower_with_kernels(module, &options)?).map_err(Failure::message)?;
    signals::end_quietly_on_closed_pipe();
    // SAFETY: running the user's program in this process is what was asked for, and nothing but its status is used after.
    let status = unsafe { jit.run_main() }.map_err(Failure::message)?;
    if c_output_failed() { Err(Failure::message("cannot write the program's output")) } else { Ok(status) }
}

fn c_output_failed() -> bool {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream valid for as long as the process lives.
    unsafe { libc::ferror(stdout) != 0 }
}
