//! Runs Z3 on batches of queries.

use crate::c::run;
use std::fmt::Write;
use std::process::Command;

/// Z3's own count of its work on one query. Unlike a time limit, it gives the same answers on any machine.
const RESOURCE_LIMIT: u64 = 20_000_000;
const PROCESSES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Answer {
    Satisfiable,
    Unsatisfiable,
    TimedOut,
}

/// Each query is a list of declarations and assertions.
pub fn solve(queries: &[String]) -> Vec<Answer> {
    let share = |first: usize| solve_in_one_process(queries.iter().skip(first).step_by(PROCESSES));
    let shares = std::thread::scope(|scope| {
        let workers: [_; PROCESSES] = std::array::from_fn(|first| scope.spawn(move || share(first)));
        workers.map(|worker| worker.join().expect("z3 answers"))
    });
    (0..queries.len()).map(|position| shares[position % PROCESSES][position / PROCESSES]).collect()
}

fn solve_in_one_process<'q>(queries: impl Iterator<Item = &'q String>) -> Vec<Answer> {
    let mut script = String::new();
    for query in queries {
        let check = format!("(set-option :rlimit {RESOURCE_LIMIT})\n(check-sat-using default)\n(set-option :rlimit 0)");
        writeln!(script, "(push)\n{query}{check}\n(pop)").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let output = run(Command::new("z3").arg("-smt2").arg(file.path())).unwrap_or_else(|error| panic!("{error}"));
    let answer = |line: &str| match line {
        "sat" => Answer::Satisfiable,
        "unsat" => Answer::Unsatisfiable,
        "unknown" => Answer::TimedOut,
        _ => panic!("z3 says: {line}"),
    };
    String::from_utf8_lossy(&output.stdout).lines().map(answer).collect()
}
