//! What the roots of a module reach, and whether the host can run it.

use irc_ir::{
    Arena, Diagnostic, ExitKind, FuncId, Function, GlobalId, Linkage, Module, Op, OrderedSet, Storage, StrId, Symbol,
};

pub(crate) struct Reach {
    /// In the module's order, as are the globals.
    pub functions: Vec<FuncId>,
    pub globals: Vec<GlobalId>,
    pub strings: Vec<StrId>,
    /// Whether `call_indirect`, or C, may call it through its address.
    pub address_taken: Arena<FuncId, bool>,
}

impl Reach {
    pub fn new(module: &Module) -> Result<Self, Vec<Diagnostic>> {
        if let Some(function) = module.functions.values().find(|function| !is_resolved(function)) {
            let message = format!("{} must be resolved before it is lowered", module.names.item(function.name));
            return Err(vec![module.error(function.loc, message)]);
        }
        let roots = module.functions.keys().filter(|&id| module.is_root(id)).map(Symbol::Function);
        let exported = module.globals.keys().filter(|&id| module.globals[id].linkage == Linkage::Export);
        let mut found: OrderedSet<Symbol> = roots.chain(exported.map(Symbol::Global)).collect();
        let mut address_taken = module.functions.table(false);
        let mut errors = Vec::new();
        let mut next = 0;
        while let Some(&symbol) = found.get_index(next) {
            next += 1;
            if let Some(error) = device_refusal(module, symbol).or_else(|| missing_feature(module, symbol)) {
                errors.push(error);
                continue;
            }
            for_each_mention(module, symbol, |mentioned, mention| {
                if let (Symbol::Function(id), Mention::Address) = (mentioned, mention) {
                    address_taken[id] = true;
                }
                found.insert(mentioned);
            });
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        found.sort_unstable();
        let mut reach = Self { functions: Vec::new(), globals: Vec::new(), strings: Vec::new(), address_taken };
        for symbol in found {
            match symbol {
                Symbol::Function(id) => reach.functions.push(id),
                Symbol::Global(id) => reach.globals.push(id),
                Symbol::Str(id) => reach.strings.push(id),
            }
        }
        Ok(reach)
    }
}

fn is_resolved(function: &Function) -> bool {
    let body = &function.body;
    function.type_params.is_empty() && body.insts().all(|inst| !matches!(body[inst].op, Op::Late(_)))
}

enum Mention {
    Call,
    Address,
}

fn for_each_mention(module: &Module, symbol: Symbol, mut visit: impl FnMut(Symbol, Mention)) {
    match symbol {
        Symbol::Function(id) => {
            let body = &module.functions[id].body;
            body.insts().filter_map(|inst| body[inst].op.symbol()).for_each(|callee| visit(callee, Mention::Call));
            body.for_each_use(|_, value| {
                if let Op::Address(symbol) = body[value].op {
                    visit(symbol, Mention::Address);
                }
            });
            for block in body.blocks.values() {
                if let ExitKind::Throw(name) = block.exit.kind {
                    visit(Symbol::Str(name), Mention::Address);
                }
            }
        }
        Symbol::Global(id) => {
            module.globals[id].init.addresses().iter().for_each(|(_, to)| visit(to.symbol, Mention::Address));
        }
        Symbol::Str(_) => {}
    }
}

fn missing_feature(module: &Module, symbol: Symbol) -> Option<Diagnostic> {
    let Symbol::Function(id) = symbol else { return None };
    let (function, mut half) = (&module.functions[id], false);
    for ty in function
        .body
        .values
        .values()
        .map(|inst| inst.ty)
        .chain(function.signature.param_types())
        .chain([function.result()])
    {
        half |= holds_half(&module.types, ty);
    }
    let fence = function.body.values.values().any(|inst| matches!(inst.op, Op::Fence(..)));
    let features = [(half, "`f16` or `bf16`"), (fence, "`fence`"), (function.device, "`device`")];
    let (_, feature) = features.into_iter().find(|row| row.0)?;
    Some(module.error(function.loc, format!("{} uses {feature}, which cannot be lowered", module.describe(id))))
}

fn holds_half(types: &irc_ir::Types, ty: irc_ir::Type) -> bool {
    match types.as_array(ty) {
        Some((element, _)) => holds_half(types, element),
        None => ty.is_half() || (types.is_aggregate(ty) && types.fields(ty).iter().any(|at| holds_half(types, at.ty))),
    }
}

fn device_refusal(module: &Module, symbol: Symbol) -> Option<Diagnostic> {
    let name = || module.describe_symbol(symbol);
    let error = match symbol {
        Symbol::Global(id) if module.globals[id].storage != Storage::Host => {
            module.error(module.globals[id].loc, format!("{} lives on the device, so it cannot be lowered", name()))
        }
        Symbol::Function(id) if module.functions[id].kernel => {
            module.error(module.functions[id].loc, format!("kernel {} cannot be lowered", name()))
        }
        Symbol::Function(id) => {
            let body = &module.functions[id].body;
            let inst = body.insts().map(|inst| &body[inst]).find(|inst| inst.op.side().is_some())?;
            Diagnostic::error(module.place_in(body, inst.loc), format!("`{}` cannot be lowered", inst.op.word()))
        }
        _ => return None,
    };
    Some(error.note("irc generates native code for the host only"))
}
