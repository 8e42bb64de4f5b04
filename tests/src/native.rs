//! Running a module's `@main`, in the interpreter or as machine code, to compare what it does.

use irc::lower::{Emit, Llvm, LowerOptions, lower};
use irc::{Ending, Host, Limits, Module, StopKind};
use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;

const THREW: i32 = 3;
/// A program that hangs must fail its test, and not the whole run.
const MOST_SECONDS: &str = "60";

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
    let named =
        |cpu: Option<&str>| LowerOptions { cpu: cpu.map(Into::into), ..Default::default() }.processor().unwrap();
    let wider = ["x86-64-v3", "x86-64-v4"]
        .into_iter()
        .filter(|&cpu| Host::default() == Host::X86_64 && cpu <= named(Some("native")));
    [named(None)].into_iter().chain(wider).collect()
}

/// Takes a resolved module.
pub fn interpret(module: &Module) -> Result<Behaviour, String> {
    let mut output = Vec::new();
    let status =
        match irc_analysis::run(module, module.main().ok_or("there is no @main")?, Limits::RUN, &mut output).ending {
            Ending::Returned(status) => status,
            Ending::Stopped(stop) if matches!(stop.kind, StopKind::Threw(_)) => THREW,
            Ending::Stopped(stop) => return Err(format!("the program {}", stop.kind.describe(module))),
        };
    Ok(Behaviour { status, output: String::from_utf8_lossy(&output).into() })
}

/// Builds an optimized module as `irc build` does, and runs it.
pub fn run_natively(module: &Module, options: &LowerOptions) -> Result<Behaviour, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let program = folder.path().join("program");
    irc::lower::link_executable(&object(module, options)?, &program).map_err(|error| error.to_string())?;
    finish(Command::new("timeout").arg(MOST_SECONDS).arg(program).output())
}

pub fn emulate_aarch64(module: &Module) -> Result<Behaviour, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let object = object(module, &LowerOptions { host: Host::Aarch64, ..LowerOptions::default() })?;
    std::fs::write(folder.path().join("program.o"), object).map_err(|error| error.to_string())?;
    finish(link_for_aarch64(folder.path())?.output())
}

/// Links the `program.o` in a folder with Debian's C library for AArch64, and gives the command that runs it.
fn link_for_aarch64(folder: &Path) -> Result<Command, String> {
    let flags = ["--target=aarch64-linux-gnu", "-static", "--ld-path=ld.lld-22", "program.o", "-lm", "-o", "program"];
    crate::c::run(Command::new("clang-22").args(flags).current_dir(folder))?;
    let mut command = Command::new("timeout");
    command.args([MOST_SECONDS, "qemu-aarch64"]).arg(folder.join("program"));
    Ok(command)
}

fn object(module: &Module, options: &LowerOptions) -> Result<Vec<u8>, String> {
    let text = lower(module, options).map_err(|errors| errors.to_string())?;
    LLVM.compile(&text, options.host, Emit::Object).map_err(|error| error.to_string())
}

fn finish(ran: std::io::Result<Output>) -> Result<Behaviour, String> {
    let ran = ran.map_err(|error| error.to_string())?;
    let status =
        ran.status.code().ok_or_else(|| format!("{}: {}", ran.status, String::from_utf8_lossy(&ran.stderr)))?;
    Ok(Behaviour { status, output: String::from_utf8_lossy(&ran.stdout).into() })
}
