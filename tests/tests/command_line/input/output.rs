//! Trouble with the output leaves no part of it, and harms no earlier one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Output};

/// Each command that writes a file. All write more than `ulimit -f 1` allows.
const WRITERS: [&str; 8] = [
    "fmt in.ir",
    "opt in.ir",
    "effects --json in.ir",
    "lower in.ir",
    "import in.ll",
    "build in.ir",
    "reduce in.ir --test 'grep -q print'",
    "completions bash",
];

/// A folder with inputs, an earlier output `out`, and room for temporary files.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new(text_length: usize) -> Self {
        let (folder, text) = (Folder(tempfile::tempdir().unwrap()), "x".repeat(text_length));
        fs::write(folder.0.path().join("in.ir"), format!("fn @main() {{ entry: print \"{text}\"  ret }}")).unwrap();
        fs::write(folder.0.path().join("in.ll"), "@c = constant [2000 x i8] zeroinitializer").unwrap();
        fs::write(folder.0.path().join("out"), "earlier").unwrap();
        folder
    }

    /// A shell in which `$IRC` is irc.
    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&self.0);
        shell.env("IRC", irc_tests::irc().get_program()).env("TMPDIR", self.0.path());
        shell
    }

    fn run(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn out(&self) -> String {
        fs::read_to_string(self.0.path().join("out")).unwrap()
    }

    #[track_caller]
    fn assert_fails_cleanly(&self, script: &str, cause: &str) {
        let output = self.run(script);
        let is_explained = String::from_utf8_lossy(&output.stderr).contains(cause);
        assert!(output.status.code() == Some(1) && is_explained, "{script}: {output:?}");
        assert_eq!((self.out().as_str(), self.count()), ("earlier", 3), "{script}");
    }
}

#[test]
fn a_full_disk() {
    let folder = Folder::new(2000);
    for command in WRITERS {
        folder.assert_fails_cleanly(&format!("ulimit -f 1; $IRC {command} -o out"), "File too large");
        folder.assert_fails_cleanly(&format!("$IRC {command} -o /dev/full"), "No space left");
        folder.assert_fails_cleanly(&format!("$IRC {command} -o - >/dev/full"), "No space left");
    }
    for command in ["run", "run --native"] {
        folder.assert_fails_cleanly(&format!("$IRC {command} in.ir >/dev/full"), "cannot write");
    }
}

#[test]
fn a_missing_folder() {
    let folder = Folder::new(1);
    for command in WRITERS {
        folder.assert_fails_cleanly(&format!("$IRC {command} -o absent/out"), "there is no folder absent");
    }
}

#[test]
fn bad_input() {
    Folder::new(1).assert_fails_cleanly("echo 'fn @broken(' | $IRC opt - -o out", "expected");
}

#[test]
fn a_link_and_an_open_file_are_written_through() {
    let folder = Folder::new(1);
    assert!(folder.run("ln -s out link && $IRC build in.ir -o link && test -L link && ./out").status.success());
    assert!(folder.run("echo first >out && $IRC fmt in.ir -o /dev/stdout >>out").status.success());
    assert!(folder.out().starts_with("first\nfn @main"));
}

#[test]
fn an_interrupt_while_writing() {
    const LENGTH: usize = 16 << 20;
    let folder = Folder::new(LENGTH);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let was_caught_writing = |_| {
            let mut irc = folder.shell("exec $IRC fmt in.ir -o out");
            // SAFETY: `signal` is safe between `fork` and `exec`. A shell turns SIGINT off for its background jobs.
            unsafe {
                irc.pre_exec(move || {
                    libc::signal(signal, libc::SIG_DFL);
                    Ok(())
                })
            };
            let mut irc = irc.spawn().unwrap();
            while irc.try_wait().unwrap().is_none() {
                if folder.count() > 3 {
                    // SAFETY: the child has not been waited for, so the id is still its own.
                    unsafe { libc::kill(irc.id() as i32, signal) };
                    break;
                }
            }
            let status = irc.wait().unwrap();
            assert!(folder.count() == 3 && (folder.out() == "earlier" || folder.out().len() > LENGTH));
            status.signal() == Some(signal)
        };
        assert!((0..50).any(was_caught_writing));
    }
}

#[test]
fn an_interrupt_while_linking() {
    let (folder, tools) = (Folder::new(1), tempfile::tempdir().unwrap());
    let linker = tools.path().join("cc");
    fs::write(&linker, "#!/bin/sh\nkill -TERM $PPID\n").unwrap();
    fs::set_permissions(&linker, fs::Permissions::from_mode(0o755)).unwrap();
    let output = folder.run(&format!("PATH={}:$PATH exec $IRC build in.ir -o out", tools.path().display()));
    assert_eq!((output.status.signal(), folder.out().as_str(), folder.count()), (Some(libc::SIGTERM), "earlier", 3));
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let folder = Folder::new(1);
    let endless = "fn @main() { entry: jump loop  loop: print 1  jump loop }";
    fs::write(folder.0.path().join("endless.ir"), endless).unwrap();
    let others = ["run endless.ir", "run --native endless.ir", "opt --help", "help opt"].map(String::from);
    for command in WRITERS.map(|command| format!("{command} -o -")).into_iter().chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.shell(&format!("$IRC {command}")).stdout(writer).output().unwrap();
        let is_quiet = output.stderr.is_empty() || output.stderr.starts_with(b"reduced to");
        assert!(output.status.success() && is_quiet, "{command}: {output:?}");
    }
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new(1);
    let contents = || ["in.ir", "in.ll"].map(|name| fs::read(folder.0.path().join(name)).unwrap());
    let before = contents();
    let commands = WRITERS.iter().filter(|command| !command.starts_with("fmt") && command.contains("in."));
    let commands = commands.map(|it| format!("{it} -o ./{}", if it.contains("in.ll") { "in.ll" } else { "in.ir" }));
    for command in commands.chain(["build - -o in.ir <in.ir".into()]) {
        folder.assert_fails_cleanly(&format!("$IRC {command}"), "it is an input");
        assert_eq!(contents(), before, "{command}");
    }
    assert!(folder.run("$IRC fmt in.ir -o in.ir").status.success());
    assert_ne!(contents(), before);
}
