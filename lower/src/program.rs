//! A whole legalized module as LLVM text: what is decided before any function is written, and the order of the output.

use crate::convention::{Convention, Style};
use crate::device::Split;
use crate::emit::{self, Support};
use crate::globals::{write_global, write_literal};
use crate::legalize::Unit;
use crate::lines::LineTables;
use crate::reach::Reach;
use crate::symbols::Symbols;
use crate::syntax::{commas, put};
use crate::{LowerOptions, Target, attributes, library};
use irc_analysis::{CallGraph, Promises, Summaries};
use irc_ir::{Abi, Diagnostic, Errors, FuncId, Linkage, Module, Param, Side, Symbol, Type};
use rustc_hash::FxHashMap;

pub(crate) fn write(unit: &Unit) -> Result<String, Errors> {
    let program = Program::new(unit)?;
    let (Program { module, reach, .. }, mut out, mut support) = (&program, String::new(), Support::default());
    support.lines = program.options.line_tables.then(LineTables::default);
    put!(out, "target triple = \"{}\"\n\n", program.target.triple());
    reach.strings.iter().for_each(|&id| write_literal(&mut out, &program, id));
    reach.globals.iter().for_each(|&id| write_global(&mut out, &program, id));
    let (declared, defined): (Vec<FuncId>, Vec<_>) =
        reach.functions.iter().partition(|&&id| module.functions[id].is_extern());
    defined.into_iter().for_each(|id| emit::write_definition(&mut out, &program, &mut support, id));
    out.push('\n');
    support.write(&mut out, &program)?;
    declared.into_iter().for_each(|id| write_declaration(&mut out, &program, id));
    write_trailer(&mut out, &program);
    support.lines.into_iter().for_each(|lines| lines.write(&mut out, program.target));
    Ok(out)
}

/// Declares an `extern` function, unless something else already stands for its name.
fn write_declaration(mut out: &mut String, program: &Program, id: FuncId) {
    let (name, symbol) = (&program.module.names[program.module.functions[id].name], Symbol::Function(id));
    let Some(external) = program.symbols.external(name) else { return };
    if external.symbol != symbol {
        return;
    }
    if let (Target::Host(host), true) = (program.target, program.unit.linked("irc_switch_stacks") == Some(symbol)) {
        return out.push_str(emit::stack_switch(host));
    }
    let (callee, attributes) = (program.symbols.operand(symbol), attributes::for_declaration(name));
    let convergent = if program.proved[id].convergent { " convergent" } else { "" };
    if external.shared {
        // Each call states its own signature, and must inherit no attributes from another.
        return put!(out, "declare void {callee}(){attributes}{convergent}\n");
    }
    let convention = program.convention(id, &[]);
    let wires = convention.all_wires();
    put!(out, "declare{} {} {callee}", convention.result_attribute(), convention.result_type());
    put!(out, "({}{}){attributes}{convergent}\n", commas(wires.iter()), convention.ellipsis(wires.len()));
}

fn write_trailer(mut out: &mut String, program: &Program) {
    put!(out, "\nattributes #0 = {{ {} }}\n\n", attributes::common(program));
    if let Target::Nvptx64(_) = program.target {
        return write_annotations(out, program);
    }
    if program.target.is_gpu() {
        return;
    }
    if let (Some(stop), false) = (program.unit.linked("irc_stop_workers"), program.is_executable) {
        // The workers must not outlive a shared library's code.
        let entry = format!("{{ i32, ptr, ptr }} {{ i32 65535, ptr {}, ptr null }}", program.symbols.name(stop));
        put!(out, "@llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{entry}]\n");
    }
    put!(out, "!llvm.module.flags = !{{{}}}\n", if program.is_executable { "!0, !1" } else { "!0" });
    out.push_str("!0 = !{i32 8, !\"PIC Level\", i32 2}\n");
    if program.is_executable {
        out.push_str("!1 = !{i32 7, !\"PIE Level\", i32 2}\n");
    }
}

/// Tells LLVM that no kernel writes its aggregates, so that it need not copy one to take its address. LLVM 19 reads only
/// this form, which also gives the bounds of launches.
fn write_annotations(mut out: &mut String, program: &Program) {
    let mut count = 0;
    for &id in program.split.kernels.keys() {
        let wires = program.convention(id, &[]).all_wires();
        let by_value = (1..).zip(&wires).filter(|(_, wire)| wire.attribute.is_byval());
        let positions: Vec<String> = by_value.map(|(position, _)| format!("i32 {position}")).collect();
        let kernel = program.symbols.name(Symbol::Function(id));
        if !positions.is_empty() && program.target.is_sm_70_or_later() {
            put!(out, "!{count} = !{{ptr {kernel}, !\"grid_constant\", !{{{}}}}}\n", positions.join(", "));
            count += 1;
        }
        // Without a bound, the assembler may give each thread more registers than a large block can have.
        put!(out, "!{count} = !{{ptr {kernel}, !\"maxntidx\", i32 {}}}\n", program.split.most_threads(id));
        count += 1;
    }
    if count > 0 {
        put!(out, "!nvvm.annotations = !{{{}}}\n", commas((0..count).map(|number| format!("!{number}"))));
    }
}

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
    /// The effects that hold whatever the module promises.
    pub proved: Summaries,
    /// The externs that a library defines with another convention than they are declared with.
    adapted: FxHashMap<FuncId, Style>,
}

impl<'m> Program<'m> {
    fn new(unit: &'m Unit<'m>) -> Result<Self, Errors> {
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
            graph,
            adapted: FxHashMap::default(),
        };
        let mut errors = Vec::new();
        for &id in &program.reach.functions {
            match library::adapt(&program, id) {
                Ok(style) => program.adapted.extend(style.map(|style| (id, style))),
                Err(error) => errors.push(error),
            }
            errors.extend(program.address_refusal(id));
        }
        if errors.is_empty() { Ok(program) } else { Err(errors.into()) }
    }

    /// Whether other modules see the function.
    pub fn is_visible(&self, id: FuncId) -> bool {
        self.module.functions[id].linkage == Linkage::Export || (self.is_executable && self.module.is_main(id))
    }

    /// A call through an address follows C's convention, which a function that others see may have ruled out.
    fn address_refusal(&self, id: FuncId) -> Option<Diagnostic> {
        let (module, function) = (self.module, &self.module.functions[id]);
        let mut types = function.signature.param_types().chain([function.result()]);
        let is_like_c = self.style(id) == Style::C || matches!(self.target, Target::Nvptx64(_));
        let differs = !is_like_c && types.any(|ty| module.types.is_aggregate(ty));
        (self.reach.address_taken.contains(&id) && differs).then(|| {
            let message = format!("the address of {} is taken, so it must follow `abi(c)`", module.describe(id));
            module.error(function.loc, message).note("take the address of a function that calls it instead")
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

    /// How a function is defined, or called with these further variadic arguments.
    pub fn convention(&self, id: FuncId, variadic: &[Param]) -> Convention<'m> {
        let signature = &self.module.functions[id].signature;
        if self.module.functions[id].kernel {
            return Convention::of_kernel(&self.module.types, self.target, signature);
        }
        let params = signature.params.iter().chain(variadic).copied();
        let result = if self.module.is_main(id) { Type::I32.into() } else { signature.result };
        let mut convention = Convention::new(self, self.style(id), params, result);
        convention.fixed = signature.variadic.then_some(signature.params.len());
        convention
    }
}
