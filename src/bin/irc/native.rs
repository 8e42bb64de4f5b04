//! The commands that go through LLVM.

use crate::Failure;
use crate::args::{Emit, Lowering, OnThrow};
use irc::Module;
use irc::lower::{self, Llvm, LowerOptions};
use std::path::Path;

fn llvm_text(module: &Module, lowering: &Lowering) -> Result<String, Failure> {
    let on_throw = lowering.on_throw.map(|choice| match choice {
        OnThrow::Exit => lower::OnThrow::Exit,
        OnThrow::Return => lower::OnThrow::Return,
    });
    Ok(lower::lower(module, &LowerOptions { host: lowering.target, abi: lowering.abi, on_throw })?)
}

fn require_main(module: &Module) -> Result<(), Failure> {
    module.main().map(drop).ok_or_else(|| Failure::message("there is no @main for the program to start in"))
}

pub fn lower(module: &Module, lowering: &Lowering, emit: Emit) -> Result<Vec<u8>, Failure> {
    let text = llvm_text(module, lowering)?;
    let form = match emit {
        Emit::Llvm => return Ok(text.into_bytes()),
        Emit::Asm => lower::Emit::Assembly,
        Emit::Obj => lower::Emit::Object,
    };
    Llvm::load().and_then(|llvm| llvm.compile(&text, lowering.target, form)).map_err(Failure::message)
}

pub fn build(module: &Module, lowering: &Lowering, output: &Path) -> Result<(), Failure> {
    require_main(module)?;
    lower::link_executable(&lower(module, lowering, Emit::Obj)?, output).map_err(Failure::message)
}

/// Gives the status that `@main` returned. A throw ends this process.
pub fn run(module: &Module) -> Result<i32, Failure> {
    require_main(module)?;
    let text = llvm_text(module, &Lowering::default())?;
    let llvm = Llvm::load().map_err(Failure::message)?;
    let jit = llvm.jit(&text).map_err(Failure::message)?;
    // SAFETY: running the user's program in this process is what was asked for, and nothing but its status is used after.
    unsafe { jit.run_main() }.map_err(Failure::message)
}
