//! What must hold for any bytes at all. Each function panics where it does not. The tests replay findings through these.

mod mutate;

pub use mutate::mutate_input;

use irc::ir::Side;
use irc::lower::LowerOptions;
use irc::{Colour, Device, Diagnostic, Errors, Level, Limits, Module, Options, Severity, Source, Topic, Watch};
use irc_ir::Opaque;
use std::num::NonZeroUsize;

/// Small, so that a loop in the input is no hang.
const LIMITS: Limits = {
    let mut limits = Limits::RUN;
    (limits.fuel, limits.depth, limits.bytes) = (2_000, 100, 1 << 20);
    limits
};

/// The input's length picks one of these, so that a file is all it takes to repeat a run.
const SETTINGS: [(Level, Device); 4] = [
    (Level::Eager, Device::Cpu),
    (Level::Eager, Device::Nvptx64),
    (Level::Eager, Device::Amdgcn),
    (Level::Saturate, Device::Cpu),
];

/// Takes the bytes as an `.ir` file.
pub fn ir_text(bytes: &[u8]) {
    read(bytes, |source| irc::parse(std::slice::from_ref(source)));
}

/// Takes the bytes as LLVM text.
pub fn llvm_text(bytes: &[u8]) {
    read(bytes, irc::import);
}

fn read(bytes: &[u8], reader: fn(&Source) -> Result<Module, Errors>) {
    let source = Source::decode("input", bytes).map_err(Errors::from);
    let Some(module) = accepted(source.and_then(|source| reader(&source))) else { return };
    let printed = irc::print(&module);
    assert_eq!(irc::print(&reparsed(&printed)), printed, "the canonical form is not stable");
    let (level, device) = SETTINGS[bytes.len() % SETTINGS.len()];
    compile(&module, level, device);
}

fn compile(module: &Module, level: Level, device: Device) {
    let mut options = Options::default();
    options.tables.device = device;
    options.tables.table = module.inner().tables.values().last().map(|table| module.inner().names[table.name].into());
    (options.opt.level, options.opt.fuel, options.opt.jobs) = (level, LIMITS.fuel, Some(NonZeroUsize::MIN));
    (options.opt.verify_each, options.opt.watch) = (true, Watch::new([Topic::Remarks]));
    if let Some(run) = accepted(irc::interpret(module, &options, LIMITS, &mut std::io::sink())) {
        render(&run.diagnostics);
    }
    let Some(optimized) = accepted(irc::optimize(module, &options)) else { return };
    render(optimized.warnings.iter().chain(optimized.remarks().map(|remark| &remark.diagnostic)));
    reparsed(&irc::print(&optimized.module));
    for side in [Side::Host, Side::Device] {
        let mut lowering = LowerOptions::default();
        (lowering.device, lowering.side) = (device, side);
        accepted(irc::lower::lower(&optimized.module, &lowering));
    }
}

/// Parsing verifies too.
fn reparsed(printed: &str) -> Module {
    irc::parse(&[Source::new("printed", printed)])
        .unwrap_or_else(|errors| panic!("irc refuses what it printed: {}\n{printed}", errors[0]))
}

fn accepted<T>(result: Result<T, Errors>) -> Option<T> {
    let refused = |errors: &Errors| {
        assert!(!errors.is_empty(), "the input is refused for no reason");
        render(errors);
    };
    result.inspect_err(refused).ok()
}

fn render<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>) {
    for diagnostic in diagnostics {
        assert!(diagnostic.severity != Severity::Internal, "{diagnostic}");
        irc::render(diagnostic, Colour::Off);
    }
}
