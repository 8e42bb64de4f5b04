//! The way from an optimized module to LLVM text: validation, legalization, and then emission.

use crate::device::{Split, require_room};
use crate::emit::write_module;
use crate::legalize::{self, LegalizePass};
use crate::{LowerOptions, Manifest, Target};
use irc_ir::{Device, Diagnostic, Errors, Module, Side};
use irc_opt::Remark;

/// Writes what the roots of a resolved module reach on one side as LLVM text, which LLVM 19 and later read.
pub fn lower(module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    write_module(&legalize::run(&Split::new(module, options)?, options.side, &mut |_, _| {})?)
}

/// One side of a module, in only those instructions that a back end translates one at a time.
#[derive(Debug)]
pub struct Legalized {
    /// It has the parts of irc's runtime that it calls. For the `cpu` device, the interpreter can run it.
    pub module: Module,
    /// How each kernel of the `cpu` device runs.
    pub remarks: Vec<Remark>,
}

/// Runs the passes that [`lower`] starts with, and shows `watch` the module after each of those that are `watched`.
pub fn legalize(
    module: &Module,
    options: &LowerOptions,
    watched: &[LegalizePass],
    mut watch: impl FnMut(LegalizePass, Module),
) -> Result<Legalized, Errors> {
    let split = Split::new(module, options)?;
    let unit = legalize::run(&split, options.side, &mut |pass, unit| {
        if watched.contains(&pass) {
            watch(pass, unit.snapshot());
        }
    })?;
    Ok(Legalized { module: unit.snapshot(), remarks: unit.remarks })
}

/// The LLVM text of one side of a module.
#[derive(Debug)]
pub enum Text {
    /// What [`lower`] gives.
    Whole(String),
    /// It only declares the runtime that launches kernels on the `cpu` device. That runtime is larger than most kernels, and a JIT
    /// has it already. [`lower`] gives the whole text, and fails only if the module exports a name that the runtime needs.
    Kernels(KernelText),
}

impl Text {
    /// The text itself.
    pub fn as_str(&self) -> &str {
        match self {
            Text::Whole(text) | Text::Kernels(KernelText { text, .. }) => text,
        }
    }
}

/// The LLVM text of a JIT's part that has kernels for the `cpu` device, with the settings that are needed to compile it.
#[derive(Debug)]
pub struct KernelText {
    pub(crate) text: String,
    pub(crate) target: Target,
    pub(crate) work_left: legalize::WorkLeft,
}

/// All that lowering has to say of a module.
#[derive(Debug)]
pub struct Lowered {
    /// The side that the options choose.
    pub text: Text,
    /// The LLVM text of the accelerator's half, if `text` is the host's half and the module has both.
    pub device_text: Option<String>,
    /// What [`manifest`](crate::manifest) gives.
    pub manifest: Manifest,
    /// The warnings of [`validate`](crate::validate).
    pub warnings: Vec<Diagnostic>,
    /// The remarks of [`legalize`].
    pub remarks: Vec<Remark>,
    /// Whether the host's code recurses or has large frames, and so should be called under the [`guard`](crate::guard).
    pub may_overflow: bool,
    /// Whether the code holds the places of its throws.
    pub has_places: bool,
}

/// Gives the results of [`lower`], [`manifest`](crate::manifest) and [`validate`](crate::validate), and does their
/// common work only once.
pub fn lower_in_full(module: &Module, options: &LowerOptions) -> Result<Lowered, Errors> {
    require_room(module, options)?;
    let lacks_runtime = options.device == Device::Cpu
        && module.functions.values().any(|function| function.kernel)
        && options.libraries.is_empty();
    let options = &LowerOptions { is_part: lacks_runtime, allows_launch_table: lacks_runtime, ..options.clone() };
    let split = Split::new(module, options)?;
    let legalize = |side| legalize::run(&split, side, &mut |_, _| {});
    let has_other_half =
        options.side == Side::Host && !split.target.is_host() && split.device.symbols().next().is_some();
    let device_text = has_other_half.then(|| write_module(&legalize(Side::Device)?)).transpose()?;
    let unit = legalize(options.side)?;
    let text = match (write_module(&unit)?, lacks_runtime) {
        (text, true) => Text::Kernels(KernelText { text, target: unit.target, work_left: unit.work_left }),
        (text, false) => Text::Whole(text),
    };
    let has_places = unit.records_places() || !split.manifest.throws.is_empty();
    let (may_overflow, remarks) = (unit.host_may_overflow(), unit.remarks);
    Ok(Lowered {
        text,
        device_text,
        remarks,
        may_overflow,
        has_places,
        warnings: split.warnings(),
        manifest: split.manifest,
    })
}
