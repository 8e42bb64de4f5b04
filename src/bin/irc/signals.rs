//! The signals that would end the process with work half done.

use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

/// A handler cannot be removed again, so these flags say what the handlers of interrupts do.
struct Interrupts {
    /// Whether an interrupt ends the process at once, as it does by default.
    are_fatal: Arc<AtomicBool>,
    /// The interrupt that is being deferred, or 0.
    pending: Arc<AtomicUsize>,
}

// Registering fails only for signals that cannot be handled, and these can.
static INTERRUPTS: LazyLock<Interrupts> = LazyLock::new(|| {
    let (are_fatal, pending) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)));
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
        _ = flag::register_conditional_default(signal, are_fatal.clone());
        _ = flag::register_usize(signal, pending.clone(), signal as usize);
    }
    Interrupts { are_fatal, pending }
});

/// Whether `nohup` or a shell has turned a signal off. It must then stay off.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action, this only reads the current one into a struct for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes a write past the limit on a file's size fail, as it does on a full disk.
pub fn survive_file_size_limit() {
    _ = flag::register(SIGXFSZ, Arc::default());
}

/// For native code, which does not check its writes and would print to a closed pipe for ever.
pub fn end_quietly_on_closed_pipe() {
    _ = flag::register_conditional_shutdown(SIGPIPE, 0, Arc::new(AtomicBool::new(true)));
}

/// Runs `work` with interrupts deferred, so that it can clean up. If one arrived, the process then ends by that signal.
pub fn holding_interrupts<T>(work: impl FnOnce() -> T) -> T {
    let is_outermost = INTERRUPTS.are_fatal.swap(false, Ordering::SeqCst);
    let result = work();
    INTERRUPTS.are_fatal.store(is_outermost, Ordering::SeqCst);
    if is_outermost && is_interrupted() {
        _ = low_level::emulate_default_handler(INTERRUPTS.pending.load(Ordering::SeqCst) as c_int);
    }
    result
}

/// Whether an interrupt is waiting for [`holding_interrupts`] to end.
pub fn is_interrupted() -> bool {
    INTERRUPTS.pending.load(Ordering::SeqCst) != 0
}

/// Ends a child that leads a process group, and all that it has started.
pub fn kill_group(leader: u32) {
    // SAFETY: it has no preconditions, and fails harmlessly if the group is gone.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}
