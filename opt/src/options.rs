//! What the optimizer may be asked to do.

use crate::own_pass::OwnPass;
use crate::pass::Pass;
use crate::records::Watch;
use crate::rules::RuleSet;
use irc_interp::{ExternMeaning, Limits};
use irc_ir::Shape;
use irc_ir::{Digest, Keyword, Math, Op, Type};
use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// Which calls with constant arguments are run at compile time.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum EvalMode {
    /// None.
    Off,
    /// Those whose effects, and those of the overlays they reach, show beforehand that it is safe.
    Proven,
    /// Those that return without an effect on the path they take.
    #[default]
    Traced,
}

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Level {
    /// `-O0`: only resolve calls and infer effects.
    Resolve,
    /// `-O2`: every pass, with rules applied eagerly.
    #[default]
    Eager,
    /// `-O3`: and equality saturation too.
    Saturate,
}

/// Which form of a value is taken from the e-graph.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Extraction {
    /// The cheapest.
    #[default]
    Best,
    /// The most expensive, which tests that every form is correct.
    Worst,
}

/// What each scalar instruction costs, given its result type. Only the ratios matter.
#[derive(Clone, Default)]
pub struct Costs(Option<Arc<dyn Fn(Math, Type) -> u32 + Send + Sync>>);

impl Costs {
    /// Costs of the embedder's own.
    pub fn new(cost: impl Fn(Math, Type) -> u32 + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(cost)))
    }

    /// The cost of one instruction. By default an addition costs 2.
    pub fn of(&self, math: Math, ty: Type) -> u32 {
        use Math::*;
        match (&self.0, math) {
            (Some(cost), _) => cost(math, ty),
            (_, Sdiv | Srem) => 22,
            (_, Udiv | Urem | Fdiv | Sqrt) => 20,
            (_, Mul | Fmul | Fadd | Fsub | Fma | SmulHigh | UmulHigh | SmulOverflows | UmulOverflows) => 5,
            (_, Round | Rint | Ftrunc) => 10,
            _ if math.is_approximate() => 20,
            _ if math != Copysign && matches!(math.shape(), Shape::Real(_)) => 80,
            (_, Select) => 3,
            (_, Trunc | Zext | Sext | Bitcast | Ptrtoint | Inttoptr) => 1,
            _ => 2,
        }
    }

    pub(crate) fn of_op(&self, op: Op, ty: Type) -> u32 {
        match op {
            Op::Math(math) | Op::Lanes(math) => self.of(math, ty.lane()).max(1),
            Op::Call(_) => 100,
            _ if op.is_constant() => 0,
            _ => 2,
        }
    }
}

/// How far one sweep over the functions has got. There are several sweeps, of which the first is the longest.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The functions that it has worked on.
    pub done: usize,
    /// The most that it may have to.
    pub total: usize,
}

/// The optimizer's settings.
#[derive(Clone)]
#[non_exhaustive]
pub struct OptOptions {
    /// How hard to try.
    pub level: Level,
    /// Which calls are evaluated.
    pub eval: EvalMode,
    /// How many instructions one evaluated call may take.
    pub fuel: u64,
    /// Runs just these passes, in this order, in place of those that `level` picks.
    pub passes: Option<Vec<Pass>>,
    /// The embedder's own passes. Those of one point run in this order.
    pub own_passes: Vec<OwnPass>,
    /// The rewrite rules.
    pub rules: RuleSet,
    /// What decides between equal forms.
    pub costs: Costs,
    /// Whether the cheapest form wins.
    pub extraction: Extraction,
    /// The meanings of externs, by name without the `@`. Evaluation at compile time uses them, and so does the interpreter.
    pub externs: HashMap<String, ExternMeaning>,
    /// Whether to run the host-device passes, such as kernel fusion.
    pub boundary: bool,
    /// What to [record](crate::Record).
    pub watch: Watch,
    /// How many threads may work on functions; `None` is one for each core. With 1, no thread is started.
    /// The result is the same for any number.
    pub jobs: Option<NonZeroUsize>,
    /// Stops after so many steps, to find the one that does harm. A step is a run of a pass, a rule that fires, or an
    /// evaluation. [`Record::LastStep`](crate::Record::LastStep) says which came last.
    pub step_limit: Option<u64>,
    /// A callback for progress, which is called on the calling thread.
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// Whether to verify each function after each pass.
    pub verify_each: bool,
}

impl OptOptions {
    /// Covers each setting that can change the optimized module. An extern's meaning counts by its name.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        let Self { level, eval, fuel, passes, rules, costs, extraction, externs, boundary, step_limit, .. } = self;
        let scalars =
            [Type::BOOL, Type::F16, Type::BF16, Type::F32, Type::F64, Type::PTR].into_iter().chain(Type::INTS);
        let costs = Vec::from_iter(scalars.flat_map(|ty| Math::ALL.iter().map(move |&math| costs.of(math, ty))));
        let rules = Vec::from_iter(rules.rules().map(|rule| (rule.text(), rule.explores)));
        let passes = passes.as_ref().map(|passes| Vec::from_iter(passes.iter().map(|pass| pass.name())));
        let passes =
            (passes, Vec::from_iter(self.own_passes.iter().map(|own| (own.id.name(), own.version, own.point))));
        let externs = BTreeSet::from_iter(externs.keys());
        Digest::of((*level as u8, eval, fuel, passes, rules, costs, *extraction as u8, externs, boundary, step_limit))
    }
}

impl Default for OptOptions {
    fn default() -> Self {
        Self {
            level: Level::default(),
            eval: EvalMode::default(),
            fuel: Limits::EVALUATION.fuel,
            passes: None,
            own_passes: Vec::new(),
            rules: RuleSet::default(),
            costs: Costs::default(),
            extraction: Extraction::default(),
            externs: HashMap::new(),
            boundary: true,
            watch: Watch::default(),
            jobs: None,
            step_limit: None,
            progress: None,
            verify_each: false,
        }
    }
}

impl OptOptions {
    #[doc(hidden)]
    pub fn threads(&self) -> irc_ir::Threads {
        // Steps can be counted only in one order.
        if self.step_limit.is_some() { irc_ir::Threads::one() } else { irc_ir::Threads::new(self.jobs) }
    }
}
