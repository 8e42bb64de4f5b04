//! Keeps LLVM's fatal errors from ending the process.
//!
//! LLVM calls a handler and then aborts, and it is not built to be unwound. So its work runs on a thread of its own, and
//! the handler reports the error and never returns. That thread and its memory are lost, but the embedder goes on.

use super::api::Api;
use super::error::LlvmError;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::{Mutex, PoisonError, mpsc};

/// LLVM recurses on the depth of expressions. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 64 << 20;

type Report = Box<dyn FnOnce(String)>;

thread_local! {
    /// The callback that reports a fatal error to the thread that waits for this one.
    static WAITING: Cell<Option<Report>> = const { Cell::new(None) };
}

/// Runs `work` on a thread of its own, and gives its result or the fatal error that it met.
pub(super) fn contain<T: Send + 'static>(api: &Api, work: impl FnOnce() -> T + Send + 'static) -> Result<T, LlvmError> {
    install_handler(api);
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().name("irc-llvm".into()).stack_size(STACK_BYTES).spawn(move || {
        let on_error = sender.clone();
        WAITING.set(Some(Box::new(move |reason| _ = on_error.send(Err(LlvmError::Failed(reason))))));
        _ = sender.send(Ok(work()));
    });
    thread.map_err(|error| LlvmError::Failed(format!("there is no thread for it to run on: {error}")))?;
    receiver.recv().unwrap_or_else(|_| Err(LlvmError::Failed("its thread ended early".into())))
}

fn install_handler(api: &Api) {
    /// The loaded LLVMs in which the handler is installed. Installing it twice is an error.
    static SERVED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let (mut served, install) =
        (SERVED.lock().unwrap_or_else(PoisonError::into_inner), api.LLVMInstallFatalErrorHandler);
    if !served.contains(&(install as usize)) {
        served.push(install as usize);
        // SAFETY: the handler has the type that LLVM asks for, and lives as long as the process.
        unsafe { install(on_fatal_error) };
    }
}

unsafe extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM gives a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end().to_owned();
    let Some(report) = WAITING.take() else {
        // Another user of this LLVM is about to abort. Without the handler, LLVM would have printed this line itself.
        _ = writeln!(std::io::stderr(), "LLVM ERROR: {reason}");
        return;
    };
    report(reason);
    loop {
        std::thread::park();
    }
}
