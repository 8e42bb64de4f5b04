//! What every back end has in common: it turns legalized IR into an object for this process.

use crate::device::{Split, require_room};
use crate::legalize::{self, Unit};
use crate::{LowerOptions, OnThrow};
use irc_ir::{Digest, Errors, Module};

/// Makes position-independent ELF objects for this machine.
pub trait CodeGenerator: Send + Sync {
    /// Legalizes the input and compiles it.
    fn object(&self, input: Input) -> Result<Vec<u8>, Errors>;

    /// Tells its code from that of another generator, or of the same one on another processor.
    fn identity(&self) -> Digest;
}

/// What a [`CodeGenerator`] is to compile.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// An optimized module, with all that it needs of the runtime.
    Program(&'a Module, &'a LowerOptions),
    /// One of many modules in a JIT. It imports the [larger items of the runtime](crate::SHARED_RUNTIME).
    Part(&'a Module, &'a LowerOptions),
    /// One of those items.
    Runtime(&'a str),
}

impl Input<'_> {
    /// The options for the host's half.
    pub(crate) fn options(self) -> LowerOptions {
        match self {
            Input::Program(_, options) => options.clone(),
            Input::Part(_, options) => LowerOptions { is_part: true, ..options.clone() },
            Input::Runtime(_) => {
                LowerOptions { is_part: true, common_data: true, on_throw: Some(OnThrow::Return), ..Default::default() }
            }
        }
    }

    /// Legalizes it under these options, and hands the result to `translate`.
    pub(crate) fn legalized<T>(
        self,
        options: &LowerOptions,
        translate: impl FnOnce(&Unit) -> Result<T, Errors>,
    ) -> Result<T, Errors> {
        match self {
            Input::Program(module, _) | Input::Part(module, _) => {
                require_room(module, options)?;
                translate(&legalize::run(&Split::new(module, options)?, options.side, &mut |_, _| {})?)
            }
            Input::Runtime(name) => translate(&legalize::runtime_item(&Split::new(&Module::default(), options)?, name)),
        }
    }
}
