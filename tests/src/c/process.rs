//! Running tools, and the programs that they make.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

/// The error says which command failed, and how.
pub type Outcome<T> = Result<T, String>;

/// Runs a tool, which must succeed.
pub fn run(command: &mut Command) -> Outcome<Output> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}:\n{}", output.status, String::from_utf8_lossy(&output.stderr)));
    }
    Ok(output)
}

/// Runs a program, which must succeed, and returns its output. `None` if it had to be stopped at the limit.
pub fn execute(program: &Path, limit: Duration) -> Outcome<Option<Vec<u8>>> {
    let failed = |error: std::io::Error| format!("{}: {error}", program.display());
    // Files take any amount of output without being read meanwhile, which pipes do not.
    let (stdout, stderr) = (program.with_added_extension("stdout"), program.with_added_extension("stderr"));
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(File::create(&stdout).map_err(failed)?);
    let mut child = command.stderr(File::create(&stderr).map_err(failed)?).spawn().map_err(failed)?;
    let start = Instant::now();
    while start.elapsed() < limit {
        match child.try_wait().map_err(failed)? {
            Some(status) if status.success() => return fs::read(stdout).map(Some).map_err(failed),
            Some(status) => {
                let complaint = fs::read_to_string(stderr).unwrap_or_default();
                return Err(format!("{} ended with {status}:\n{complaint}", program.display()));
            }
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    child.kill().and_then(|()| child.wait()).map(|_| None).map_err(failed)
}
