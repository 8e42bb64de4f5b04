//! One LLVM module on its way from text to machine code.

use super::api::{Api, Owned, Ref};
use super::error::LlvmError;
use super::pipeline::Passes;
use super::reports::Reports;
use super::{library, nvptx, subset};
use crate::emit::BRANCHY;
use crate::llvm::reports::parse;
use crate::{Library, Target};
use irc_ir::Host;
use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

// Values of enumerations in the `llvm-c` headers.
const DEFAULT_OPTIMIZATION: c_int = 2;
const RELOCATION_PIC: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;

/// What [`Llvm::compile`](crate::Llvm::compile) makes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Emit {
    /// Text for the target's assembler.
    Assembly,
    /// A position-independent ELF object. For `nvptx64` it is PTX, which is what the driver loads.
    Object,
}

pub(super) struct LlvmModule<'r> {
    reports: &'r Reports,
    pub module: Owned,
    machine: Owned,
}

impl<'r> LlvmModule<'r> {
    /// Parses, verifies, links with those libraries that are for the target, and optimizes.
    ///
    /// # Safety
    /// `context` must outlive the module, and `reports` the context.
    pub unsafe fn optimized(
        reports: &'r Reports,
        context: Ref,
        text: &str,
        target: Target,
        passes: Passes,
        libraries: &[Library],
    ) -> Result<Self, LlvmError> {
        let api = &*reports.api;
        let triple = CString::new(target.triple()).unwrap_or_default();
        let machine = target_machine(api, target, &triple)?;
        // SAFETY: every handle is live, and the caller vouches for the lifetimes.
        unsafe {
            reports.listen_to(context);
            let module = parse(api, context, text.as_bytes())?;
            let written_for = CStr::from_ptr((api.LLVMGetTarget)(module.raw)).to_string_lossy();
            if !written_for.is_empty() && !written_for.starts_with(target.word()) {
                return Err(LlvmError::Invalid(format!("it was written for {written_for}, not for {target}")));
            }
            (api.LLVMSetTarget)(module.raw, triple.as_ptr());
            let layout = Owned::new((api.LLVMCreateTargetDataLayout)(machine.raw), api.LLVMDisposeTargetData);
            (api.LLVMSetModuleDataLayout)(module.raw, layout.raw);
            reports.conclude(library::link(api, context, &module, libraries.iter().filter(|it| it.is_for(target))))?;
            if let Target::Nvptx64(_) = target {
                nvptx::ask_for_precision(api, module.raw);
            }
            // The parser needs names, and the passes would only spend time on making them unique.
            (api.LLVMContextSetDiscardValueNames)(context, 1);
            let options = Owned::new((api.LLVMCreatePassBuilderOptions)(), api.LLVMDisposePassBuilderOptions);
            for (subset, passes) in passes.runs(target, text.contains(BRANCHY)) {
                let passes = CString::new(passes).unwrap_or_default();
                let run = || (api.LLVMRunPasses)(module.raw, passes.as_ptr(), machine.raw, options.raw);
                reports.conclude(api.check(subset::restrict_to(api, context, module.raw, subset, run)))?;
            }
            Ok(Self { reports, module, machine })
        }
    }

    pub fn emit(&self, emit: Emit) -> Result<Vec<u8>, LlvmError> {
        let api = &*self.reports.api;
        let kind = if emit == Emit::Assembly { ASSEMBLY_FILE } else { OBJECT_FILE };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: the handles are live, and the buffer's bytes are copied before it is disposed of.
        unsafe {
            let generate = api.LLVMTargetMachineEmitToMemoryBuffer;
            let failed = generate(self.machine.raw, self.module.raw, kind, &mut message, &mut buffer) != 0;
            let buffer = Owned::new(buffer, api.LLVMDisposeMemoryBuffer);
            self.reports.conclude(if failed { Err(api.take_message(message)) } else { Ok(()) })?;
            let start = (api.LLVMGetBufferStart)(buffer.raw).cast::<u8>();
            Ok(std::slice::from_raw_parts(start, (api.LLVMGetBufferSize)(buffer.raw)).to_vec())
        }
    }
}

pub(super) fn require_support(api: &Api, target: Target) -> Result<(), LlvmError> {
    let back_end = match target {
        Target::Host(Host::X86_64) => "X86",
        Target::Host(Host::Aarch64) => "AArch64",
        Target::Nvptx64(_) => "NVPTX",
        Target::Amdgcn(_) => "AMDGPU",
        Target::Ve => "VE",
    };
    if !api.back_ends.contains(&back_end) {
        return Err(LlvmError::NoBackEnd(target));
    }
    if api.major_version < target.oldest_llvm() { Err(LlvmError::TooOld(target, api.major_version)) } else { Ok(()) }
}

fn target_machine(api: &Api, target: Target, triple: &CStr) -> Result<Owned, LlvmError> {
    require_support(api, target)?;
    let [cpu, features] = [target.processor(), &target.features()].map(|text| CString::new(text).unwrap_or_default());
    let (mut target, mut message) = (null_mut(), null_mut());
    // SAFETY: the strings outlive the calls, and the target is used only if it was found.
    unsafe {
        if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
            return Err(LlvmError::Failed(api.take_message(message)));
        }
        let (triple, cpu, features) = (triple.as_ptr(), cpu.as_ptr(), features.as_ptr());
        let create = api.LLVMCreateTargetMachine;
        let machine = create(target, triple, cpu, features, DEFAULT_OPTIMIZATION, RELOCATION_PIC, DEFAULT_CODE_MODEL);
        Ok(Owned::new(machine, api.LLVMDisposeTargetMachine))
    }
}
