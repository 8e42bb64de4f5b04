//! The `extern`s that code for a GPU cannot have. No C library is there to define them.

use super::chain;
use super::split::Split;
use crate::Target;
use irc_ir::{Code, Diagnostic, FuncId, Symbol, Type};

/// The functions that NVIDIA's driver defines.
const IN_DRIVER: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// The intrinsics that LLVM turns into calls of the maths library. AMD's GPUs have instructions for those of the first list
/// in single precision.
const APPROXIMATED: &str = "exp exp2 exp10 log log2 log10 sin cos pow powi";
const IN_MATHS_LIBRARY: &str = "tan asin acos atan atan2 sinh cosh tanh sincos sincospi modf";

fn externs<'s>(split: &'s Split) -> impl Iterator<Item = (FuncId, &'s str)> {
    let module = split.module;
    let declared =
        split.device.functions.iter().filter(|&&id| split.target.is_gpu() && module.functions[id].is_extern());
    declared.map(|&id| (id, &module.names[module.functions[id].name]))
}

fn refuse(split: &Split, id: FuncId, problem: &str) -> Option<Diagnostic> {
    let mention = split.device.way_back(Symbol::Function(id)).next()?;
    let action = format!("uses {}, {problem}", split.module.describe(id));
    Some(chain::report(split.module, &split.device, Code::Unsupported, (mention.by, mention.loc), &action))
}

/// Errors for the `extern` functions that nothing defines. There are none if other modules are yet to be linked.
pub(super) fn undefined(split: &Split) -> Vec<Diagnostic> {
    let is_defined = |name: &str| {
        split.options.rdc
            || name.starts_with("llvm.")
            || (matches!(split.target, Target::Nvptx64(_)) && IN_DRIVER.contains(&name))
            || split.options.libraries.iter().any(|library| library.is_for(split.target) && library.defines(name))
    };
    let problem = format!("which nothing defines on {}", split.target);
    let errors = externs(split).filter(|(_, name)| !is_defined(name)).filter_map(|(id, _)| refuse(split, id, &problem));
    errors.map(|error| error.note("name its library with `--link`, or use `--rdc` if it is linked later")).collect()
}

/// The intrinsics for which the back end is known to have no code.
pub(super) fn unsupported_intrinsics(split: &Split) -> Vec<Diagnostic> {
    let is_amd = matches!(split.target, Target::Amdgcn(_));
    let is_unsupported = |&(id, name): &(FuncId, &str)| {
        let Some(family) = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()) else { return false };
        let is_double = split.module.functions[id].result().lane() == Type::F64;
        match family {
            "x86" | "aarch64" | "arm" | "ve" => true,
            "nvvm" => is_amd,
            "amdgcn" => !is_amd,
            "exp2" => is_double,
            _ if APPROXIMATED.split(' ').any(|word| word == family) => is_double || !is_amd,
            _ => IN_MATHS_LIBRARY.split(' ').any(|word| word == family),
        }
    };
    let problem = format!("for which LLVM has no code on {}", split.target);
    let errors = externs(split).filter(is_unsupported).filter_map(|(id, _)| refuse(split, id, &problem));
    errors
        .map(|error| error.note("call a function of the vendor's library instead, and name that with `--link`"))
        .collect()
}
