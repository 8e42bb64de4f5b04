//! The time and memory that irc and `opt -O2` take to optimize C libraries.

use crate::Selection;
use crate::timing::milliseconds;
use crate::usage::{in_turns, megabytes};
use irc_tests::c::{Build, Library, Outcome, kept_directory};
use std::process::Command;

const TRIES: u32 = 31;

pub fn compile_time(selection: &Selection) -> Outcome<()> {
    let selected = Library::ALL.into_iter().filter(|library| selection.includes(&["compile", library.name()]));
    for (row, library) in selected.enumerate() {
        if row == 0 {
            let rivals = format!("{:>12}{:>12}", "opt -O2", "irc opt");
            println!("\n{:<18}{:>38}{:>24}{:>16}", "to optimize", "time on one thread", "peak memory", "all threads");
            println!("{:<18}{rivals}{:>14}{rivals}{:>16}", "", "irc is faster", "are faster");
        }
        let build = Build::new(&kept_directory("bench").join(library.name()));
        let llvm = build.optimizable_llvm(&library.unit()?)?;
        let module = build.import(&llvm)?;
        let mut commands = [Command::new("opt-22"), irc_tests::irc(), irc_tests::irc()];
        commands[0].args(["-O2", "-S"]).arg(llvm).arg("-o").arg(build.path("timed.ll"));
        commands[1].args(["opt", "--jobs", "1"]).arg(&module).arg("-o").arg(build.path("timed.ir"));
        commands[2].arg("opt").arg(&module).arg("-o").arg(build.path("timed.ir"));
        let rounds = in_turns(TRIES, &commands)?;
        println!(
            "{:<18}{:>12}{:>12}{:>13.2}×{:>12}{:>12}{:>15.2}×",
            library.name(),
            milliseconds(rounds.median(|[peer, ..]| peer.processor)),
            milliseconds(rounds.median(|[_, own, _]| own.processor)),
            rounds.median(|[peer, own, _]| peer.processor.div_duration_f64(own.processor)),
            megabytes(rounds.median(|[peer, ..]| peer.peak_bytes)),
            megabytes(rounds.median(|[_, own, _]| own.peak_bytes)),
            rounds.median(|[_, own, shared]| own.clock.div_duration_f64(shared.clock)),
        );
    }
    Ok(())
}
