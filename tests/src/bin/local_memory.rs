//! Prints the local memory (PTX depot / `ptxas` frame) of irc's kernels beside that of clang's.

use irc_tests::local_memory::{USES, with_clang, with_irc};

fn main() {
    println!("| use | clang `-O3` | irc |\n|---|---|---|");
    for (name, description) in USES {
        let [clang, irc] = [with_clang(name), with_irc(name)].map(|used| format!("{} / {}", used.depot, used.frame));
        println!("| {description} | {clang} | {irc} |");
    }
}
