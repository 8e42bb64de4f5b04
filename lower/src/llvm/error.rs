//! What can go wrong in LLVM.

use super::api::OLDEST_VERSION;
use crate::Target;
use std::fmt;

/// Why LLVM could not do what was asked.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum LlvmError {
    /// There is no usable LLVM.
    NotFound {
        /// One line for each place that was searched, with what was wrong there.
        looked: Vec<String>,
    },
    /// The LLVM that was loaded cannot generate code for this machine.
    NoBackEnd(Target),
    /// The LLVM that was loaded, which has this major version, is older than this GPU.
    TooOld(Target, u32),
    /// LLVM does not accept the text.
    Invalid(String),
    /// Compiling or linking failed.
    Failed(String),
    /// The machine code could not be loaded into this process, or lacks a symbol that was asked for.
    NotLoaded(String),
}

impl fmt::Display for LlvmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LlvmError::NotFound { looked } => {
                writeln!(f, "native code needs LLVM {OLDEST_VERSION} or later, and none was found; irc looked at")?;
                looked.iter().try_for_each(|place| writeln!(f, "  {place}"))?;
                f.write_str(
                    "install one (`apt install libllvm19`, or Rust through rustup), or set IRC_LLVM to a libLLVM.so",
                )
            }
            LlvmError::NoBackEnd(target) => {
                write!(f, "this LLVM has no back end for {target}; set IRC_LLVM to one that has")
            }
            LlvmError::TooOld(target, version) => {
                let (name, needed) = (target.processor(), target.oldest_llvm());
                write!(f, "LLVM {version} does not know {name}; set IRC_LLVM to LLVM {needed} or later")
            }
            LlvmError::Invalid(message) => write!(f, "LLVM does not accept the module: {message}"),
            LlvmError::Failed(message) => write!(f, "LLVM failed: {message}"),
            LlvmError::NotLoaded(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for LlvmError {}

impl From<LlvmError> for irc_ir::Errors {
    fn from(error: LlvmError) -> Self {
        irc_ir::Code::Llvm.error(None, error.to_string()).into()
    }
}
