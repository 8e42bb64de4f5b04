//! Random kernels, aimed at the mistakes that a vectorizer across threads can make.
//!
//! Each program fills some buffers, launches one small kernel, and prints checksums. It has no undefined behaviour and no
//! data race, and what it prints does not depend on the order of threads, so every way to run it must print the same.
//! These invariants see to that:
//!
//! - Each value, and the control flow at each point, has a known `Spread`. A barrier stands only where
//!   the whole block arrives, and a shuffle only where the whole warp does.
//! - A thread writes only elements that it owns, except with atomics that commute and whose results are not used. The
//!   block's tile is shared in phases, with a barrier between any two.
//! - An index has a known bound, and each buffer is made just long enough for its indices.
//! - A NaN is replaced before its bits can be seen.
//!
//! Each thread keeps a running sum, which it stores at its end. A value that nothing has used when it goes out of scope is
//! added to that sum, so that little of the kernel is dead.

mod branches;
mod builder;
mod calls;
mod check;
mod expressions;
mod guards;
mod host;
mod indices;
mod kernel;
mod loops;
mod memory;
mod plan;
mod shuffles;
mod throws;
mod tile;
mod types;

pub use check::{check, check_for_gpus, check_quickly, check_under_qemu};

/// The text of the program that a seed stands for.
pub fn program(seed: u64) -> String {
    let mut generator = builder::Generator::new(seed);
    generator.kernel();
    generator.main();
    format!("// Random kernel {seed}, with {:?}.\n{}", generator.plan.features, generator.items)
}

/// One program that does what those of several seeds do, in turn. They then share the time that the runtime takes to compile.
pub fn programs(seeds: std::ops::Range<u64>) -> String {
    let items = regex::Regex::new(r"(@\w+|\bRecord\b|\bState\b)").expect("the pattern is valid");
    let renamed = seeds.clone().map(|seed| items.replace_all(&program(seed), format!("${{1}}_{seed}")).into_owned());
    let calls = String::from_iter(seeds.map(|seed| format!("  call @main_{seed}()\n")));
    format!("{}\nfn @main() {{\nentry:\n{calls}  ret\n}}\n", Vec::from_iter(renamed).join("\n"))
}
