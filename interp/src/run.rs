//! Running a whole program.

use super::kernel::Traffic;
use super::machine::{Limits, Machine, Mode, State, World};
use super::stop::{StackEntry, Stop, StopKind};
use crate::evaluate::ExternMeaning;
use crate::library::Environment;
use irc_ir::{FuncId, Module, Type};
use std::collections::HashMap;
use std::path::PathBuf;

/// How a run of a program ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// `@main` returned this status.
    Returned(i32),
    /// The program threw, or the interpreter stopped it.
    Stopped(Stop),
}

/// What a run of a program did and used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// How it ended.
    pub ending: Ending,
    /// How many instructions ran, in all threads.
    pub instructions: u64,
    /// How many kernels were launched.
    pub launches: u64,
    /// What `to_device` and `to_host` have moved. The arguments of launches do not count.
    pub bytes_to_device: u64,
    /// The same, in the other direction.
    pub bytes_to_host: u64,
    /// Each instruction that read memory that was never written.
    #[doc(hidden)]
    pub unwritten_reads: Vec<StackEntry>,
    /// The files that it wrote through the C library. Nothing is written to disk.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// What it wrote to standard error.
    pub standard_error: Vec<u8>,
    /// Each shuffle that read a lane that had returned or did not exist, and whose result was then used.
    #[doc(hidden)]
    pub unspecified_shuffles: Vec<StackEntry>,
    /// The name and final bytes of each exported variable that holds no address.
    pub exported: Vec<(String, Vec<u8>)>,
}

/// Runs `main` of a resolved module, and writes what it prints to `output`.
pub fn run(module: &Module, main: FuncId, limits: Limits, output: &mut dyn std::io::Write) -> RunReport {
    run_with(module, main, limits, &HashMap::new(), &Environment::default(), output)
}

/// Like [`run`], with meanings for some of the module's `extern`s, and with arguments and files.
pub fn run_with(
    module: &Module,
    main: FuncId,
    limits: Limits,
    externs: &HashMap<String, ExternMeaning>,
    environment: &Environment,
    output: &mut dyn std::io::Write,
) -> RunReport {
    let mut machine = Machine::new(Mode::Run, limits);
    let mut world = World { module, bodies: &Default::default(), externs, environment, output };
    let ending = run_to_end(&mut machine, &mut world, main).map_or_else(Ending::Stopped, Ending::Returned);
    let instructions = limits.fuel.saturating_add_signed(-machine.state.fuel);
    let memory = &mut machine.state.memory;
    let exported = module.globals.iter().filter(|(_, global)| {
        global.linkage == irc_ir::Linkage::Export && !global.constant && !module.types.holds_address(global.ty)
    });
    let contents = exported.map(|(id, global)| (module.names[global.name].to_string(), memory.contents(module, id)));
    let exported = contents.collect();
    let Traffic { launches, bytes_to_device, bytes_to_host } = machine.state.device.traffic;
    let unwritten_reads = machine.unwritten_reads();
    let unspecified_shuffles =
        machine.state.device.unspecified_shuffles.iter().filter_map(|&pc| machine.site(pc)).collect();
    let standard_error = machine.state.process.standard_error;
    RunReport {
        files: machine.state.process.files.into_written(),
        standard_error,
        ending,
        instructions,
        launches,
        bytes_to_device,
        bytes_to_host,
        unwritten_reads,
        unspecified_shuffles,
        exported,
    }
}

/// Runs `main` and then what it has registered with `atexit`, and gives the exit status.
fn run_to_end(machine: &mut Machine, world: &mut World, main: FuncId) -> Result<i32, Stop> {
    let has_parameters = !world.module.functions[main].signature.params.is_empty();
    let args = if has_parameters { command_line(&mut machine.state, world)? } else { Vec::new() };
    let result = machine.call(world, main, &args, machine.state.limits.fuel)?;
    while let Some((handler, argument)) = machine.state.process.exit_handlers.pop() {
        machine.call(world, handler, &argument, machine.state.fuel.max(0) as u64)?;
    }
    Ok(machine.state.process.exit_status.unwrap_or(result.first().map_or(0, |&bits| Type::I32.signed(bits) as i32)))
}

/// The registers of `argc` and `argv`.
fn command_line(state: &mut State, world: &World) -> Result<Vec<u64>, StopKind> {
    let given = world.environment.arguments.iter().map(|argument| argument.as_encoded_bytes());
    let words = Vec::from_iter([&b"irc"[..]].into_iter().chain(given));
    let vector = state.copy_to_heap(&vec![0; 8 * (words.len() + 1)])?;
    let span = state.memory.check(world.module, vector, 0, 1)?;
    for (position, &word) in words.iter().enumerate() {
        let copy = state.copy_to_heap(&[word, &[0]].concat())?;
        state.memory.write_pointer(&span, 8 * position, copy);
    }
    Ok(vec![words.len() as u64, vector.address, vector.origin])
}
