//! Running a module's `@main`, in the interpreter or as machine code, to compare what it does.

use crate::with;
use irc::lower::{Backend, Emit, Jit, Llvm, LowerOptions, lower};
use irc::{Ending, Host, Limits, Module, StopKind};
use irc_ir::Opaque;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output};
use std::sync::LazyLock;

const THREW: i32 = 3;
/// A program that hangs must fail its test, and not the whole run.
const MOST_SECONDS: u32 = 60;

static LLVM: LazyLock<Llvm> = LazyLock::new(|| Llvm::load().unwrap_or_else(|error| panic!("{error}")));

#[derive(PartialEq, Debug)]
pub struct Behaviour {
    pub status: i32,
    pub output: String,
}

impl Behaviour {
    /// `way` says how the other was found.
    pub fn compare(&self, way: &str, found: Result<Behaviour, String>) -> Result<(), String> {
        match found {
            Ok(found) if found == *self => Ok(()),
            Ok(found) => Err(format!("{way}: {found:?} in place of {self:?}")),
            Err(error) => Err(format!("{way}: {error}")),
        }
    }
}

/// One processor for each width of vectors that this machine has.
pub fn processors() -> Vec<&'static str> {
    let named = |cpu: Option<&str>| with!(LowerOptions::default(), cpu: cpu.map(Into::into)).processor().unwrap();
    let wider = ["x86-64-v3", "x86-64-v4"]
        .into_iter()
        .filter(|&cpu| Host::default() == Host::X86_64 && cpu <= named(Some("native")));
    [named(None)].into_iter().chain(wider).collect()
}

/// Takes a resolved module.
pub fn interpret(module: &Module) -> Result<Behaviour, String> {
    let module = module.inner();
    let mut output = Vec::new();
    let status =
        match irc_interp::run(module, module.main().ok_or("there is no @main")?, Limits::RUN, &mut output).ending {
            Ending::Returned(status) => status,
            Ending::Stopped(stop) if matches!(stop.kind, StopKind::Threw(_)) => THREW,
            Ending::Stopped(stop) => return Err(format!("the program {}", stop.kind.describe(module))),
        };
    Ok(Behaviour { status, output: String::from_utf8_lossy(&output).into() })
}

/// An optimized module as machine code in this process.
pub struct Loaded(Jit);

impl Loaded {
    pub fn new(module: &Module, options: &LowerOptions) -> Result<Self, String> {
        Self::by(Backend::Llvm, module, options)
    }

    /// The same without LLVM's optimizer, which takes most of the time.
    pub fn unoptimized(module: &Module, options: &LowerOptions) -> Result<Self, String> {
        let text = lower(module, options).map_err(|errors| errors.to_string())?;
        let text = text.replace(" alwaysinline", "").replace("attributes #0 = {", "attributes #0 = { noinline optnone");
        LLVM.jit(&text).map(Self).map_err(|error| error.to_string())
    }

    pub fn by_cranelift(module: &Module, options: &LowerOptions) -> Result<Self, String> {
        Self::by(Backend::Cranelift, module, options)
    }

    fn by(backend: Backend, module: &Module, options: &LowerOptions) -> Result<Self, String> {
        irc::lower::jit(module, options, backend).map(Self).map_err(|errors| errors.to_string())
    }

    /// Gives an exported `i64` the value that it has in later runs.
    pub fn set(&self, global: &str, value: u64) -> Result<(), String> {
        // SAFETY: the caller names a variable of this type, and no code is running.
        self.0.address(global).map(|address| unsafe { address.cast::<u64>().write(value) }).map_err(|it| it.to_string())
    }

    /// Runs `@main` in a child process, so that each run starts afresh, and a throw or a crash ends only that.
    pub fn run(&self) -> Result<Behaviour, String> {
        let main = self.0.address("main").map_err(|error| error.to_string())?;
        let mut streams = [(); 2].map(|()| tempfile::tempfile().expect("there is a temporary file"));
        let mut status = 0;
        // SAFETY: the child runs only the program, which has no undefined behaviour, and C's library, which `fork` leaves usable.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(MOST_SECONDS);
                on_exit(skip_inherited_exit_handlers, std::ptr::null_mut());
                (1..).zip(&streams).for_each(|(number, file)| _ = libc::dup2(file.as_raw_fd(), number));
                libc::exit(std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> i32>(main)());
            }
            assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child, "{}", std::io::Error::last_os_error());
        }
        let [stdout, stderr] = streams.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes).expect("the file can be read")
        });
        finish(Ok(Output { status: ExitStatus::from_raw(status), stdout, stderr }))
    }
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(i32, *mut libc::c_void), argument: *mut libc::c_void) -> i32;
}

/// A forked child inherits LLVM's static destructors, which take far longer than the program under test.
extern "C" fn skip_inherited_exit_handlers(status: i32, _: *mut libc::c_void) {
    // SAFETY: a null stream means all streams, and the process was about to end.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status);
    }
}

pub fn emulate_aarch64(module: &Module) -> Result<Behaviour, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let text = lower(module, &with!(LowerOptions::default(), host: Host::Aarch64)).map_err(|it| it.to_string())?;
    let object = LLVM.compile(&text, Host::Aarch64, Emit::Object).map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join("program.o"), object).map_err(|error| error.to_string())?;
    finish(link_for_aarch64(folder.path())?.output())
}

/// Links the `program.o` in a folder with Debian's C library for AArch64, and gives the command that runs it.
fn link_for_aarch64(folder: &Path) -> Result<Command, String> {
    let flags = ["--target=aarch64-linux-gnu", "-static", "--ld-path=ld.lld-22", "program.o", "-lm", "-o", "program"];
    crate::c::run(Command::new("clang-22").args(flags).current_dir(folder))?;
    let mut command = Command::new("timeout");
    command.args([&MOST_SECONDS.to_string(), "qemu-aarch64"]).arg(folder.join("program"));
    Ok(command)
}

fn finish(ran: std::io::Result<Output>) -> Result<Behaviour, String> {
    let ran = ran.map_err(|error| error.to_string())?;
    let status =
        ran.status.code().ok_or_else(|| format!("{}: {}", ran.status, String::from_utf8_lossy(&ran.stderr)))?;
    Ok(Behaviour { status, output: String::from_utf8_lossy(&ran.stdout).into() })
}
