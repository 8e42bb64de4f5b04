//! A few random programs. The `csmith` binary of this package runs many.

use irc_tests::c::csmith::{Verdict, compare};
use irc_tests::c::{Build, kept_directory};

/// Their programs end at once, so none is skipped.
const SEEDS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

#[test]
#[ignore = "needs csmith, clang-22 and llc-22"]
fn random_programs_print_clangs_checksum() {
    let modes: [&[&str]; 3] = [&["--verify-each"], &["-O3"], &["--extract", "worst"]];
    let build = Build::new(&kept_directory("seeds"));
    for seed in SEEDS {
        let verdict = compare(&build, seed, &modes).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        assert_eq!(verdict, Verdict::Agrees, "seed {seed}");
    }
}
