//! Runs a program before and after each pass of legalization.

use crate::lower::{LegalizePass, LowerOptions, OnThrow, legalize};
use crate::{Ending, Errors, Limits, Module, StopKind};
use irc_ir::{Code, Device, Keyword, Opaque};

/// The status with which native code ends after an uncaught throw.
const THREW: i32 = 3;

/// Interprets the `@main` of an optimized module, and then that of the module which legalization makes of it for the `cpu`
/// device. It is an error, which names the first pass at fault, if that prints something else or ends in another way.
pub fn check_legalization(module: &Module, options: &LowerOptions, limits: Limits) -> Result<(), Errors> {
    let expected = observe(module, limits).map_err(|why| {
        Code::InvalidRequest.error(None, format!("there is nothing to compare with: the program {why}"))
    })?;
    let mut options = options.clone();
    (options.device, options.arch, options.on_throw, options.verify_each) =
        (Device::Cpu, None, Some(OnThrow::Exit), true);
    let difference = |legalized: &Module| match observe(legalized, limits) {
        Err(why) => Some(why),
        Ok((status, _)) if status != expected.0 => Some(format!("ends with status {status}, not {}", expected.0)),
        Ok((_, output)) => (output != expected.1).then(|| "prints something else".into()),
    };
    let Some(at_end) = difference(&legalize(module, &options, &[], |_, _| {})?.module) else { return Ok(()) };
    let passes: Vec<LegalizePass> = LegalizePass::ALL.iter().copied().filter(|pass| pass.leaves_a_program()).collect();
    let mut first_wrong = None;
    legalize(module, &options, &passes, |pass, legalized| {
        first_wrong = first_wrong
            .take()
            .or_else(|| Some(format!("after pass `{pass}`, the program {}", difference(&legalized)?)));
    })?;
    let message = first_wrong.unwrap_or_else(|| format!("after legalization, the program {at_end}"));
    Err(Code::BehaviourChanged.error(None, message).into())
}

/// The program's status and output; or what stopped it, to complete a sentence about it.
fn observe(module: &Module, limits: Limits) -> Result<(i32, Vec<u8>), String> {
    let module = module.inner();
    let (main, mut output) = (module.main().ok_or("has no @main")?, Vec::new());
    match irc_interp::run(module, main, limits, &mut output).ending {
        Ending::Returned(status) => Ok((status, output)),
        Ending::Stopped(stop) if matches!(stop.kind, StopKind::Threw(_)) => Ok((THREW, output)),
        Ending::Stopped(stop) => Err(stop.kind.describe(module).to_string()),
    }
}
