//! The LLVM in the Rust toolchain is enough. This has a process to itself, so that no other LLVM is loaded.

#[allow(dead_code, reason = "the tests of lowering use the rest")]
#[path = "lowering/support.rs"]
mod support;

use irc_ir::Host;
use irc_lower::{Emit, Llvm, LowerOptions, OnThrow};
use irc_tests::with;
use std::path::Path;
use std::process::Command;
use support::{lowered_with, run_object, succeed};

#[test]
fn the_toolchains_llvm_compiles_and_runs() {
    let sysroot = String::from_utf8(succeed(Command::new("rustc").args(["--print", "sysroot"])).stdout).unwrap();
    let entries = Path::new(sysroot.trim_end()).join("lib").read_dir().unwrap().map(Result::unwrap);
    let mut libraries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("libLLVM.so."));
    let llvm = Llvm::load_from(&libraries.next().expect("the toolchain has an LLVM").path()).unwrap();
    let source = "export global @divisor: i32 = 2
        fn @main() -> i32 { entry: %d: i32 = load @divisor  %q: i32 = sdiv 84, %d ret %q }";
    let text = lowered_with(source, &with!(LowerOptions::default(), on_throw: Some(OnThrow::Return)));
    // SAFETY: the program has no undefined behaviour.
    assert_eq!(unsafe { llvm.jit(&text).unwrap().run_main() }, Ok(42));
    assert_eq!(run_object(&llvm.compile(&text, Host::default(), Emit::Object).unwrap()).status.code(), Some(42));
}
