//! `irc reduce`.

mod test_command;

use crate::flags::{Input, Output};
use crate::report::{Failure, Outcome, Progress, Status, say};
use crate::{files, signals};
use irc::{Diagnostic, Verdict};
use std::time::{Duration, Instant};
use test_command::TestCommand;

/// Shrink a module for as long as a command still passes on it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  irc reduce big.ir --test 'irc opt {} 2>&1 | grep -q internal' -o small.ir
  irc reduce big.ir --table gpu --test ./still-wrong.sh -o small.ir")]
pub struct Reduce {
    #[command(flatten)]
    input: Input,
    /// A shell command that exits with 0 while the fault is there; it gets the file in place of {}, or else last
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// How long a test may take before it counts as failed [default: ten times the first, and at least 2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number above 0")
}

impl Reduce {
    pub fn run(self) -> Outcome {
        let module = self.input.module(None)?;
        signals::holding_interrupts(|| {
            let test = TestCommand::new(&self.test, self.timeout)?;
            let mut search =
                Session { test, output: &self.output, tests: 0, best: None, progress: Progress::default() };
            let mut failure = None;
            irc::reduce(&module, &self.input.options(), |text| {
                search.judge(text).unwrap_or_else(|error| {
                    failure = Some(error);
                    Verdict::Stop
                })
            })?;
            let finished = search.finish();
            failure.map_or(finished, Err)
        })
    }
}

struct Session<'a> {
    test: TestCommand,
    output: &'a Output,
    tests: u64,
    /// The number of lines that the input has, and the smallest text that has passed.
    best: Option<(usize, String)>,
    progress: Progress,
}

impl Session<'_> {
    fn judge(&mut self, text: &str) -> Result<Verdict, Failure> {
        let (start, lines) = (Instant::now(), text.lines().count());
        let ending = self.test.run(text, self.best.is_none())?;
        self.tests += 1;
        if signals::is_interrupted() {
            return Ok(Verdict::Stop);
        }
        let passed = ending.is_some_and(|status| status.success());
        match &mut self.best {
            Some((_, best)) if passed => text.clone_into(best),
            Some(_) => {}
            None if passed => {
                self.best = Some((lines, text.into()));
                self.test.timeout.get_or_insert((start.elapsed() * 10).max(Duration::from_secs(2)));
            }
            None => return Err(self.not_interesting(ending).into()),
        }
        if passed && !files::is_stream(&self.output.path) {
            self.output.write(text)?;
        }
        if let Some((first, best)) = &self.best {
            self.progress.show(format_args!("{} of {first} lines left, at test {}", best.lines().count(), self.tests));
        }
        Ok(passed.into())
    }

    fn not_interesting(&self, ending: Option<std::process::ExitStatus>) -> Diagnostic {
        let ending = ending.map_or("ran out of time".into(), |status| format!("ended with {status}"));
        let error = Diagnostic::error(None, format!("the input is not interesting: the test {ending}"));
        let error = self.test.last_words().iter().fold(error, |error, line| error.note(format!("it said: {line}")));
        error.note("a test exits with 0 while the fault is there; it gets the module as `irc fmt` prints it")
    }

    fn finish(self) -> Outcome {
        drop(self.progress);
        let Some((first, best)) = self.best else { return Ok(Status::REFUSED) };
        if files::is_stream(&self.output.path) {
            self.output.write(&best)?;
        }
        let how = if signals::is_interrupted() { "interrupted at" } else { "reduced to" };
        say(&format!("{how} {} of {first} lines, after {} tests\n", best.lines().count(), self.tests));
        if best.is_empty() {
            say("the test passes even on an empty file; does it read the one that it is given?\n");
        }
        Ok(Status::DONE)
    }
}
