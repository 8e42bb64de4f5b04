//! `gdb` and `perf` see the names and the lines of code that was compiled in the process.

use std::path::Path;
use std::process::Command;

const PROGRAM: &str = "export global @rounds: i64 = 300000000
export fn @spin(%n: i64) noinline {
entry:
  %slot: ptr = alloca i64
  jump loop(0)
loop(%i: i64):
  store.volatile %slot, %i  %next: i64 = add %i, 1  %more: bool = slt %next, %n  br %more, loop(%next), done
done:
  ret
}
fn @main() {
entry:
  %n: i64 = load @rounds
  call @spin(%n)
  print %n
  ret
}
";

fn output(folder: &Path, command: &mut Command) -> String {
    String::from_utf8_lossy(&irc_tests::c::run(command.current_dir(folder)).unwrap().stdout).into()
}

/// Gives `observe` a folder, and the words of a command that runs the program there.
fn with_each_backend(observe: impl Fn(&Path, &[&str])) {
    for backend in ["llvm", "cranelift"] {
        let (folder, irc) = (tempfile::tempdir().unwrap(), irc_tests::irc());
        std::fs::write(folder.path().join("spin.ir"), PROGRAM).unwrap();
        observe(
            folder.path(),
            &[irc.get_program().to_str().unwrap(), "run", "--native", "-g", "--backend", backend, "spin.ir"],
        );
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_at_a_line_and_shows_the_callers() {
    with_each_backend(|folder, command| {
        let steps = ["set breakpoint pending on", "break spin.ir:7", "run", "backtrace 2"].map(|step| ["-ex", step]);
        let mut gdb = Command::new("gdb");
        gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"])
            .args(steps.as_flattened())
            .arg("--args")
            .args(command);
        let said = output(folder, &mut gdb);
        assert!(said.contains("spin () at spin.ir:7") && said.contains("main () at spin.ir:14"), "{command:?}\n{said}");
    });
}

#[test]
#[ignore = "needs perf, and the right to profile"]
fn perf_finds_the_function_and_the_line() {
    with_each_backend(|folder, command| {
        let perf =
            |args: &[&str]| output(folder, Command::new("perf").args(args).env("IRC_PERF", folder).env("HOME", folder));
        perf(&[&["record", "-N", "-e", "cpu-clock:u", "-F", "200", "-k", "1", "-o", "raw"], command].concat());
        perf(&["inject", "--jit", "-i", "raw", "-o", "named"]);
        let report = perf(&["report", "-i", "named", "--stdio", "--symbols", "spin", "--sort", "symbol,srcline"]);
        assert!(
            report.lines().any(|line| line.contains("[.] spin") && line.contains("spin.ir:7")),
            "{command:?}\n{report}"
        );
    });
}
