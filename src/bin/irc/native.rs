//! What the commands that make machine code share.

use crate::flags::{Input, LlvmPasses, Lowering, OnThrow, Optimizing};
use crate::report::{Failure, colour, report, say};
use crate::{files, signals};
use clap::ValueEnum;
use irc::explain::Format;
use irc::ir::Side;
use irc::lower::{self, Library, Llvm, LowerOptions, Target};
use irc::{Device, Diagnostic, Module, Record, Severity};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Emit {
    /// irc's own IR, once it is legalized
    Ir,
    /// LLVM IR, before any LLVM pass
    Llvm,
    /// Assembly, optimized by LLVM
    Asm,
    /// An object file, optimized by LLVM
    Obj,
    /// JSON that describes the kernels and the device variables
    Manifest,
}

/// An optimized module, and how to lower it.
pub struct Native {
    pub module: &'static Module,
    pub options: LowerOptions,
}

impl Lowering {
    /// Reads the libraries too.
    pub fn options(&self, input: &Input, opt: &Optimizing, side: Side) -> Result<LowerOptions, Failure> {
        let mut options = LowerOptions::default();
        options.on_throw = self.on_throw.map(|choice| match choice {
            OnThrow::Exit => lower::OnThrow::Exit,
            OnThrow::Return => lower::OnThrow::Return,
        });
        (options.jobs, options.collection) = (opt.jobs, self.collection);
        options.ignore_launches = opt.no_boundary;
        options.llvm_passes = match self.llvm_passes {
            Some(LlvmPasses::Short) => lower::LlvmPasses::Short,
            None if opt.runs_all_passes() => lower::LlvmPasses::Short,
            Some(LlvmPasses::Full) | None => lower::LlvmPasses::Full,
        };
        let Lowering { target: host, abi, rdc, line_tables, ref devices, .. } = *self;
        (options.host, options.abi, options.rdc, options.line_tables) = (host, abi, rdc, line_tables);
        (options.cpu, options.arch) = (devices.cpu.clone(), devices.arch.clone());
        (options.device, options.side, options.verify_each) = (input.device, side, opt.verify_each);
        let usage = |error: Diagnostic| Failure::Usage(error.to_string().replacen("error: ", "", 1));
        options.processor().map_err(usage)?;
        let machines = [host.into(), options.device_target().map_err(usage)?];
        options.libraries =
            devices.link.iter().map(|path| read_library_for(path, machines)).collect::<Result<_, _>>()?;
        Ok(options)
    }
}

impl Native {
    /// Optimizes the input, reads the libraries, and reports the warnings and remarks about device code.
    pub fn new(input: &Input, opt: &Optimizing, lowering: &Lowering, side: Side) -> Result<Self, Failure> {
        let (options, module) = (lowering.options(input, opt, side)?, opt.apply(input)?);
        if module.has_device_code() {
            report(lower::validate(module, &options).iter().filter(|found| found.severity == Severity::Warning));
            if let Some(question) = opt.remarks() {
                let remarks = lower::legalize(module, &options, &[], |_, _| {})?.remarks;
                let records: Vec<Record> = remarks.into_iter().map(Record::Remark).collect();
                say(&question.answer(&records, Format::Text(colour(&std::io::stderr())))?);
            }
        }
        Ok(Self { module, options })
    }

    fn require_program(&self) -> Result<(), Failure> {
        if let device @ (Device::Amdgcn | Device::Ve) = self.options.device {
            let advice = "`irc lower` writes the object and the manifest for a launcher of your own";
            return Err(Failure::message(format!("irc cannot run kernels on {device}; {advice}")));
        }
        self.module
            .has_main()
            .then_some(())
            .ok_or_else(|| Failure::message("there is no @main for the program to start in"))
    }

    pub fn lower(&self, emit: Emit) -> Result<Vec<u8>, Failure> {
        let Self { module, options } = self;
        let form = match emit {
            Emit::Ir => return Ok(irc::print(&lower::legalize(module, options, &[], |_, _| {})?.module).into_bytes()),
            Emit::Llvm => return Ok(lower::lower(module, options)?.into_bytes()),
            Emit::Manifest => return Ok(lower::manifest(module, options)?.to_json().into_bytes()),
            Emit::Asm => lower::Emit::Assembly,
            Emit::Obj => lower::Emit::Object,
        };
        let llvm = Llvm::load().map_err(Failure::message)?;
        Ok(lower::compile(&llvm, module, options, form)?)
    }

    /// Gives the bytes of the executable.
    pub fn build(&self) -> Result<Vec<u8>, Failure> {
        self.require_program()?;
        let object = self.lower(Emit::Obj)?;
        signals::holding_interrupts(|| {
            let scratch = files::scratch()?;
            let program = scratch.path().join("program");
            lower::link_executable(&object, &program).map_err(Failure::message)?;
            std::fs::read(&program).map_err(|error| Failure::message(format!("cannot read what was linked: {error}")))
        })
    }

    /// Gives the status that `@main` returned. A throw ends this process.
    pub fn run(&self, backend: lower::Backend, arguments: &[std::ffi::OsString]) -> Result<i32, Failure> {
        self.require_program()?;
        signals::end_quietly_on_closed_pipe();
        let jit = lower::jit(self.module, &self.options, backend)?;
        // SAFETY: running the user's program in this process is what was asked for, and nothing but its status is used after.
        let status = unsafe { jit.run_main_with(arguments) }.map_err(Failure::message)?;
        if c_output_failed() { Err(Failure::message("cannot write the program's output")) } else { Ok(status) }
    }
}

pub fn read_library(path: &Path) -> Result<Library, Failure> {
    let name = path.display().to_string();
    let bytes = files::read_file(path).map_err(|error| Failure::message(format!("cannot read {name}: {error}")))?;
    let llvm = Llvm::load().map_err(Failure::message)?;
    llvm.read_library(&name, &bytes).map_err(|error| Failure::message(format!("{name}: {error}")))
}

fn read_library_for(path: &Path, machines: [Target; 2]) -> Result<Library, Failure> {
    let (library, name) = (read_library(path)?, path.display());
    if !machines.iter().any(|&machine| library.is_for(machine)) {
        let [host, device] = machines;
        return Err(Failure::message(format!("{name} is for neither the host ({host}) nor the device ({device})")));
    }
    Ok(library)
}

fn c_output_failed() -> bool {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream valid for as long as the process lives.
    unsafe { libc::ferror(stdout) != 0 }
}
