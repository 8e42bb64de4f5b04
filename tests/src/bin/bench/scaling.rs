//! How the time and memory of irc's commands grow with their input, in each shape that tempts them to grow faster.

use crate::Selection;
use crate::timing::milliseconds;
use crate::usage::{Usage, in_turns, megabytes};
use irc_tests::c::{Build, Outcome, kept_directory};
use irc_tests::shapes::{SHAPES, Shape};

struct Task {
    /// The name that selects it.
    name: &'static str,
    args: &'static [&'static str],
    /// The first size. The others are ten and a hundred times as large.
    smallest: usize,
    tries: u32,
}

/// LLVM takes minutes on a million instructions, so objects start smaller.
const TASKS: [Task; 3] = [
    Task { name: "scaling-opt", args: &["opt", "-o", "/dev/null"], smallest: 10_000, tries: 3 },
    Task { name: "scaling-check", args: &["check"], smallest: 1000, tries: 3 },
    Task { name: "scaling-object", args: &["lower", "--emit", "obj", "-o", "/dev/null"], smallest: 200, tries: 1 },
];

pub fn growth(selection: &Selection) -> Outcome<()> {
    let build = Build::new(&kept_directory("bench").join("shapes"));
    for task in &TASKS {
        let selected = SHAPES.iter().filter(|shape| selection.includes(&["scaling", task.name, shape.name]));
        for (row, shape) in selected.enumerate() {
            if row == 0 {
                let [first, second, third] =
                    [1, 10, 100].map(|factor| format!("{}k", (task.smallest * factor) as f64 / 1000.0));
                let sizes =
                    format!("{:>12}{:>9}{:>9}", format!("at {first}"), format!("to {second}"), format!("to {third}"));
                println!("\n{:<18}{:>30}{:>30}\n{:<18}{sizes}{sizes}", task.name, "time", "peak memory", "");
            }
            measure(&build, task, shape)?;
        }
    }
    Ok(())
}

fn measure(build: &Build, task: &Task, shape: &Shape) -> Outcome<()> {
    let sizes = [1, 10, 100].map(|factor| task.smallest * factor);
    let paths = sizes.map(|size| build.path(&format!("{}.{size}.ir", shape.name)));
    for (path, size) in paths.iter().zip(sizes) {
        std::fs::write(path, (shape.write)(size)).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let commands = paths.map(|path| {
        let mut command = irc_tests::irc();
        command.args(task.args).args(["--jobs", "1"]).arg(path);
        command
    });
    let rounds = in_turns(task.tries, &commands)?;
    let factors = |of: fn(&Usage) -> f64| {
        let factor = |step: usize| rounds.median(|sizes| of(&sizes[step]) / of(&sizes[step - 1]));
        (1..sizes.len()).map(|step| format!("{:>8.1}×", factor(step))).collect::<String>()
    };
    println!(
        "{:<18}{:>12}{}{:>12}{}",
        shape.name,
        milliseconds(rounds.median(|[smallest, ..]| smallest.processor)),
        factors(|usage| usage.processor.as_secs_f64()),
        megabytes(rounds.median(|[smallest, ..]| smallest.peak_bytes)),
        factors(|usage| usage.peak_bytes as f64),
    );
    Ok(())
}
