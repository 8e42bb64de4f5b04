//! A whole module: what is decided before any function is written, and the order of the output.

use crate::attributes::most_threads;
use crate::convention::{Convention, Style};
use crate::device::{Needs, Split};
use crate::globals::{write_global, write_literal};
use crate::lines::LineTables;
use crate::reach::Reach;
use crate::runtime::Runtime;
use crate::symbols::Symbols;
use crate::syntax::{commas, put};
use crate::{LowerOptions, Manifest, OnThrow, Target, attributes, function, launcher, library};
use irc_analysis::{Promises, Summaries};
use irc_ir::{Abi, Arena, Diagnostic, Effect, Errors, FuncId, Linkage, Module, Op, Param, Side, Symbol, Type};
use rustc_hash::FxHashMap;

/// Writes what the roots of a resolved module reach on one side as LLVM text, which LLVM 19 and later read.
pub fn lower(module: &Module, options: &LowerOptions) -> Result<String, Errors> {
    let split = Split::new(module, options)?;
    write_side(&split, options.side)
}

/// All that lowering has to say of a module.
#[derive(Debug)]
pub struct Lowered {
    /// What [`lower`] gives.
    pub text: String,
    /// If that is the host's half, and the module has one for an accelerator too, the latter.
    pub device_text: Option<String>,
    /// What [`manifest`](crate::manifest) gives.
    pub manifest: Manifest,
    /// The warnings of [`validate`](crate::validate).
    pub warnings: Vec<Diagnostic>,
}

/// Does the work that [`lower`], [`manifest`](crate::manifest) and [`validate`](crate::validate) share just once.
pub fn lower_in_full(module: &Module, options: &LowerOptions) -> Result<Lowered, Errors> {
    let split = Split::new(module, options)?;
    let has_other_half =
        options.side == Side::Host && !split.target.is_host() && split.device.symbols().next().is_some();
    let device_text = has_other_half.then(|| write_side(&split, Side::Device)).transpose()?;
    Ok(Lowered {
        text: write_side(&split, options.side)?,
        device_text,
        warnings: split.warnings(),
        manifest: split.manifest,
    })
}

fn write_side(split: &Split, side: Side) -> Result<String, Errors> {
    let module = split.module;
    let program = Program::new(split, if split.target.is_host() { Side::Host } else { side })?;
    let (mut out, mut runtime) = (String::new(), Runtime::default());
    runtime.lines = split.options.line_tables.then(LineTables::default);
    put!(out, "target triple = \"{}\"\n\n", program.target.triple());
    program.reach.strings.iter().for_each(|&id| write_literal(&mut out, &program, id));
    write_definitions(&mut out, &program, &mut runtime);
    if split.target.is_host() && split.device.symbols().next().is_some() {
        let device = Program::new(split, Side::Device)?;
        write_definitions(&mut out, &device, &mut runtime);
        launcher::write_cpu_kernels(&mut out, &device, &mut runtime);
    } else if program.side == Side::Host {
        launcher::write_remote_kernels(&mut out, &program, &mut runtime);
    }
    out.push('\n');
    let lines = runtime.lines.take();
    let provided = runtime.write(&mut out, &program)?;
    for &id in program.reach.globals.iter().filter(|&&id| module.globals[id].linkage == Linkage::Extern) {
        if !provided.contains(&&module.names[module.globals[id].name]) {
            write_global(&mut out, &program, id);
        }
    }
    for &id in program.reach.functions.iter().filter(|&&id| module.functions[id].is_extern()) {
        write_declaration(&mut out, &program, id, &provided);
    }
    write_trailer(&mut out, &program);
    lines.into_iter().for_each(|lines| lines.write(&mut out, program.target));
    Ok(out)
}

fn write_definitions(out: &mut String, program: &Program, runtime: &mut Runtime) {
    let Program { module, reach, .. } = *program;
    for &id in reach.globals.iter().filter(|&&id| module.globals[id].linkage != Linkage::Extern) {
        write_global(out, program, id);
    }
    for &id in reach.functions.iter().filter(|&&id| !module.functions[id].is_extern()) {
        function::write_definition(out, program, runtime, id);
    }
}

/// Declares an `extern` function, unless something else already stands for its name.
fn write_declaration(mut out: &mut String, program: &Program, id: FuncId, provided: &[&str]) {
    let (name, symbol) = (&program.module.names[program.module.functions[id].name], Symbol::Function(id));
    let Some(external) = program.symbols.external(name) else { return };
    if external.symbol != symbol || provided.contains(&name) {
        return;
    }
    let (callee, attributes) = (program.symbols.operand(symbol), attributes::for_declaration(name));
    let convergent = if program.split.proved[id].convergent { " convergent" } else { "" };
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
    put!(out, "\nattributes #0 = {{ {} }}\n\n", attributes::common(program.target));
    if program.target.is_sm_70_or_later() {
        return write_annotations(out, program);
    }
    if program.target.is_gpu() {
        return;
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
        if !positions.is_empty() {
            let kernel = program.symbols.name(Symbol::Function(id));
            put!(out, "!{count} = !{{ptr {kernel}, !\"grid_constant\", !{{{}}}}}\n", positions.join(", "));
            count += 1;
        }
        if let Some(threads) = most_threads(program.module, id) {
            let kernel = program.symbols.name(Symbol::Function(id));
            put!(out, "!{count} = !{{ptr {kernel}, !\"maxntidx\", i32 {threads}}}\n");
            count += 1;
        }
    }
    if count > 0 {
        put!(out, "!nvvm.annotations = !{{{}}}\n", commas((0..count).map(|number| format!("!{number}"))));
    }
}

/// One side of a module: what every function's lowering needs to know about the others.
pub(crate) struct Program<'m> {
    pub module: &'m Module,
    pub options: &'m LowerOptions,
    pub split: &'m Split<'m>,
    pub side: Side,
    pub target: Target,
    pub on_throw: OnThrow,
    /// Whether it has a `@main`, and so will not become a shared library.
    pub is_executable: bool,
    pub reach: &'m Reach,
    pub symbols: Symbols<'m>,
    /// The effects with promises believed, if the host's throws return and so must be looked for after calls.
    promised: Option<Summaries>,
    /// Whether a call may reach the allocator.
    pub allocates: Arena<FuncId, bool>,
    /// The externs that a library defines with another convention than they are declared with.
    adapted: FxHashMap<FuncId, Style>,
}

impl<'m> Program<'m> {
    fn new(split: &'m Split<'m>, side: Side) -> Result<Self, Errors> {
        let Split { module, options, .. } = *split;
        let target = if side == Side::Host { options.host.into() } else { split.target };
        let is_executable = module.main().is_some() && target.is_host();
        let on_throw = options.on_throw.unwrap_or(if is_executable { OnThrow::Exit } else { OnThrow::Return });
        let looks_for_throws = side == Side::Host && on_throw == OnThrow::Return;
        let mut program = Self {
            module,
            options,
            split,
            side,
            target,
            on_throw,
            is_executable,
            reach: split.reach(side),
            symbols: Symbols::new(split, side)?,
            promised: looks_for_throws.then(|| Summaries::infer(module, Promises::Trust)),
            allocates: module.functions.table(false),
            adapted: FxHashMap::default(),
        };
        program.find_allocations();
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

    fn find_allocations(&mut self) {
        let mut callers = self.module.functions.table(Vec::new());
        let mut allocating = Vec::new();
        for &id in &self.reach.functions {
            let body = &self.module.functions[id].body;
            for inst in body.insts() {
                match body[inst].op {
                    Op::Call(callee) => callers[callee].push(id),
                    Op::New if !self.split.local_objects[id].contains(&inst) => allocating.push(id),
                    _ => {}
                }
            }
        }
        while let Some(id) = allocating.pop() {
            self.allocates[id] = true;
            allocating.append(&mut callers[id]);
        }
    }

    /// Whether it is a variable of another machine, whose address the host learns only at run time.
    pub fn is_remote(&self, symbol: Symbol) -> bool {
        self.side == Side::Host && !self.split.target.is_host() && self.reach.foreign.contains_key(&symbol)
    }

    /// Whether other modules see the function.
    pub fn is_visible(&self, id: FuncId) -> bool {
        match self.side {
            Side::Host => self.module.is_root(id),
            Side::Device => !self.target.is_host() && self.module.functions[id].linkage == Linkage::Export,
        }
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
        if let Some(kernel) = self.split.kernel(id) {
            return Convention::of_kernel(&self.module.types, self.target, kernel, signature);
        }
        let params = signature.params.iter().chain(variadic).copied();
        let result = if self.module.is_main(id) { Type::I32.into() } else { signature.result };
        let mut convention = Convention::new(&self.module.types, self.target, self.style(id), params, result);
        convention.fixed = signature.variadic.then_some(signature.params.len());
        if self.side == Side::Device {
            convention.hidden = self.split.needs[id] & Needs::HIDDEN;
        }
        convention
    }

    /// Whether a call of it may come back with a throw under way.
    pub fn returns_throws(&self, id: FuncId) -> bool {
        self.promised.as_ref().is_some_and(|promised| !promised[id].effects.has(Effect::Nothrow))
    }
}
