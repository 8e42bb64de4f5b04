//! Running a whole program.

use super::kernel::Traffic;
use super::machine::{Limits, Machine, Mode, World};
use super::stop::{StackEntry, Stop};
use crate::evaluate::ExternMeaning;
use irc_ir::{Arena, FuncId, Module, Type};
use std::collections::HashMap;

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
    /// What it wrote to standard error, as the runtime of legalized IR does for a throw.
    pub standard_error: Vec<u8>,
    /// Each shuffle that read a lane that had returned or did not exist, and whose result was then used.
    #[doc(hidden)]
    pub unspecified_shuffles: Vec<StackEntry>,
    /// The name and final bytes of each exported variable that holds no address.
    pub exported: Vec<(String, Vec<u8>)>,
}

/// Runs `main` of a resolved module, and writes what it prints to `output`.
pub fn run(module: &Module, main: FuncId, limits: Limits, output: &mut dyn std::io::Write) -> RunReport {
    run_with(module, main, limits, &HashMap::new(), output)
}

/// Like [`run`], with meanings for some of the module's `extern`s.
pub fn run_with(
    module: &Module,
    main: FuncId,
    limits: Limits,
    externs: &HashMap<String, ExternMeaning>,
    output: &mut dyn std::io::Write,
) -> RunReport {
    let mut machine = Machine::new(Mode::Run, limits);
    let mut world = World { module, bodies: &Arena::default(), externs, output };
    // A C program's `main` is given an empty command line.
    let args: &[u64] = if module.functions[main].signature.params.is_empty() { &[] } else { &[0; 3] };
    let ending = match machine.call(&mut world, main, args, limits.fuel) {
        Ok(_) if let Some(status) = machine.state.process.exit_status => Ending::Returned(status),
        Ok(result) => Ending::Returned(result.first().map_or(0, |&bits| Type::I32.signed(bits) as i32)),
        Err(stop) => Ending::Stopped(stop),
    };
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
