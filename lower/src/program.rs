//! A whole module: what is decided before any function is written, and the order of the output.

use crate::convention::{Convention, Style};
use crate::globals::{write_global, write_string};
use crate::reach::Reach;
use crate::runtime::Runtime;
use crate::symbols::Symbols;
use crate::syntax::{Operand, commas, put};
use crate::{LowerOptions, OnThrow, attributes, function};
use irc_analysis::{Promises, Summaries, local_objects};
use irc_ir::{Abi, Arena, Diagnostic, Effect, FuncId, Host, Linkage, Module, Op, Param, Symbol, Type, Value};
use rustc_hash::FxHashSet;

/// Writes what the roots of a resolved module reach as LLVM text, which LLVM 19 and later read.
pub fn lower(module: &Module, options: &LowerOptions) -> Result<String, Vec<Diagnostic>> {
    let program = Program::new(module, options)?;
    let (mut out, mut runtime) = (String::new(), Runtime::default());
    put!(out, "target triple = \"{}\"\n\n", triple(options.host));
    let (declared, defined): (Vec<_>, Vec<_>) =
        program.reach.globals.iter().partition(|&&id| module.globals[id].linkage == Linkage::Extern);
    defined.into_iter().for_each(|id| write_global(&mut out, &program, id));
    program.reach.strings.iter().for_each(|&id| write_string(&mut out, Operand::Str(id), module.string(id)));
    for &id in program.reach.functions.iter().filter(|&&id| !module.functions[id].is_extern()) {
        function::write_definition(&mut out, &program, &mut runtime, id);
    }
    out.push('\n');
    let provided = runtime.write(&mut out, &program)?;
    for id in declared.into_iter().filter(|&id| !provided.contains(&&module.names[module.globals[id].name])) {
        write_global(&mut out, &program, id);
    }
    for &id in program.reach.functions.iter().filter(|&&id| module.functions[id].is_extern()) {
        write_declaration(&mut out, &program, id, &provided);
    }
    write_trailer(&mut out, &program);
    Ok(out)
}

pub(crate) fn triple(host: Host) -> &'static str {
    match host {
        Host::X86_64 => "x86_64-unknown-linux-gnu",
        Host::Aarch64 => "aarch64-unknown-linux-gnu",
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
    if external.shared {
        // Each call states its own signature, and must inherit no attributes from another.
        return put!(out, "declare void {callee}(){attributes}\n");
    }
    let convention = program.convention(id, &[]);
    let wires = convention.all_wires();
    put!(out, "declare{} {} {callee}", convention.result_attribute(), convention.result_type());
    put!(out, "({}{}){attributes}\n", commas(wires.iter()), convention.ellipsis(wires.len()));
}

fn write_trailer(mut out: &mut String, program: &Program) {
    put!(out, "\nattributes #0 = {{ {} }}\n\n", attributes::common(program.options.host));
    put!(out, "!llvm.module.flags = !{{{}}}\n", if program.is_executable { "!0, !1" } else { "!0" });
    out.push_str("!0 = !{i32 8, !\"PIC Level\", i32 2}\n");
    if program.is_executable {
        out.push_str("!1 = !{i32 7, !\"PIE Level\", i32 2}\n");
    }
}

/// What every function's lowering needs to know about the others.
pub(crate) struct Program<'m> {
    pub module: &'m Module,
    pub options: &'m LowerOptions,
    pub on_throw: OnThrow,
    /// Whether it has a `@main`, and so will not become a shared library.
    pub is_executable: bool,
    pub reach: Reach,
    pub symbols: Symbols<'m>,
    /// The effects that hold whatever the module promises.
    pub proved: Summaries,
    /// The effects with promises believed, if throws return and so must be looked for after calls.
    promised: Option<Summaries>,
    /// The `new`s that need no allocation.
    pub local_objects: Arena<FuncId, FxHashSet<Value>>,
    /// Whether a call may reach the allocator.
    pub allocates: Arena<FuncId, bool>,
}

impl<'m> Program<'m> {
    fn new(module: &'m Module, options: &'m LowerOptions) -> Result<Self, Vec<Diagnostic>> {
        let reach = Reach::new(module)?;
        let symbols = Symbols::new(module, &reach)?;
        let is_executable = module.main().is_some();
        let on_throw = options.on_throw.unwrap_or(if is_executable { OnThrow::Exit } else { OnThrow::Return });
        let mut program = Self {
            module,
            options,
            on_throw,
            is_executable,
            reach,
            symbols,
            proved: Summaries::infer(module, Promises::Ignore),
            promised: (on_throw == OnThrow::Return).then(|| Summaries::infer(module, Promises::Trust)),
            local_objects: module.functions.table(FxHashSet::default()),
            allocates: module.functions.table(false),
        };
        program.place_objects();
        let errors: Vec<_> = program.reach.functions.iter().filter_map(|&id| program.address_refusal(id)).collect();
        if errors.is_empty() { Ok(program) } else { Err(errors) }
    }

    fn place_objects(&mut self) {
        let mut callers = self.module.functions.table(Vec::new());
        let mut allocating = Vec::new();
        for &id in &self.reach.functions {
            let body = &self.module.functions[id].body;
            let mut objects = 0;
            for inst in body.insts() {
                match body[inst].op {
                    Op::Call(callee) => callers[callee].push(id),
                    Op::New => objects += 1,
                    _ => {}
                }
            }
            if objects > 0 {
                self.local_objects[id].extend(local_objects(self.module, body, &self.proved));
                allocating.extend((self.local_objects[id].len() < objects).then_some(id));
            }
        }
        while let Some(id) = allocating.pop() {
            self.allocates[id] = true;
            allocating.append(&mut callers[id]);
        }
    }

    /// A call through an address follows C's convention, which a function that others see may have ruled out.
    fn address_refusal(&self, id: FuncId) -> Option<Diagnostic> {
        let (module, function) = (self.module, &self.module.functions[id]);
        let mut types = function.signature.param_types().chain([function.result()]);
        let differs = self.style(id) != Style::C && types.any(|ty| module.types.is_aggregate(ty));
        (self.reach.address_taken[id] && differs).then(|| {
            let message = format!("the address of {} is taken, so it must follow `abi(c)`", module.describe(id));
            module.error(function.loc, message).note("take the address of a function that calls it instead")
        })
    }

    fn style(&self, id: FuncId) -> Style {
        let function = &self.module.functions[id];
        let is_internal = function.linkage == Linkage::Internal && !self.module.is_root(id);
        if function.signature.variadic || (is_internal && self.reach.address_taken[id]) {
            return Style::C;
        }
        match (function.attributes.abi, self.options.abi) {
            (Some(Abi::Direct), _) => Style::Direct,
            (Some(Abi::Byval), _) => Style::Byval,
            (Some(Abi::C), _) | (None, Some(Abi::C)) => Style::C,
            (None, _) if !is_internal => Style::C,
            (None, Some(Abi::Byval)) => Style::Byval,
            (None, Some(Abi::Direct) | None) => Style::Cheapest,
        }
    }

    /// How a function is defined, or called with these further variadic arguments.
    pub fn convention(&self, id: FuncId, variadic: &[Param]) -> Convention<'m> {
        let signature = &self.module.functions[id].signature;
        let params = signature.params.iter().chain(variadic).copied();
        let result = if self.module.is_main(id) { Type::I32.into() } else { signature.result };
        let mut convention = Convention::new(&self.module.types, self.options.host, self.style(id), params, result);
        convention.fixed = signature.variadic.then_some(signature.params.len());
        convention
    }

    /// Whether a call of it may come back with a throw under way.
    pub fn returns_throws(&self, id: FuncId) -> bool {
        self.promised.as_ref().is_some_and(|promised| !promised[id].effects.has(Effect::Nothrow))
    }
}
