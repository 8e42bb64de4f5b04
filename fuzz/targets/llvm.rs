//! Fuzzes with LLVM text.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| irc_fuzz::llvm_text(bytes));
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    irc_fuzz::mutate_input(bytes, size, most, seed, libfuzzer_sys::fuzzer_mutate)
});
