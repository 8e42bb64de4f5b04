//! Random kernels do the same however they are run. The `random_kernels` binary of this package tries more seeds.

use irc_tests::random_kernels::{check, check_for_gpus, check_under_qemu, program};

fn passes(check: fn(&str) -> Result<(), String>, seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        check(&program(seed)).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn the_interpreter_the_legalized_module_and_native_code_agree() {
    passes(check, 0..40);
}

#[test]
#[ignore = "needs clang-22, ld.lld-22, qemu-aarch64 and a C library for AArch64"]
fn they_agree_on_aarch64() {
    passes(check_under_qemu, 40..50);
}

#[test]
fn llvm_compiles_them_for_gpus() {
    passes(check_for_gpus, 50..70);
}
