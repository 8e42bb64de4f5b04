//! A program, with the compiler and the engine for it.

use crate::boundary::{Failure, IrcStatus, give, guarded, required, text};
use crate::diagnostics::IrcDiagnostics;
use crate::function::IrcFunction;
use crate::request::IrcRequest;
use irc::lower::Backend;
use irc::{Compiler, Engine, EngineOptions, Errors, OptOptions, Source, Topic, Watch};
use std::ffi::{c_char, c_void};

/// A flag of `irc_compiler_new`: keep the optimizer's remarks.
pub const IRC_REMARKS: u32 = 1;
/// A flag of `irc_compiler_new`: make machine code with Cranelift, which needs no LLVM.
pub const IRC_CRANELIFT: u32 = 2;
/// A flag of `irc_compiler_new`: run Cranelift's code until LLVM's has been made in the background.
pub const IRC_TIERS: u32 = 4;

/// A program, and all that has been compiled of it.
pub struct IrcCompiler {
    compiler: Compiler,
    engine: Engine,
}

/// Makes a compiler with an empty program. `flags` is zero, or a sum of flags.
#[unsafe(no_mangle)]
pub extern "C" fn irc_compiler_new(
    flags: u32,
    result: Option<&mut *mut IrcCompiler>,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    let make = || {
        if flags & !(IRC_REMARKS | IRC_CRANELIFT | IRC_TIERS) != 0 {
            return Err(Failure::misuse("there is no such flag"));
        }
        let (mut options, mut engine) = (OptOptions::default(), EngineOptions::default());
        options.watch = Watch::new((flags & IRC_REMARKS != 0).then_some(Topic::Remarks));
        engine.backend = if flags & IRC_CRANELIFT != 0 { Backend::Cranelift } else { Backend::Llvm };
        engine.tiers = flags & IRC_TIERS != 0;
        Ok(IrcCompiler { compiler: Compiler::with_options(options), engine: Engine::with_options(engine)? })
    };
    guarded(errors, || give(result, make))
}

/// Frees a compiler. The functions that it has given stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn irc_compiler_free(compiler: Option<Box<IrcCompiler>>) {
    drop(compiler);
}

/// Adds the items of a text of the IR, in place of any that they stand for. Diagnostics call the text `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_define(
    compiler: Option<&mut IrcCompiler>,
    name: *const c_char,
    source: *const c_char,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    guarded(errors, || {
        // SAFETY: each is null or a C string.
        let (name, source) = unsafe { (text(name, "name")?, text(source, "source")?) };
        let source = Source::decode(name, source.as_bytes()).map_err(Errors::from)?;
        Ok(required(compiler, "compiler")?.compiler.program().include_text(&source)?)
    })
}

/// Gives an `extern` its address, in all that is compiled from now on. Any other is looked up in the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_bind(
    compiler: Option<&mut IrcCompiler>,
    name: *const c_char,
    address: *const c_void,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    guarded(errors, || {
        // SAFETY: it is null or a C string.
        let (name, address) = (unsafe { text(name, "name") }?, Some(address).filter(|it| !it.is_null()));
        Ok(required(compiler, "compiler")?.engine.define(name, required(address, "address")?)?)
    })
}

/// Compiles a function or a kernel, and loads it into this process.
#[unsafe(no_mangle)]
pub extern "C" fn irc_compile(
    compiler: Option<&mut IrcCompiler>,
    request: Option<&IrcRequest>,
    result: Option<&mut *mut IrcFunction>,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    let make = || {
        let IrcCompiler { compiler, engine } = required(compiler, "compiler")?;
        let request = required(request, "request")?.resolve(compiler.program())?;
        Ok(IrcFunction(engine.dynamic(compiler, &request)?))
    };
    guarded(errors, || give(result, make))
}
