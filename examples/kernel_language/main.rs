//! A small language for kernels, whose front end uses nothing but irc's public API. `docs/guides/kernel-language.md` describes it.
//!
//! ```sh
//! cargo run --example kernel_language -- run examples/kernel_language/programs/saxpy.kl
//! ```

mod expressions;
mod garbage;
mod lexer;
mod parser;
mod primitives;
mod syntax;
mod translate;

use irc::lower::{Emit, Llvm};
use irc::{Colour, Compiler, Device, Diagnostic, Engine, Errors, Request, Source};
use std::process::ExitCode;

const USAGE: &str = "usage: kernel_language (run | ptx | ir) FILE";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let command = match &args[..] {
        [command, _] if command == "run" => run,
        [command, _] if command == "ptx" => ptx,
        [command, _] if command == "ir" => ir,
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    load(&args[1]).and_then(command).unwrap_or_else(|errors| {
        errors.iter().for_each(|error| eprint!("{}", irc::render(error, Colour::Off)));
        ExitCode::FAILURE
    })
}

fn load(path: &str) -> Result<Compiler, Errors> {
    let text = std::fs::read_to_string(path).map_err(|error| failure(format!("cannot read {path}: {error}")))?;
    let mut functions = Vec::new();
    for source in [Source::new("prelude.kl", include_str!("prelude.kl")), Source::new(path, text)] {
        functions.extend(parser::parse(&source).map_err(|error| vec![error])?);
    }
    let mut compiler = Compiler::new();
    translate::translate(compiler.program(), &functions)?;
    Ok(compiler)
}

/// Runs `main` in this process, with its kernels on this machine's cores.
fn run(mut compiler: Compiler) -> Result<ExitCode, Errors> {
    let compiled = compiler.compile(&Request::new("main"))?;
    let main = Engine::new()?.function::<(), ()>(&compiled)?;
    // SAFETY: the language reaches memory only through arrays, and checks each index.
    let Err(thrown) = (unsafe { main.call(()) }) else { return Ok(ExitCode::SUCCESS) };
    eprintln!("uncaught {thrown}");
    Ok(ExitCode::from(3))
}

/// Prints the PTX of the kernels that `main` launches.
fn ptx(mut compiler: Compiler) -> Result<ExitCode, Errors> {
    let compiled = compiler.compile(&Request::new("main").device(Device::Nvptx64).line_tables())?;
    let kernels = compiled.entry().device_llvm().ok_or_else(|| failure("the program launches no kernel"))?;
    let target = compiled.entry().device_target();
    let ptx = Llvm::load().and_then(|llvm| llvm.compile(kernels, target, Emit::Assembly)).map_err(failure)?;
    print!("{}", String::from_utf8_lossy(&ptx));
    Ok(ExitCode::SUCCESS)
}

/// Prints the optimized IR.
fn ir(mut compiler: Compiler) -> Result<ExitCode, Errors> {
    compiler.compile(&Request::new("main"))?.parts().for_each(|part| print!("{}", irc::print(part.module())));
    Ok(ExitCode::SUCCESS)
}

fn failure(cause: impl ToString) -> Errors {
    Diagnostic::error(None, cause.to_string()).into()
}
