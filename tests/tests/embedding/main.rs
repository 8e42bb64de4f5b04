//! The library as a front end uses it: building, compiling on demand, calling the results, and the examples.

mod backends;
mod builder;
mod calls;
mod demand;
mod disk_cache;
mod edits;
mod examples;
mod freeing;
mod front_ends;
mod gpu;
mod launch_shapes;
mod lines;
mod long_lived;
mod misuse;
mod objects;
mod parts;
mod snapshots;
mod throws;
mod tiny_maps;
mod whole_programs;

use irc::lower::Backend;
use irc::{Compiler, Diagnostic, Engine, EngineOptions, Source};
use irc_tests::with;
use std::path::{Path, PathBuf};
use std::process::Command;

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

/// One with LLVM, one with Cranelift, and one with both as tiers.
fn engines() -> [Engine; 3] {
    [(Backend::Llvm, false), (Backend::Cranelift, false), (Backend::Llvm, true)]
        .map(|(backend, tiers)| Engine::with_options(with!(EngineOptions::default(), backend, tiers)).unwrap())
}

/// Runs the test of this name in a process of its own, and gives true once it has passed there. In that process, gives false.
fn in_another_process(test: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> bool {
    const MARK: &str = "IS_CHILD_OF_TEST";
    if std::env::var_os(MARK).is_some() {
        return false;
    }
    let output = prepare(Command::new(std::env::current_exe().unwrap()).args(["--exact", test]).env(MARK, "1"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}{}", String::from_utf8_lossy(&output.stderr));
    true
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
    is_send!(EngineOptions, irc::Loaded, Backend);
    is_send!(Jit, Library, LinkError, Llvm, LlvmError, LowerOptions, Manifest, Target);

    let mut compiler = compiler("fn @twice(%x: i64) -> i64 { entry: %y: i64 = add %x, %x  ret %y }");
    let compiled = std::thread::spawn(move || compiler.compile(&Request::new("twice").arg(Type::I64)).unwrap());
    let (compiled, engine) = (compiled.join().unwrap(), Engine::new().unwrap());
    let twice = std::thread::spawn(move || engine.function::<(i64,), i64>(&compiled).unwrap()).join().unwrap();
    // SAFETY: it touches no memory.
    assert_eq!(std::thread::spawn(move || unsafe { twice.call((21,)) }).join().unwrap(), Ok(42));
}
