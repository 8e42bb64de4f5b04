//! The collector beside `malloc` and `free`.

use crate::Selection;
use crate::timing::milliseconds;
use crate::usage::{in_turns, megabytes};
use irc_tests::c::{Build, Outcome, kept_directory, run};
use std::path::Path;
use std::process::Command;

pub fn cost_of_objects(selection: &Selection) -> Outcome<()> {
    if !selection.includes(&["objects"]) {
        return Ok(());
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("objects");
    let build = Build::new(&kept_directory("bench").join("objects"));
    let programs = [build.path("peer"), build.path("own")];
    run(Command::new("clang-22").arg("-O2").arg(folder.join("trees.c")).arg("-o").arg(&programs[0]))?;
    run(irc_tests::irc().arg("build").arg(folder.join("trees.ir")).arg("-o").arg(&programs[1]))?;
    let mut commands = programs.map(Command::new);
    if run(&mut commands[0])?.stdout != run(&mut commands[1])?.stdout {
        return Err("the programs that build trees differ in output".into());
    }
    let rounds = in_turns(3, &commands)?;
    let [peer_time, own_time] = [0, 1].map(|rival| milliseconds(rounds.median(|usages| usages[rival].processor)));
    let [peer_peak, own_peak] = [0, 1].map(|rival| megabytes(rounds.median(|usages| usages[rival].peak_bytes)));
    let ratio = rounds.median(|[peer, own]| own.processor.div_duration_f64(peer.processor));
    println!("\n{:<16}{:>12}{:>12}{:>10}{:>12}{:>12}", "objects", "C", "irc", "time", "peak of C", "of irc");
    println!("{:<16}{peer_time:>12}{own_time:>12}{ratio:>9.2}×{peer_peak:>12}{own_peak:>12}", "binary trees");
    Ok(())
}
