//! How the time and memory of `irc opt` grow with its input, in each shape that tempts them to grow faster.

use crate::Selection;
use crate::timing::milliseconds;
use crate::usage::{Usage, in_turns, megabytes};
use irc_tests::c::{Build, Outcome, kept_directory};
use irc_tests::shapes::SHAPES;

const SIZES: [usize; 3] = [10_000, 100_000, 1_000_000];
const TRIES: u32 = 5;

pub fn growth(selection: &Selection) -> Outcome<()> {
    let build = Build::new(&kept_directory("bench").join("shapes"));
    let selected = SHAPES.iter().filter(|shape| selection.includes(&["scaling", shape.name]));
    for (row, shape) in selected.enumerate() {
        if row == 0 {
            let sizes = format!("{:>12}{:>9}{:>9}", "at 10k", "to 100k", "to 1M");
            println!("\n{:<18}{:>30}{:>30}\n{:<18}{sizes}{sizes}", "growth", "time", "peak memory", "");
        }
        let paths = SIZES.map(|size| build.path(&format!("{}.{size}.ir", shape.name)));
        for (path, size) in paths.iter().zip(SIZES) {
            std::fs::write(path, (shape.write)(size)).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        let commands = paths.map(|path| {
            let mut command = irc_tests::irc();
            command.args(["opt", "--jobs", "1"]).arg(path).arg("-o").arg(build.path("optimized.ir"));
            command
        });
        let rounds = in_turns(TRIES, &commands)?;
        let factors = |of: fn(&Usage) -> f64| {
            let factor = |step: usize| rounds.median(|sizes| of(&sizes[step]) / of(&sizes[step - 1]));
            (1..SIZES.len()).map(|step| format!("{:>8.1}×", factor(step))).collect::<String>()
        };
        println!(
            "{:<18}{:>12}{}{:>12}{}",
            shape.name,
            milliseconds(rounds.median(|[smallest, ..]| smallest.processor)),
            factors(|usage| usage.processor.as_secs_f64()),
            megabytes(rounds.median(|[smallest, ..]| smallest.peak_bytes)),
            factors(|usage| usage.peak_bytes as f64),
        );
    }
    Ok(())
}
