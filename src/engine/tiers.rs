//! The thread that makes LLVM's code while Cranelift's is running.

use super::objects::Objects;
use crate::Part;
use irc_ir::{Code, Errors};
use irc_loader::{Linking, WeakImage};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, PoisonError, RwLock, mpsc};
use std::thread::JoinHandle;

enum Task {
    Replace {
        part: Arc<Part>,
        image: WeakImage,
        linking: Linking,
    },
    /// Answers with the errors so far, once all earlier tasks are done.
    Report(mpsc::Sender<Errors>),
}

pub(super) struct Background {
    tasks: Option<mpsc::Sender<Task>>,
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    pub fn start(objects: Arc<Objects>) -> Result<Self, Errors> {
        let ((sender, tasks), is_cancelled) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let is_over = is_cancelled.clone();
        let work = move || {
            let mut errors = Vec::new();
            for task in tasks.into_iter().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                match task {
                    Task::Replace { part, image, linking } => {
                        let replaced =
                            irc_ir::catch_panic("optimizing code", || replace(&objects, &part, &image, &linking));
                        // One cause, such as a missing LLVM, would otherwise be kept once for every part.
                        errors = replaced.err().map_or(errors, |latest: Errors| latest.iter().cloned().collect());
                    }
                    Task::Report(answer) => _ = answer.send(std::mem::take(&mut errors).into()),
                }
            }
        };
        let thread = std::thread::Builder::new().name("irc-tiers".into()).stack_size(8 << 20).spawn(work);
        let thread = thread
            .map_err(|error| Code::Limit.error(None, format!("cannot start a thread to optimize on: {error}")))?;
        Ok(Self { tasks: Some(sender), is_cancelled, thread: Some(thread) })
    }

    pub fn replace(&self, part: Arc<Part>, image: WeakImage, linking: Linking) {
        _ = EXIT_WATCH.try_with(|_| ());
        self.send(Task::Replace { part, image, linking });
    }

    fn send(&self, task: Task) {
        _ = self.tasks.as_ref().map(|tasks| tasks.send(task));
    }

    /// The answer comes once all that was asked for before has been done.
    pub fn report(&self) -> mpsc::Receiver<Errors> {
        let (sender, answer) = mpsc::channel();
        self.send(Task::Report(sender));
        answer
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.tasks = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn replace(objects: &Objects, part: &Part, image: &WeakImage, linking: &Linking) -> Result<(), Errors> {
    let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
    if *is_exiting || image.upgrade().is_none() {
        return Ok(());
    }
    objects.llvm()?;
    static FIRST_USE: Once = Once::new();
    FIRST_USE.call_once(stop_at_exit);
    let object = objects.compile(part)?;
    // SAFETY: both objects are compilations of one part. It is neither pinned nor on an accelerator, so it has no library and
    // no private variable.
    image.upgrade().map_or(Ok(()), |image| unsafe { image.replace(&object, linking) }).map_err(irc_lower::not_loaded)
}

/// It is read-locked while LLVM works in the background. LLVM would crash if `exit` destroyed its static objects under it.
static IS_EXITING: RwLock<bool> = RwLock::new(false);

/// Has `exit` wait for LLVM's work, and allow no more, before it destroys the objects that exist by now.
fn stop_at_exit() {
    extern "C" fn stop() {
        *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
    // SAFETY: the handler only takes a lock.
    unsafe { libc::atexit(stop) };
}

/// LLVM makes some static objects only as it works, and `exit` would destroy those before it ran an earlier handler. But `exit`
/// first drops the thread-locals of its thread, so this can register the handler again, as the latest.
struct ExitWatch;

impl Drop for ExitWatch {
    fn drop(&mut self) {
        let _idle = IS_EXITING.write().unwrap_or_else(PoisonError::into_inner);
        stop_at_exit();
    }
}

thread_local! {
    static EXIT_WATCH: ExitWatch = const { ExitWatch };
}
