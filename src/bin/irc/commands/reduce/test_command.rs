//! Runs the user's test on a candidate.

use crate::report::Failure;
use crate::{files, signals};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

pub struct TestCommand {
    script: String,
    pub timeout: Option<Duration>,
    candidate: PathBuf,
    log: PathBuf,
    _scratch: tempfile::TempDir,
}

/// A path as a word of the shell. Most need no quotes, and so also work inside quotes of the user's own.
fn shell_word(path: &str) -> String {
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if is_plain { path.into() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

impl TestCommand {
    pub fn new(command: &str, timeout: Option<Duration>) -> Result<Self, Failure> {
        let scratch = files::scratch()?;
        let (candidate, log) = (scratch.path().join("candidate.ir"), scratch.path().join("log"));
        let file = shell_word(&candidate.to_string_lossy());
        let script = if command.contains("{}") { command.replace("{}", &file) } else { format!("{command} {file}") };
        Ok(Self { script, timeout, candidate, log, _scratch: scratch })
    }

    /// Gives no status if the test ran out of time, or irc was interrupted.
    pub fn run(&self, text: &str, is_logged: bool) -> Result<Option<ExitStatus>, Failure> {
        files::written(self.candidate.display(), fs::write(&self.candidate, text))?;
        let ending = self.start(is_logged).and_then(|child| self.wait(child));
        ending.map_err(|error| Failure::message(format!("cannot run the test: {error}")))
    }

    fn start(&self, is_logged: bool) -> io::Result<Child> {
        let mut shell = Command::new("sh");
        // The test gets its own process group, so that everything it starts can be ended with it.
        shell.args(["-c", &self.script]).process_group(0);
        shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if is_logged {
            let log = File::create(&self.log)?;
            shell.stdout(log.try_clone()?).stderr(log);
        }
        shell.spawn()
    }

    fn wait(&self, mut child: Child) -> io::Result<Option<ExitStatus>> {
        const POLL: Duration = Duration::from_millis(20);
        let (start, leader, (sender, endings)) = (Instant::now(), child.id(), mpsc::channel());
        std::thread::scope(|scope| {
            scope.spawn(move || sender.send(child.wait()));
            while !signals::is_interrupted() && self.timeout.is_none_or(|timeout| start.elapsed() < timeout) {
                if let Ok(ending) = endings.recv_timeout(POLL) {
                    return ending.map(Some);
                }
            }
            signals::kill_group(leader);
            Ok(None)
        })
    }

    /// The last lines that the logged run wrote.
    pub fn last_words(&self) -> Vec<String> {
        const SHOWN: usize = 10;
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        log.lines().skip(log.lines().count().saturating_sub(SHOWN)).map(Into::into).collect()
    }
}
