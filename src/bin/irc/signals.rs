//! The signals that would end the process with work half done.

use libc::{c_int, sighandler_t};
use std::sync::atomic::{AtomicI32, Ordering};

const INTERRUPTS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// The interrupt that is being held off, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Returns the handler that it replaces.
fn handle(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: this file's handlers only store to an atomic or call `_exit`, both of which are safe in one.
    unsafe { libc::signal(signal, handler) }
}

/// Makes a write past the limit on a file's size fail, as it does on a full disk.
pub fn survive_file_size_limit() {
    handle(libc::SIGXFSZ, libc::SIG_IGN);
}

/// For native code, which does not check its writes and would print to a closed pipe for ever.
pub fn end_quietly_on_closed_pipe() {
    extern "C" fn end(_: c_int) {
        // SAFETY: it may be called at any time.
        unsafe { libc::_exit(0) }
    }
    handle(libc::SIGPIPE, end as extern "C" fn(c_int) as sighandler_t);
}

/// Runs `work` with interrupts held off, so that it can clean up. If one came, the process then ends by it.
pub fn holding_interrupts<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn hold(signal: c_int) {
        PENDING.store(signal, Ordering::Relaxed);
    }
    let earlier = INTERRUPTS.map(|signal| (signal, handle(signal, hold as extern "C" fn(c_int) as sighandler_t)));
    // What `nohup` or a shell has turned off stays off.
    for (signal, handler) in earlier.into_iter().filter(|entry| entry.1 == libc::SIG_IGN) {
        handle(signal, handler);
    }
    let result = work();
    for (signal, handler) in earlier {
        handle(signal, handler);
    }
    if is_interrupted() {
        // SAFETY: it has no preconditions. Inside another call of this function, the signal is held off again.
        unsafe { libc::raise(PENDING.load(Ordering::Relaxed)) };
    }
    result
}

/// Whether an interrupt waits for [`holding_interrupts`] to end.
pub fn is_interrupted() -> bool {
    PENDING.load(Ordering::Relaxed) != 0
}

/// Ends a child that leads a process group, and all that it has started.
pub fn kill_group(leader: u32) {
    // SAFETY: it has no preconditions, and fails harmlessly if the group is gone.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}
