//! The Cranelift back end. It is written to compile quickly, and leaves all optimization to irc.
//!
//! A value becomes one of Cranelift's values for each of its scalars, so vectors are computed a lane at a time. As for LLVM, a
//! large aggregate is handled by its address.

mod abi;
mod atomic;
mod call;
mod function;
mod lines;
mod math;
mod memory;
mod output;
mod translator;
mod variadic;
mod vector;

use crate::LowerOptions;
use crate::backend::{CodeGenerator, Input};
use crate::emit::Program;
use crate::legalize::Unit;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, Flags};
use irc_ir::{Code, Device, Digest, Errors, Host, Side};
use output::Output;

/// Cranelift, set up for this machine's processor.
pub struct Cranelift(OwnedTargetIsa);

impl Cranelift {
    /// It is an error if Cranelift does not support this processor.
    pub fn new() -> Result<Self, Errors> {
        let refusal = |problem: String| Code::Unsupported.error(None, format!("Cranelift cannot start: {problem}"));
        let mut builder = settings::builder();
        let choices = [
            ("opt_level", "none"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("is_pic", "true"),
            ("tls_model", "elf_gd"),
            ("preserve_frame_pointers", "true"),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            // A variadic call needs it.
            ("enable_pinned_reg", if cfg!(target_arch = "x86_64") { "true" } else { "false" }),
        ];
        choices
            .into_iter()
            .try_for_each(|(name, value)| builder.set(name, value))
            .map_err(|it| refusal(it.to_string()))?;
        let native = cranelift_native::builder().map_err(|problem| refusal(problem.into()))?;
        Ok(Self(native.finish(Flags::new(builder)).map_err(|error| refusal(error.to_string()))?))
    }

    fn translate(&self, unit: &Unit) -> Result<Vec<u8>, Errors> {
        let program = Program::new(unit)?;
        let mut output = Output::new(self.0.clone(), &program)?;
        let mut scratch = function::Scratch::default();
        for &id in program.reach.functions.iter().filter(|&&id| !program.module.functions[id].is_extern()) {
            function::define(&mut output, &mut scratch, id)?;
        }
        output.finish()
    }
}

impl CodeGenerator for Cranelift {
    fn object(&self, input: Input) -> Result<Vec<u8>, Errors> {
        let options = LowerOptions { has_scalar_kernels: true, ..input.options() };
        let needs_llvm = match input {
            _ if options.host != Host::default() => Some("compiles only for this machine"),
            _ if !options.libraries.is_empty() => Some("cannot link LLVM libraries"),
            Input::Program(module, _) | Input::Part(module, _) if options.device != Device::Cpu => {
                (options.side == Side::Device || crate::device::uses_device(module))
                    .then_some("runs kernels only on the `cpu` device")
            }
            _ => None,
        };
        match needs_llvm {
            Some(limit) => {
                Err(Code::Unsupported.error(None, format!("Cranelift {limit}")).note("use the LLVM back end").into())
            }
            None => input.legalized(&options, |unit| self.translate(unit)),
        }
    }

    fn identity(&self) -> Digest {
        Digest::of((cranelift_codegen::VERSION, Vec::from_iter(self.0.isa_flags().iter().map(ToString::to_string))))
    }
}
