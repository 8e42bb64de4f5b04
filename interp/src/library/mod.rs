//! The part of the C library that the interpreter has. `docs/guides/importing.md` lists it.
//!
//! Every access goes through the interpreter's own checks. A run is repeatable: files are written to memory, and the clock
//! advances only when it is read. The machine has one core.

mod control;
mod files;
mod format;
mod heap;
mod math;
mod options;
mod runtime;
mod scan;
mod strings;
mod time;

use super::code::{FIRST_PARAM, Reg};
use super::execute::Pause;
use super::machine::{State, World};
use super::memory::Pointer;
use super::stop::StopKind;
use irc_ir::{FuncId, Linkage, Module, Signature, Symbol, Type};
use rustc_hash::FxHashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

type Step<T = ()> = Result<T, StopKind>;

/// Gives the contents of a file.
pub type ReadFile = Arc<dyn Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync>;

/// What an interpreted program sees of the world.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Environment {
    /// The arguments of `@main`, after the program's name.
    pub arguments: Vec<OsString>,
    /// Reads a file that the program opens, or `/dev/stdin` for its standard input. Without it there are no files.
    pub read_file: Option<ReadFile>,
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("arguments", &self.arguments).finish_non_exhaustive()
    }
}

/// The state of the library.
#[derive(Default)]
pub(super) struct Process {
    /// The status that the program gave `exit`.
    pub exit_status: Option<i32>,
    /// What `atexit` has registered, with the argument if there is one.
    pub exit_handlers: Vec<(FuncId, Vec<u64>)>,
    pub standard_error: Vec<u8>,
    pub files: files::Files,
    /// The stacks that are switched away from, by the address at which each was saved.
    stacks: FxHashMap<u64, runtime::Stack>,
    /// What `setjmp` has saved, by the address of the buffer.
    jumps: FxHashMap<u64, control::Jump>,
    sorts: Vec<control::Sort>,
    random: math::Random,
    clock: time::Clock,
    /// Where `strtok` goes on.
    token: Pointer,
    /// How many letters of a group of options `getopt` has read.
    option_letters: usize,
    /// The variables of the library that the module does not declare.
    undeclared: FxHashMap<&'static str, Pointer>,
}

/// The initial bytes of one of the library's variables.
pub(super) fn variable(name: &str) -> Option<[u8; 8]> {
    let value = match name {
        "stdin" => files::handle(files::INPUT),
        "stdout" | "_ZSt4cout" => files::handle(files::OUTPUT),
        "stderr" | "_ZSt4cerr" => files::handle(files::ERROR),
        "optind" | "opterr" => 1,
        "optarg" | "optopt" => 0,
        _ => return None,
    };
    Some(value.to_le_bytes())
}

/// One call of a function of the library.
struct Call<'c, 'w> {
    state: &'c mut State,
    world: &'c mut World<'w>,
    module: &'w Module,
    id: FuncId,
    /// The first register of the next argument.
    next: Reg,
}

/// How a call goes on.
enum Outcome {
    Number(u64),
    Address(Pointer),
    /// The registers are as they should be.
    Continue(Option<Pause>),
    /// This part of the library has no such function.
    Unknown,
}

const NOTHING: Outcome = Outcome::Continue(None);
/// The `int` -1.
const FAILURE: Outcome = Outcome::Number(u32::MAX as u64);

fn int(value: i32) -> Outcome {
    Outcome::Number((value as u32).into())
}

fn undefined<T>(what: impl Into<String>) -> Step<T> {
    Err(StopKind::Undefined(what.into()))
}

/// A signature as one letter for each parameter, `.` if it is variadic, `>`, and one for the result if there is one.
fn letters(signature: &Signature) -> String {
    let letter = |ty| match ty {
        Type::PTR => "p",
        Type::BOOL => "z",
        Type::I8 => "b",
        Type::I32 => "i",
        Type::I64 => "l",
        Type::F32 => "f",
        Type::F64 => "d",
        Type::VOID | Type::NEVER => "",
        _ => "?",
    };
    let end = [if signature.variadic { ".>" } else { ">" }, letter(signature.result.ty)];
    signature.param_types().map(letter).chain(end).collect()
}

impl State {
    /// Runs a function of the C library, and leaves the result in the registers of the first argument.
    pub(super) fn call_library(&mut self, world: &mut World, id: FuncId) -> Step<Option<Pause>> {
        let (module, function) = (world.module, &world.module.functions[id]);
        let name = &module.names[function.instance.method];
        // The C library's headers rename the functions whose meaning a standard has changed.
        let name = name.strip_prefix("__isoc99_").or(name.strip_prefix("__isoc23_")).unwrap_or(name);
        let signature = letters(&function.signature);
        let parts = [
            Call::math,
            Call::heap,
            Call::strings,
            Call::files,
            Call::time,
            Call::control,
            Call::options,
            Call::runtime,
        ];
        let mut call = Call { state: self, world, module, id, next: FIRST_PARAM };
        for part in parts {
            match part(&mut call, name, &signature)? {
                Outcome::Number(bits) => call.state.set(FIRST_PARAM, bits),
                Outcome::Address(pointer) => call.state.set_pointer(FIRST_PARAM, pointer),
                Outcome::Continue(pause) => return Ok(pause),
                Outcome::Unknown => continue,
            }
            return Ok(None);
        }
        Err(StopKind::NoBody(id))
    }
}

impl Call<'_, '_> {
    /// A format may ask for more arguments than there are, and then gets zeros beyond the stack.
    fn number(&mut self) -> u64 {
        self.next += 1;
        self.state.registers.get((self.state.base + self.next - 1) as usize).copied().unwrap_or(0)
    }

    fn int(&mut self) -> i32 {
        self.number() as i32
    }

    fn pointer(&mut self) -> Pointer {
        Pointer { address: self.number(), origin: self.number() }
    }

    fn text(&mut self) -> Step<Vec<u8>> {
        let start = self.pointer();
        self.state.read_text(self.module, start)
    }

    /// The bytes up to the first zero, or the first `most`.
    fn text_within(&mut self, start: Pointer, most: u64) -> Step<Vec<u8>> {
        let mut text = Vec::new();
        while (text.len() as u64) < most {
            match self.read(start.plus(text.len() as u64), 1)?[0] {
                0 => break,
                byte => text.push(byte),
            }
        }
        Ok(text)
    }

    fn read(&mut self, from: Pointer, size: u64) -> Step<Vec<u8>> {
        self.state.read_bytes(self.module, from, size)
    }

    fn write(&mut self, to: Pointer, bytes: &[u8]) -> Step {
        self.state.write_bytes(self.module, to, bytes)
    }

    fn write_text(&mut self, to: Pointer, text: &[u8]) -> Step {
        self.write(to, &[text, &[0]].concat())
    }

    /// Memory is reached through the registers that follow the arguments, of which every frame has some to spare.
    fn load(&mut self, ty: Type, from: Pointer) -> Step<Pointer> {
        self.state.set(self.next + 1, 0);
        self.state.load(self.module, ty, self.next, from, 1)?;
        Ok(self.state.pointer(self.next))
    }

    fn store_pointer(&mut self, to: Pointer, pointer: Pointer) -> Step {
        self.state.set_pointer(self.next, pointer);
        self.state.store(self.module, Type::PTR, to, self.next, 1)
    }

    /// The address of one of the library's variables, which the module need not declare.
    fn variable(&mut self, name: &'static str) -> Step<Pointer> {
        let module = self.module;
        let is_it = |global: &irc_ir::Global| global.linkage == Linkage::Extern && &module.names[global.name] == name;
        if let Some((id, _)) = module.globals.iter().find(|(_, global)| is_it(global)) {
            return Ok(self.state.memory.symbol(module, Symbol::Global(id)));
        }
        if let Some(&known) = self.state.process.undeclared.get(name) {
            return Ok(known);
        }
        let cell = self.state.copy_to_heap(&variable(name).unwrap_or_default())?;
        Ok(*self.state.process.undeclared.entry(name).or_insert(cell))
    }

    fn set_errno(&mut self, code: i32) -> Step {
        let cell = self.variable("errno")?;
        self.write(cell, &code.to_le_bytes())
    }

    /// For an argument whose meaning the interpreter does not have.
    fn unsupported<T>(&self) -> Step<T> {
        Err(StopKind::NoBody(self.id))
    }
}
