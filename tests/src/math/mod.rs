//! Compiles the functions of the math library, to measure their errors and their speed and to compare machines.

mod accuracy;
mod agreement;
mod inputs;

pub use accuracy::{Checker, Worst};
pub use agreement::agreement_program;
pub use inputs::hard_pair;

use crate::c::{Outcome, run, source};
use crate::with;
use irc::lower::{Jit, Llvm, LowerOptions, lower};
use irc::{Math, Options, Source, Type};
use irc_ir::{Keyword, Shape};
use std::ffi::c_void;
use std::process::Command;

/// A loop over arrays: the results, the first operands, the second operands, and their number.
pub type Loop = unsafe extern "C" fn(*mut c_void, *const c_void, *const c_void, i64);

/// A function of the library at one type.
#[derive(Clone, Copy)]
pub struct Function {
    pub math: Math,
    pub ty: Type,
}

impl Function {
    /// Every function on floats, other than the approximations.
    pub fn all() -> impl Iterator<Item = Function> {
        let functions = Math::ALL.iter().filter(|math| matches!(math.shape(), Shape::Real(_)));
        functions.flat_map(|&math| [Type::F32, Type::F64].map(|ty| Function { math, ty }))
    }

    pub fn method(self) -> &'static str {
        self.math.method().expect("it is in the library")
    }

    pub fn type_word(self) -> &'static str {
        self.ty.word().expect("it is a float")
    }

    /// As in `exp_f32`.
    pub fn name(self) -> String {
        format!("{}_{}", self.method(), self.type_word())
    }

    /// Whether its results need no rounding.
    pub fn is_exact(self) -> bool {
        matches!(self.math, Math::Round | Math::Rint | Math::Ftrunc | Math::Copysign | Math::Fmod)
    }

    /// The text of a call of it with the operands `%x` and `%y`.
    pub fn call(self) -> String {
        format!("call @math.{}({})", self.method(), ["%x", "%y"][..self.math.arity()].join(", "))
    }

    /// Compiles it for this machine, under `@math.fast` if it is an approximation.
    pub fn compile(self) -> Outcome<Compiled> {
        let (ty, call) = (self.type_word(), self.call());
        let text = format!(
            "table @approximate: @math.fast
            export fn @one(%x: {ty}, %y: {ty}) -> {ty} {{ entry: %r: {ty} = {call}  ret %r }}
            export fn @each(%to: ptr noalias, %xs: ptr, %ys: ptr, %count: i64) {{
            entry:
              jump test(0)
            test(%i: i64):
              %more: bool = slt %i, %count
              br %more, body, done
            body:
              %p: ptr = offset %xs, {ty}, %i  %x: {ty} = load %p
              %q: ptr = offset %ys, {ty}, %i  %y: {ty} = load %q
              %r: {ty} = {call}
              %at: ptr = offset %to, {ty}, %i  store %at, %r
              %next: i64 = add %i, 1
              jump test(%next)
            done:
              ret
            }}"
        );
        let mut options = Options::default();
        options.tables.table = self.math.is_approximate().then(|| "approximate".into());
        let lowering = with!(LowerOptions::default(), cpu: Some("native".into()));
        let optimized = irc::parse(&[Source::new("math.ir", text)]).and_then(|module| irc::optimize(&module, &options));
        let llvm = optimized.and_then(|it| lower(&it.module, &lowering)).map_err(|errors| errors.to_string())?;
        let jit = Llvm::load().and_then(|it| it.jit(&llvm)).map_err(|error| error.to_string())?;
        let [one, each] = ["one", "each"].map(|name| jit.address(name).map_err(|error| error.to_string()));
        // SAFETY: that is the signature written above.
        Ok(Compiled { one: one?, each: unsafe { std::mem::transmute::<*mut c_void, Loop>(each?) }, _jit: jit })
    }
}

/// Its addresses are valid while it lives.
pub struct Compiled {
    /// A function of two floats, which ignores the second if it needs only one.
    pub one: *mut c_void,
    pub each: Loop,
    _jit: Jit,
}

/// Floats of one type, as C has them.
pub enum Floats {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Floats {
    pub fn new(ty: Type, bits: impl Iterator<Item = u64>) -> Self {
        match ty {
            Type::F32 => Floats::Single(bits.map(|bits| f32::from_bits(bits as u32)).collect()),
            _ => Floats::Double(bits.map(f64::from_bits).collect()),
        }
    }

    pub fn get(&self, at: usize) -> f64 {
        match self {
            Floats::Single(numbers) => numbers[at].into(),
            Floats::Double(numbers) => numbers[at],
        }
    }

    pub fn address(&mut self) -> *mut c_void {
        match self {
            Floats::Single(numbers) => numbers.as_mut_ptr().cast(),
            Floats::Double(numbers) => numbers.as_mut_ptr().cast(),
        }
    }
}

/// Builds a file of `tests/c/math` as a shared library, and loads it.
pub fn load_c(file: &str, flags: &[&str]) -> Outcome<libloading::Library> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    // Linking apart keeps `-ffast-math` from adding code that would make this process flush subnormal numbers.
    run(Command::new("cc")
        .args(["-fPIC", "-c", "-o", "math.o"])
        .args(flags)
        .arg(source("math").join(file))
        .current_dir(&folder))?;
    run(Command::new("cc").args(["-shared", "math.o", "-lm", "-o", "math.so"]).current_dir(&folder))?;
    // SAFETY: the library has no initializers.
    unsafe { libloading::Library::new(folder.path().join("math.so")) }.map_err(|error| error.to_string())
}
