//! Running one call at compile time.

use super::code::FIRST_PARAM;
use super::machine::{Limits, Machine, Mode, State, World};
use super::stop::{Stop, StopKind};
use super::values::{push_constant, to_constant};
use irc_analysis::Summaries;
use irc_ir::{Body, Constant, Effect, FuncId, Module, Type};
use rustc_hash::FxHashMap;
use std::collections::HashMap;
use std::sync::Arc;

/// An argument or the result of an [`ExternMeaning`].
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub enum Scalar {
    /// A `bool`.
    Bool(bool),
    /// An integer of any width, sign-extended.
    Int(i64),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
}

/// What an `extern` returns for these arguments, or `None` to leave the call to run time.
///
/// A result stands for the whole call, so give one only where the real function has no effect. The optimizer may ask about
/// one call several times, and from any of its threads.
pub type ExternMeaning = Arc<dyn Fn(&[Scalar]) -> Option<Scalar> + Send + Sync>;

pub(super) type Externs = HashMap<String, ExternMeaning>;

impl Scalar {
    fn new(ty: Type, bits: u64) -> Option<Scalar> {
        match ty {
            Type::BOOL => Some(Scalar::Bool(bits != 0)),
            Type::F32 => Some(Scalar::F32(f32::from_bits(bits as u32))),
            Type::F64 => Some(Scalar::F64(f64::from_bits(bits))),
            _ => ty.is_int().then(|| Scalar::Int(ty.signed(bits))),
        }
    }

    fn bits(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Scalar::Bool(truth), Type::BOOL) => Some(truth.into()),
            (Scalar::F32(number), Type::F32) => Some(ty.float_bits(number.into())),
            (Scalar::F64(number), Type::F64) => Some(ty.float_bits(number)),
            (Scalar::Int(number), _) if ty.is_int() => Some(number as u64 & ty.mask()),
            _ => None,
        }
    }
}

impl State {
    /// Calls an `extern` by its [`ExternMeaning`], and leaves the result in the registers of the first argument.
    pub(super) fn call_extern(&mut self, world: &World, id: FuncId) -> Result<(), StopKind> {
        let function = &world.module.functions[id];
        let result = world
            .externs
            .get(&world.module.names[function.name])
            .filter(|_| !function.signature.variadic)
            .and_then(|meaning| {
                let args =
                    function.signature.param_types().zip(FIRST_PARAM..).map(|(ty, at)| Scalar::new(ty, self.get(at)));
                meaning(&args.collect::<Option<Vec<_>>>()?)?.bits(function.result())
            });
        result.map(|bits| self.set(FIRST_PARAM, bits)).ok_or(StopKind::NoBody(id))
    }
}

/// What came of running one call at compile time.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// The result, which is zero for a function that returns nothing; or why there is none.
    pub outcome: Result<Constant, Stop>,
    /// Whether it ended in a throw that has a payload.
    pub has_payload: bool,
    /// The fuel that it used.
    pub steps: u64,
    /// The instructions that it ran. Slow ones use more fuel than one each.
    pub instructions: u64,
    /// The overlays that were evaluated as the methods they shadow.
    pub stood_in_for: Vec<FuncId>,
}

/// Evaluates calls on the original bodies, whatever the optimizer has since done to those in the module.
pub struct Evaluator {
    machine: Machine,
    /// The original body of each function that may have another in the module.
    bodies: FxHashMap<FuncId, Body>,
    externs: Externs,
}

impl Evaluator {
    /// It runs the module's own bodies until it is [given](Self::preserve) others. `externs` gives meanings to functions that have none.
    pub fn new(
        module: &Module,
        summaries: &Summaries,
        limits: Limits,
        externs: HashMap<String, ExternMeaning>,
    ) -> Self {
        let mut machine = Machine::new(Mode::Evaluate, limits);
        for (id, function) in module.functions.iter() {
            let same_result = |&shadowed: &FuncId| module.functions[shadowed].result() == function.result();
            if let Some(shadowed) = function.instance.shadows.filter(same_result)
                && summaries[id].has(Effect::EffectFreeOnReturn)
                && summaries[id].needs_device_or_library
                && !summaries[id].convergent
            {
                machine.state.watches.replaceable.insert(id);
                machine.code.shadowed.insert(shadowed);
            }
        }
        Self { machine, bodies: FxHashMap::default(), externs }
    }

    /// Keeps the original body of a function, unless it has that already. It must be called before the module's body changes.
    pub fn preserve(&mut self, id: FuncId, original: impl FnOnce() -> Body) {
        self.bodies.entry(id).or_insert_with(original);
    }

    /// Gives back the bodies that it has kept.
    pub fn into_bodies(self) -> FxHashMap<FuncId, Body> {
        self.bodies
    }

    /// Whether this overlay may be evaluated as the method that it shadows, which inlining it would prevent.
    pub fn may_stand_in_for(&self, id: FuncId) -> bool {
        self.machine.state.watches.replaceable.contains(&id)
    }

    /// Runs one call for at most `fuel` instructions.
    pub fn evaluate(&mut self, module: &Module, id: FuncId, args: &[Constant], fuel: u64) -> Evaluation {
        self.machine.evaluate(module, &self.bodies, &self.externs, id, args, fuel)
    }

    /// Like [`Self::evaluate`], but on a new machine, so that several threads can call it at once. It costs more than its fuel: it
    /// translates each function that is called, copies each `const` that is read, and makes a table of the module's functions.
    pub fn evaluate_apart(&self, module: &Module, id: FuncId, args: &[Constant], fuel: u64) -> Evaluation {
        let mut machine = Machine::new(Mode::Evaluate, self.machine.state.limits);
        machine.state.watches.replaceable.clone_from(&self.machine.state.watches.replaceable);
        machine.code.shadowed.clone_from(&self.machine.code.shadowed);
        machine.evaluate(module, &self.bodies, &self.externs, id, args, fuel)
    }
}

impl Machine {
    fn evaluate(
        &mut self,
        module: &Module,
        bodies: &FxHashMap<FuncId, Body>,
        externs: &Externs,
        id: FuncId,
        args: &[Constant],
        fuel: u64,
    ) -> Evaluation {
        let (function, mut registers) = (&module.functions[id], Vec::new());
        let too_wide = |ty: Type| super::values::width(&module.types, ty) > self.state.limits.bytes / 64;
        if function.signature.param_types().chain([function.result()]).any(too_wide) {
            let outcome = Err(Stop::from(StopKind::Limit("size of arguments and results".into())));
            return Evaluation { outcome, has_payload: false, steps: 0, instructions: 0, stood_in_for: Vec::new() };
        }
        for (ty, arg) in function.signature.param_types().zip(args) {
            push_constant(&mut registers, &mut self.state.memory, module, ty, arg);
        }
        let environment = &Default::default();
        let mut world = World { module, bodies, externs, environment, output: &mut std::io::sink() };
        let outcome = self.call(&mut world, id, &registers, fuel).and_then(|result| {
            let constant = to_constant(&mut result.into_iter(), &self.state.memory, module, function.result());
            constant.ok_or_else(|| Stop::from(StopKind::HoldsAddress))
        });
        let steps = fuel.min(i64::MAX as u64).saturating_add_signed(-self.state.fuel);
        let has_payload = self.state.throws.payload.is_some();
        Evaluation {
            outcome,
            has_payload,
            steps,
            instructions: steps.saturating_sub(self.state.surcharge),
            stood_in_for: self.state.watches.replaced.iter().copied().collect(),
        }
    }
}
