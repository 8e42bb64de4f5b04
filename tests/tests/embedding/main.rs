//! The library as a front end uses it: building, compiling on demand, calling the results, and the examples.

mod builder;
mod calls;
mod demand;
mod edits;
mod examples;
mod lines;
mod long_lived;
mod misuse;
mod parts;
mod snapshots;
mod whole_programs;

use irc::{Compiler, Diagnostic, Source};
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn define(compiler: &mut Compiler, text: &str) {
    compiler.program().include_text(&Source::new("test.ir", text)).unwrap_or_else(|errors| panic!("{}", said(&errors)));
}

fn compiler(text: &str) -> Compiler {
    let mut compiler = Compiler::new();
    define(&mut compiler, text);
    compiler
}

fn said(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| irc::render(diagnostic, irc::Colour::Off)).collect()
}

/// The files in a folder that have this extension, in order.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|end| end == extension)).collect();
    files.sort();
    files
}

#[test]
fn everything_can_go_to_another_thread() {
    macro_rules! is_send {
        ($($ty:ty),* $(,)?) => {{
            fn is_send<T: Send>() {}
            $(is_send::<$ty>();)*
        }};
    }
    use irc::builder::*;
    use irc::lower::{Jit, Library, LinkError, Llvm, LlvmError, LowerOptions, Manifest, Target};
    use irc::*;
    is_send!(
        Program,
        FunctionBuilder,
        StructBuilder,
        TypeBuilder,
        Value,
        Variable,
        Label,
        Callee,
        Launch,
        Data,
        GlobalDef
    );
    is_send!(
        Compiler,
        Request,
        Compiled,
        Part,
        Digest,
        Engine,
        Function<(*mut u8,), *mut u8>,
        Kernel<(*mut u8,)>,
        Thrown
    );
    is_send!(Module, Source, Place, Diagnostic, Errors, Options, OptOptions, Optimized, Record, RuleSet, Costs, Watch);
    is_send!(Run, RunReport, Limits, InstanceEffects, TableChanges, ExternMeaning);
    is_send!(Jit, Library, LinkError, Llvm, LlvmError, LowerOptions, Manifest, Target);

    let mut compiler = compiler("fn @twice(%x: i64) -> i64 { entry: %y: i64 = add %x, %x  ret %y }");
    let compiled = std::thread::spawn(move || compiler.compile(&Request::new("twice").arg(Type::I64)).unwrap());
    let (compiled, engine) = (compiled.join().unwrap(), Engine::new().unwrap());
    let twice = std::thread::spawn(move || engine.function::<(i64,), i64>(&compiled).unwrap()).join().unwrap();
    // SAFETY: it touches no memory.
    assert_eq!(std::thread::spawn(move || unsafe { twice.call((21,)) }).join().unwrap(), Ok(42));
}
