//! The effects of each instance, with the reason for each that it lacks.

use crate::compile::prepared;
use crate::{Errors, Options};
use irc_analysis::{Promises, Summaries, reachable};
use irc_ir::{Effect, FuncId, Keyword, Opaque, Place, Side, Symbol};
use irc_opt::AsWritten;

/// Whether an instance has an effect, and on what grounds.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum EffectStatus {
    /// It follows from the code alone.
    Proved,
    /// It rests on a promise, of the instance or of something that it calls.
    Promised,
    /// It is not known to hold.
    Missing,
}

/// One function in the chain of calls from an instance to the instruction that rules out an effect.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Link {
    /// The function's name, without the `@`.
    pub function: String,
    /// The table that it is an overlay in.
    pub overlay: Option<String>,
    /// What it does, as a sentence.
    pub message: String,
    /// Where it does that.
    pub place: Option<Place>,
}

/// One effect of one instance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EffectReport {
    /// Which effect.
    pub effect: Effect,
    /// Whether it holds.
    pub status: EffectStatus,
    /// If it is missing, the chain of calls down to the cause.
    pub chain: Vec<Link>,
    /// If it is promised but does not hold under this table, the overlay that does not keep it.
    pub weakened_by: Option<Link>,
}

/// What is known of one instance before it is optimized.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InstanceEffects {
    /// The method's name, without the `@`.
    pub function: String,
    /// The side that it runs on.
    pub side: Side,
    /// Its parameter types: `(i64, ptr)`.
    pub signature: String,
    /// The table that it is an overlay in.
    pub overlay: Option<String>,
    /// Where the method is defined.
    pub place: Option<Place>,
    /// One entry for each [`Effect`].
    pub effects: Vec<EffectReport>,
    /// Whether threads must reach it together.
    pub convergent: bool,
}

/// The effects of each instance that a root reaches, in the order of the source.
pub fn effects(source: &crate::Module, options: &Options) -> Result<Vec<InstanceEffects>, Errors> {
    irc_ir::catch_panic("inferring effects", || Ok(describe_all(&prepared(source.inner(), options)?)))
}

pub(crate) fn reached(AsWritten { module, reached_as_written, .. }: &AsWritten) -> Vec<FuncId> {
    let live = reached_as_written.clone().unwrap_or_else(|| reachable(module));
    let mut reached: Vec<_> = module.functions.keys().filter(|&id| live.contains(&Symbol::Function(id))).collect();
    reached.sort_by_key(|&id| module.functions[id].loc);
    reached
}

pub(crate) fn describe_all(input: &AsWritten) -> Vec<InstanceEffects> {
    let (module, unaided) = (&input.module, Summaries::infer(&input.module, Promises::Ignore));
    let instance = |id: FuncId| {
        let function = &module.functions[id];
        InstanceEffects {
            function: module.names[function.instance.method].into(),
            side: function.instance.side,
            signature: module.types_text(function.signature.param_types()),
            overlay: function.instance.overlay.map(|table| module.names[table].into()),
            place: module.sources.place(function.loc),
            effects: Effect::ALL.iter().map(|&effect| describe(input, &unaided, id, effect)).collect(),
            convergent: input.summaries[id].convergent,
        }
    };
    reached(input).into_iter().map(instance).collect()
}

fn describe(input: &AsWritten, unaided: &Summaries, id: FuncId, effect: Effect) -> EffectReport {
    let (module, summaries) = (&input.module, &input.summaries);
    let link = |id: FuncId, what: String, place| Link {
        function: module.names[module.functions[id].instance.method].into(),
        overlay: module.functions[id].instance.overlay.map(|table| module.names[table].into()),
        message: format!("{} {what}", module.describe(id)),
        place,
    };
    if summaries[id].has(effect) {
        let status = if unaided[id].has(effect) { EffectStatus::Proved } else { EffectStatus::Promised };
        return EffectReport { effect, status, chain: Vec::new(), weakened_by: None };
    }
    let steps = summaries.explain(module, id, effect).into_iter();
    let chain = steps.map(|step| link(step.function, step.reason.describe(module), step.place)).collect();
    let weakened_by = input.weakened.iter().find(|lost| (lost.function, lost.effect) == (id, effect)).map(|lost| {
        let overlay = &module.functions[lost.overlay];
        let why = match () {
            _ if !overlay.instance.consistent_overlay => "is not consistent_overlay".into(),
            _ if !summaries[lost.overlay].has(effect) => format!("is not {effect}"),
            _ if !summaries[lost.overlay].has(Effect::EffectFreeOnReturn) => "is not effect_free_on_return".into(),
            _ => "shadows no method that is effect_free_on_return".into(),
        };
        link(lost.overlay, why, module.sources.place(overlay.loc))
    });
    EffectReport { effect, status: EffectStatus::Missing, chain, weakened_by }
}
