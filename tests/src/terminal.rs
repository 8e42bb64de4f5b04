//! Running a command on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::{null, null_mut};

/// What a command shows when its standard output and error are a terminal.
pub fn on_terminal(mut command: Command) -> String {
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the name and the settings may be null, and each new descriptor gets one owner.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    // Copies are closed on `exec`, so that no other test's child holds the terminal open.
    command.stdout(terminal.try_clone().expect("a descriptor")).stderr(terminal.try_clone().expect("a descriptor"));
    drop(terminal);
    let mut child = command.env("TERM", "xterm").spawn().expect("the command starts");
    drop(command);
    let mut shown = Vec::new();
    // It ends in an error once the other side is closed.
    _ = screen.read_to_end(&mut shown);
    child.wait().expect("the command ends");
    String::from_utf8_lossy(&shown).into()
}
