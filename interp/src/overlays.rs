//! Tests `consistent_overlay` by running each overlay beside the method that it shadows.

use super::machine::{Limits, Machine, Mode, World};
use super::memory::{Kind, Memory};
use super::print::scalar_text;
use super::stop::StopKind;
use irc_ir::{Diagnostic, FuncId, Layout, Module, Type};

const TRIALS: u64 = 600;
const LIMITS: Limits = Limits { fuel: 200_000, depth: 10_000, bytes: 64 << 20 };
/// How many bytes a `ptr` argument points to.
const BUFFER: u64 = 256;

/// An error with a counterexample for each false `consistent_overlay`, and a warning for each that no trial could test.
///
/// Takes an unresolved module. The arguments are edge values and then seeded random ones, so the result is repeatable.
pub fn check_overlays(source: &Module) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for (table, declaration) in source.tables.iter() {
        let module = match irc_analysis::resolve_overlays(source, table) {
            Ok(module) => module,
            Err(errors) => return errors.into(),
        };
        let declared =
            source.functions.values().filter(|f| f.overlay == Some(table) && f.attributes.consistent_overlay);
        for method in declared {
            let instances =
                module.functions.iter().filter(|(_, f)| f.loc == method.loc && f.instance.method == method.name);
            let pairs = instances.filter(|(_, f)| f.instance.overlay == Some(declaration.name));
            let verdicts: Vec<_> =
                pairs.filter_map(|(id, f)| Some(compare(&module, id, f.instance.shadows?))).collect();
            let name = format!("overlay({}) {}", source.names.item(declaration.name), source.names.item(method.name));
            let warn = |why: &str| {
                irc_ir::Code::InconsistentOverlay
                    .warning(source.sources.place(method.loc), format!("{name} was not tested"))
                    .note(why)
            };
            if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Differs(_)))
                || !verdicts.contains(&Verdict::Agrees)
            {
                let worst = verdicts.into_iter().max_by_key(|verdict| matches!(verdict, Verdict::Differs(_)));
                diagnostics.push(match worst {
                    Some(Verdict::Differs(error)) => *error,
                    Some(Verdict::Untested(why)) => warn(&why),
                    _ => warn("no instance of it shadows a method with the same result type"),
                });
            }
        }
    }
    diagnostics
}

#[derive(PartialEq)]
enum Verdict {
    Agrees,
    Differs(Box<Diagnostic>),
    Untested(String),
}

fn compare(module: &Module, overlay: FuncId, shadowed: FuncId) -> Verdict {
    let mut verdict = Verdict::Untested(String::new());
    let function = &module.functions[overlay];
    if function
        .signature
        .param_types()
        .chain([function.result()])
        .any(|ty| ty.is_value() && module.types.contents(ty).size > 1 << 16)
    {
        return Verdict::Untested("its arguments or result are too large".into());
    }
    for number in 0..TRIALS {
        let ((args, ours), (_, theirs)) = (trial(module, overlay, number), trial(module, shadowed, number));
        let text = |ending: &Result<String, StopKind>| match ending {
            Ok(result) => format!("returns {result}").trim_end().to_string(),
            Err(kind) => kind.describe(module),
        };
        match (&ours, &theirs) {
            (Ok(a), Ok(b)) if a == b => verdict = Verdict::Agrees,
            (Err(StopKind::Threw(_)), Err(StopKind::Threw(_))) => verdict = Verdict::Agrees,
            (Ok(_) | Err(StopKind::Threw(_)), Ok(_) | Err(StopKind::Threw(_))) => {
                let message = format!(
                    "{} is marked consistent_overlay, but differs from the method it shadows",
                    module.describe(overlay)
                );
                let error = module
                    .error(irc_ir::Code::InconsistentOverlay, function.loc, message)
                    .note(format!("counterexample: for the arguments ({args})"));
                let place = module.sources.place(module.functions[shadowed].loc);
                let error = error.note(format!("the overlay {}", text(&ours)));
                return Verdict::Differs(Box::new(
                    error.note_at(place, format!("the method it shadows {}", text(&theirs))),
                ));
            }
            _ if verdict == Verdict::Agrees => {}
            (Ok(_) | Err(StopKind::Threw(_)), _) => {
                verdict = Verdict::Untested(format!("the method it shadows {}", text(&theirs)))
            }
            _ => verdict = Verdict::Untested(format!("it {}", text(&ours))),
        }
    }
    verdict
}

/// Runs a function in a fresh machine, and gives its arguments and its outcome as text.
fn trial(module: &Module, id: FuncId, number: u64) -> (String, Result<String, StopKind>) {
    let mut machine = Machine::new(Mode::Trial, LIMITS);
    let mut sampler =
        Sampler { module, random: fastrand::Rng::with_seed(number), edges: number, number, registers: Vec::new() };
    let params = || module.functions[id].signature.param_types();
    params().for_each(|ty| sampler.value(&mut machine.state.memory, ty));
    let describe = |memory: &Memory, types: &mut dyn Iterator<Item = Type>, registers: &[u64]| {
        let mut registers = registers.iter().copied();
        types.map(|ty| value_text(module, memory, ty, &mut registers)).collect::<Vec<_>>().join(", ")
    };
    let args = describe(&machine.state.memory, &mut params(), &sampler.registers);
    let mut world = World {
        module,
        bodies: &Default::default(),
        externs: &Default::default(),
        environment: &Default::default(),
        output: &mut std::io::sink(),
    };
    let result = machine.call(&mut world, id, &sampler.registers, LIMITS.fuel).map_err(|stop| stop.kind);
    let mut ty = Some(module.functions[id].result()).filter(|ty| ty.is_value()).into_iter();
    (args, result.map(|registers| describe(&machine.state.memory, &mut ty, &registers)))
}

/// A value as text, which is equal for values from two runs exactly when they count as identical.
fn value_text(module: &Module, memory: &Memory, ty: Type, registers: &mut dyn Iterator<Item = u64>) -> String {
    let types = &module.types;
    if types.is_aggregate(ty) {
        let members: Vec<_> =
            types.members(ty).map(|(member, _)| value_text(module, memory, member, registers)).collect();
        return format!("{{{}}}", members.join(", "));
    }
    let bits = registers.next().unwrap_or(0);
    if !types.is_address(ty) {
        return scalar_text(ty, bits);
    }
    let pointer = super::memory::Pointer { address: bits, origin: registers.next().unwrap_or(0) };
    match memory.allocation(pointer).map(|at| (at.kind, bits.wrapping_sub(at.base) as i64)) {
        Some((Kind::Symbol(symbol), offset)) => {
            irc_ir::format_constant(module, ty, &irc_ir::Constant::Address(irc_ir::Address { symbol, offset }))
        }
        Some((_, 0)) if types.is_reference(ty) => format!("a {}", module.type_text(ty)),
        Some((_, offset)) => format!("a buffer + {offset}"),
        None => format!("address {bits}"),
    }
}

struct Sampler<'m> {
    module: &'m Module,
    random: fastrand::Rng,
    number: u64,
    /// The digits of the trial's number that have not yet picked an edge value.
    edges: u64,
    registers: Vec<u64>,
}

impl Sampler<'_> {
    fn scalar(&mut self, ty: Type) -> u64 {
        let (sign, random) = (ty.sign_bit(), &mut self.random);
        let floats = [0.0, 1.0, -1.0, -0.0, 0.5, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-40, 3e38];
        let integers = [0, 1, u64::MAX, 2, sign, sign - 1, 3, sign + 1, 255, ty.bits().into()];
        // The first trials go through every pair of edge values.
        let edge = if self.number < 100 {
            Some((self.edges % 10) as usize)
        } else {
            (random.u8(..4) == 0).then(|| random.usize(..10))
        };
        self.edges /= 10;
        let magnitude = random.i64(..) >> random.u32(..64).max(if random.bool() { 52 } else { 0 });
        match edge {
            Some(edge) if ty.is_float() => ty.float_bits(floats[edge]),
            Some(edge) => integers[edge] & ty.mask(),
            None if ty.is_float() => ty.float_bits(magnitude as f64 / f64::from(random.u32(1..100))),
            None => magnitude as u64 & ty.mask(),
        }
    }

    fn value(&mut self, memory: &mut Memory, ty: Type) {
        let (module, types) = (self.module, &self.module.types);
        types.for_each_scalar(ty, 0, &mut |scalar, _| {
            if !types.is_address(scalar) {
                let bits = self.scalar(scalar);
                return self.registers.push(bits);
            }
            let layout = if scalar.is_pointer() { Layout { size: BUFFER, align: 16 } } else { types.contents(scalar) };
            let pointer = memory.allocate(Kind::Object, layout).unwrap_or_default();
            if let Ok(span) = memory.check(module, pointer, layout.size, 1) {
                memory.set(&span, layout.size as usize, 0);
                let mut fill = |ty: Type, offset: u64| {
                    if !types.is_address(ty) {
                        memory.write(&span, offset as usize, types.size(ty) as usize, self.scalar(ty));
                    }
                };
                types.fields(scalar).iter().for_each(|field| types.for_each_scalar(field.ty, field.offset, &mut fill));
                (0..BUFFER / 8 - 1).filter(|_| scalar.is_pointer()).for_each(|word| fill(Type::I64, 8 * word));
            }
            self.registers.extend([pointer.address, pointer.origin]);
        });
    }
}
