//! Wraps a run of the optimizer: shows progress while it runs, and writes files that reproduce an internal error.

use crate::report::{Failure, Progress};
use irc::explain::{Format, list_rules};
use irc::ir::Keyword;
use irc::{Colour, Errors, Extraction, Level, Module, OptOptions, Options, RuleSet, Severity, Topic};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

/// Says what is going on, in the line of progress.
pub type Announce = Arc<dyn Fn(String) + Send + Sync>;

/// Does some work, and if that takes long enough to be noticed, shows on a terminal what it last announced.
fn with_progress<T>(work: impl FnOnce(Announce) -> T) -> T {
    let (start, latest, (running, stopped)) =
        (Instant::now(), Arc::new(Mutex::new(String::new())), mpsc::channel::<()>());
    let shared = latest.clone();
    let tick = move || {
        let (mut progress, mut pause) = (Progress::default(), Duration::from_millis(500));
        while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
            _ = shared.lock().map(|text| progress.show(format_args!("{text} ({} s)", start.elapsed().as_secs())));
            pause = Duration::from_millis(100);
        }
    };
    let ticker = io::stderr().is_terminal().then(|| thread::Builder::new().spawn(tick).ok()).flatten();
    let result = work(Arc::new(move |text| _ = latest.lock().map(|mut latest| *latest = text)));
    drop(running);
    _ = ticker.map(thread::JoinHandle::join);
    result
}

/// Does some work that optimizes `source`.
pub fn guarded<T>(
    source: &Module,
    options: &Options,
    work: impl FnOnce(&Module, &Options) -> Result<T, Errors>,
) -> Result<T, Failure> {
    guarded_announcing(source, options, |announce| {
        let mut options = options.clone();
        announce("resolving calls and inferring effects".into());
        options.opt.progress = Some(Arc::new(move |irc::Progress { done, total, .. }| {
            announce(format!("optimizing: {done} of {total} functions"))
        }));
        work(source, &options)
    })
}

/// Like [`guarded`], for work that reports its own progress.
pub fn guarded_announcing<T>(
    source: &Module,
    options: &Options,
    work: impl FnOnce(Announce) -> Result<T, Errors>,
) -> Result<T, Failure> {
    // The library turns a panic into an error. The hook only adds where in irc's source it happened.
    let (usual, origin) = (panic::take_hook(), Arc::new(Mutex::new(None)));
    let shared = origin.clone();
    panic::set_hook(Box::new(move |panic| {
        _ = shared.lock().map(|mut first| _ = first.get_or_insert(Origin::of(panic)))
    }));
    let result = with_progress(|announce| panic::catch_unwind(panic::AssertUnwindSafe(|| work(announce))));
    panic::set_hook(usual);
    let origin = origin.lock().ok().and_then(|mut origin| origin.take());
    let mut errors: Vec<irc::Diagnostic> = match result {
        Ok(Ok(done)) => return Ok(done),
        Ok(Err(errors)) => errors.into(),
        Err(_) => {
            let error = irc::Code::Internal.error(None, "irc failed outside the optimizer's passes");
            vec![origin.iter().fold(error, |error, origin| error.note(&origin.message))]
        }
    };
    if let Some(last) = errors.iter_mut().rfind(|error| error.severity == Severity::Internal) {
        let repeat = match write_reproducer(source, options) {
            Ok(path) => {
                format!("this is a fault in irc; {} repeats it, with the command on its first line", path.display())
            }
            Err(error) => format!("this is a fault in irc; no file could be written to repeat it: {error}"),
        };
        let notes = origin.map(|origin| format!("at {}", origin.place)).into_iter().chain([repeat]);
        *last = notes.fold(last.clone(), irc::Diagnostic::note);
    }
    Err(Failure::Refused(errors))
}

struct Origin {
    message: String,
    place: String,
}

impl Origin {
    fn of(panic: &panic::PanicHookInfo) -> Self {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        Self { message: panic.payload_as_str().unwrap_or("it panicked").into(), place }
    }
}

/// Writes the module, and any rules that were added, to a new temporary folder.
fn write_reproducer(source: &Module, options: &Options) -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("irc-fault-").tempdir()?.keep();
    let (mut words, mut added, built_in) = (flags(options), options.opt.rules.clone(), RuleSet::default());
    let has = |set: &RuleSet, name: &str| set.rules().any(|rule| rule.name == name);
    let disabled = built_in.rules().filter(|rule| !has(&options.opt.rules, &rule.name));
    words.extend(disabled.map(|rule| format!("--disable-rule={}", rule.name)));
    added.retain(|rule| !has(&built_in, &rule.name));
    if added.rules().next().is_some() {
        fs::write(folder.join("added.rules"), list_rules(&added, Format::Text(Colour::Off)))?;
        words.push("--rules=added.rules".into());
    }
    let (path, version) = (folder.join("input.ir"), env!("CARGO_PKG_VERSION"));
    let head =
        format!("// irc opt {} input.ir\n// Written by irc {version} after an internal error.\n", words.join(" "));
    fs::write(&path, head + &irc::print(source)).map(|()| path)
}

/// The flags that give these options.
fn flags(options: &Options) -> Vec<String> {
    let OptOptions { level, eval, fuel, passes, extraction, boundary, verify_each, watch, .. } = &options.opt;
    let level = match level {
        Level::Resolve => 0,
        Level::Saturate => 3,
        _ => 2,
    };
    let passes = passes.as_ref().map(|passes| passes.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(","));
    let table = options.tables.table.as_ref().map(|name| name.replace(char::is_control, "?").replace('\'', "'\\''"));
    let switches = [
        (options.ignore_promises, "--ignore-promises"),
        (!boundary, "--no-boundary"),
        (*verify_each, "--verify-each"),
        (*extraction == Extraction::Worst, "--extract=worst"),
        (Topic::ALL.iter().any(|&topic| watch.has(topic)), "--html=/dev/null --egraph=/dev/null"),
    ];
    let mut words = vec![format!("-O{level} --eval={eval} --fuel={fuel} --device={}", options.tables.device)];
    words.extend(table.map(|name| format!("--table='{name}'")));
    words.extend(passes.map(|passes| format!("--passes={passes}")));
    words.extend(switches.into_iter().filter(|switch| switch.0).map(|switch| switch.1.into()));
    words
}
