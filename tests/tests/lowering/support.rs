//! What the tests of lowering share.

use irc_analysis::{ResolveOptions, resolve};
use irc_ir::{Diagnostic, Host, Module, Source, parse};
use irc_lower::{Emit, Jit, Llvm, LowerOptions, link_executable, lower};
use std::ffi::c_void;
use std::process::{Command, Output};

fn report(errors: Vec<Diagnostic>) -> String {
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

pub fn resolved(source: &str) -> Module {
    let module = parse(&[Source::new("test.ir", source)]).unwrap_or_else(|errors| panic!("{}", report(errors.into())));
    resolve(&module, &ResolveOptions::default()).unwrap_or_else(|errors| panic!("{}", report(errors.into())))
}

pub fn lowered_with(source: &str, options: &LowerOptions) -> String {
    lower(&resolved(source), options).unwrap_or_else(|errors| panic!("{}", report(errors.into())))
}

pub fn lowered(source: &str) -> String {
    lowered_with(source, &LowerOptions::default())
}

pub fn refusal(source: &str) -> String {
    report(lower(&resolved(source), &LowerOptions::default()).expect_err("it is refused").into())
}

pub fn llvm() -> Llvm {
    Llvm::load().unwrap_or_else(|error| panic!("{error}"))
}

pub fn jit(source: &str) -> Jit {
    llvm().jit(&lowered(source)).unwrap_or_else(|error| panic!("{error}"))
}

/// # Safety
/// `F` must be the type of a pointer to that function.
pub unsafe fn function<F>(jit: &Jit, name: &str) -> F {
    let address = jit.address(name).unwrap_or_else(|error| panic!("{error}"));
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy::<*mut c_void, F>(&address) }
}

/// Compiles LLVM text to an executable, and runs that.
pub fn build_and_run(text: &str) -> Output {
    let object = llvm().compile(text, Host::default(), Emit::Object).unwrap_or_else(|error| panic!("{error}"));
    run_object(&object)
}

pub fn run_object(object: &[u8]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    link_executable(object, &program).unwrap_or_else(|error| panic!("{error}"));
    Command::new(program).output().unwrap()
}

/// Runs an outside program that must succeed.
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} does not start: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    output
}
