//! What is decided about a whole module before any function is written: symbols, conventions and proved effects.

use super::effort::{self, Effort};
use super::symbols::Symbols;
use crate::convention::{Convention, Machine, Style, adapt};
use crate::device::Split;
use crate::legalize::Unit;
use crate::reach::Reach;
use crate::stack::may_recurse;
use crate::{LowerOptions, Target};
use irc_analysis::{CallGraph, Promises, Summaries};
use irc_ir::{Abi, Arena, Code, Diagnostic, Effect, Errors, FuncId, Linkage, Module, Param, Side, Type};
use rustc_hash::FxHashMap;

/// What every function's emission needs to know about the others.
pub(crate) struct Program<'m> {
    pub unit: &'m Unit<'m>,
    pub module: &'m Module,
    pub options: &'m LowerOptions,
    pub split: &'m Split<'m>,
    pub target: Target,
    /// Whether it has a `@main`, and so will not become a shared library.
    pub is_executable: bool,
    pub reach: Reach,
    pub symbols: Symbols<'m>,
    pub graph: CallGraph,
    pub efforts: Arena<FuncId, Effort>,
    /// The effects that are inferred from the code alone, ignoring promises.
    pub proved: Summaries,
    /// The externs that a library defines with another convention than they are declared with.
    adapted: FxHashMap<FuncId, Style>,
}

impl<'m> Program<'m> {
    pub fn new(unit: &'m Unit<'m>) -> Result<Self, Errors> {
        let (Unit { split, module, target, side, .. }, graph) = (unit, CallGraph::new(&unit.module));
        let reach = Reach::new(module, *side, unit.all_roots());
        let mut program = Self {
            unit,
            module,
            options: split.options,
            split,
            target: *target,
            is_executable: split.module.main().is_some() && *side == Side::Host,
            symbols: Symbols::new(unit, &reach)?,
            reach,
            proved: Summaries::infer_with(module, &graph, Promises::Ignore),
            efforts: effort::decide(module, &graph, *target),
            graph,
            adapted: FxHashMap::default(),
        };
        let mut errors = Vec::new();
        for &id in &program.reach.functions {
            match adapt(module, &split.options.libraries, program.machine(), id, program.style(id)) {
                Ok(style) => program.adapted.extend(style.map(|style| (id, style))),
                Err(error) => errors.push(error),
            }
            errors.extend(program.address_refusal(id));
        }
        if errors.is_empty() { Ok(program) } else { Err(errors.into()) }
    }

    pub fn machine(&self) -> Machine {
        Machine { target: self.target, vector_bits: self.split.processor.vector_bits }
    }

    /// Whether other modules see the function.
    pub fn is_visible(&self, id: FuncId) -> bool {
        self.module.functions[id].linkage == Linkage::Export || (self.is_executable && self.module.is_main(id))
    }

    /// Whether the function touches the stack some way below its frame. See [`LowerOptions::probe_ahead`].
    pub fn probes_ahead(&self, id: FuncId) -> bool {
        let summary = &self.proved[id];
        (self.options.probe_ahead || self.unit.is_device_code(id))
            && self.split.module.functions.get(id).is_some()
            && may_recurse(&self.split.graph, id)
            && (summary.needs_device_or_library || !summary.effects.has(Effect::EffectFree))
    }

    /// Refuses to take the address of an exported function whose convention is not C's, since an indirect call uses
    /// C's.
    fn address_refusal(&self, id: FuncId) -> Option<Diagnostic> {
        let (module, function) = (self.module, &self.module.functions[id]);
        let mut types = function.signature.param_types().chain([function.result()]);
        let is_like_c = self.style(id) == Style::C || matches!(self.target, Target::Nvptx64(_));
        let differs = !is_like_c && types.any(|ty| module.types.is_aggregate(ty));
        (self.reach.address_taken.contains(&id) && differs).then(|| {
            let message = format!("the address of {} is taken, so it must follow `abi(c)`", module.describe(id));
            module
                .error(Code::Unsupported, function.loc, message)
                .note("take the address of a function that calls it instead")
        })
    }

    pub fn style(&self, id: FuncId) -> Style {
        if let Some(&style) = self.adapted.get(&id) {
            return style;
        }
        let function = &self.module.functions[id];
        let is_internal = !function.is_extern() && !self.is_visible(id);
        if function.signature.variadic || (is_internal && self.reach.address_taken.contains(&id)) {
            return Style::C;
        }
        match (function.attributes.abi, self.options.abi) {
            (Some(Abi::Direct), _) => Style::Direct,
            (Some(Abi::Byval), _) => Style::Byval,
            (Some(Abi::C), _) | (None, Some(Abi::C)) => Style::C,
            (None, Some(Abi::Direct) | None) if !is_internal && matches!(self.target, Target::Nvptx64(_)) => {
                Style::Direct
            }
            (None, _) if !is_internal => Style::C,
            (None, Some(Abi::Byval)) => Style::Byval,
            (None, Some(Abi::Direct) | None) => Style::Cheapest,
        }
    }

    /// The convention of a function's definition, or of a call of it with these variadic arguments.
    pub fn convention(&self, id: FuncId, variadic: &[Param]) -> Convention<'m> {
        let signature = &self.module.functions[id].signature;
        if self.module.functions[id].kernel {
            return Convention::of_kernel(&self.module.types, self.target, signature);
        }
        let params = signature.params.iter().chain(variadic).copied();
        let result = if self.module.is_main(id) { Type::I32.into() } else { signature.result };
        let mut convention = Convention::new(&self.module.types, self.machine(), self.style(id), params, result);
        convention.fixed = signature.variadic.then_some(signature.params.len());
        convention
    }
}
