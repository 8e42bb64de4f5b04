//! What legalized code calls beyond the module itself. It is written in irc's IR, in the files beside this one, and only
//! what a module uses is linked into it. No pass legalizes it, so it has no value of more than 16 scalars, and no throw.

use crate::Target;
use irc_ir::{FuncId, Host, Late, Loc, Module, Op, Source, Symbol};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Pairs of items. If a module has the first, it also gets the second, for code outside the module to call.
const COMPANIONS: [(&str, &str); 7] = [
    ("irc.collect", "irc_release"),
    ("irc.collect", "irc_collect"),
    ("irc.collect", FREE_HEAPS),
    ("irc_thrown", "irc_take_thrown"),
    ("irc_throw_record", "irc_last_throw"),
    ("irc_detail", "irc_device_detail"),
    ("irc_workers", "irc_stop_workers"),
];

/// The function that calls another and survives the overflow of the stack.
pub const GUARD: &str = "irc_guard";

/// The items of the runtime that a JIT compiles once for all its modules. They lead to most of its code.
pub const SHARED_RUNTIME: [&str; 9] = [
    "irc.new",
    "irc.write",
    "irc.collect_if",
    "irc.find_mutator",
    "irc.new_in_kernel",
    "irc.launch",
    "irc.allocate",
    "irc.run_fibers",
    GUARD,
];
/// How many of them, from the first, a module for another device than the `cpu` can use too.
pub(crate) const SHARED_BY_ALL_DEVICES: usize = 4;

/// The functions that a JIT calls before it frees the module that defines them.
pub const UNLOAD_HOOKS: [&str; 3] = ["irc_stop_workers", UNLOAD_KERNELS, FREE_HEAPS];
const FREE_HEAPS: &str = "irc_free_heaps";
pub(crate) const UNLOAD_KERNELS: &str = "irc_unload_kernels";

/// The runtime of one machine, with its calls resolved.
pub(crate) struct Runtime {
    pub module: Module,
    symbols: FxHashMap<String, Symbol>,
}

macro_rules! runtime {
    ($($file:literal)*) => {{
        static PARSED: LazyLock<Runtime> = LazyLock::new(|| Runtime::parse(concat!($(include_str!($file)),*)));
        &PARSED
    }};
}

macro_rules! hosted {
    ($host:ident, $($file:literal)*) => {
        match $host {
            Host::X86_64 => runtime!("x86_64.ir" "half.ir" "c.ir" "throws.ir" "objects.ir" "heap.ir" "collector.ir" "guard.ir" "launch.ir" $($file)*),
            Host::Aarch64 => runtime!("aarch64.ir" "half.ir" "c.ir" "throws.ir" "objects.ir" "heap.ir" "collector.ir" "guard.ir" "launch.ir" $($file)*),
        }
    };
}

impl Runtime {
    /// The runtime for code on `target`, in a module whose kernels run on `device`.
    pub fn of(target: Target, device: Target) -> &'static Runtime {
        match (target, device) {
            (Target::Nvptx64(_), _) => runtime!("half.ir" "gpu.ir" "nvptx64.ir"),
            (Target::Amdgcn(_), _) => runtime!("half.ir" "gpu.ir" "amdgcn.ir"),
            (Target::Ve, _) => runtime!("half.ir" "c.ir" "ve.ir"),
            (Target::Host(host), Target::Host(_)) => hosted!(host, "cpu.ir" "workers.ir" "fibers.ir"),
            (Target::Host(host), Target::Nvptx64(_)) => hosted!(host, "remote.ir" "cuda.ir"),
            (Target::Host(host), _) => hosted!(host, "remote.ir" "embedder.ir"),
        }
    }

    /// The runtime has one method of each name and no type parameters, so a name is all that resolves a call.
    fn parse(text: &str) -> Runtime {
        let mut module = irc_ir::parse(&[Source::new("runtime.ir", text)]).expect("the runtime is valid");
        let methods: FxHashMap<_, _> = module.functions.iter().map(|(id, it)| (it.name, (id, it.result()))).collect();
        for function in module.functions.values_mut() {
            let body = &mut function.body;
            for inst in body.values.values_mut() {
                if let Op::Late(id) = inst.op
                    && let Late::Call(callee) = &body.late[id]
                {
                    let (callee, result): (FuncId, _) = methods[&callee.name];
                    (inst.op, inst.ty) = (Op::Call(callee), result);
                }
                inst.loc = Loc::NONE;
            }
            body.blocks.values_mut().for_each(|block| block.exit.loc = Loc::NONE);
            body.compact();
            function.loc = Loc::NONE;
        }
        module.globals.values_mut().for_each(|global| global.loc = Loc::NONE);
        let functions = module.functions.iter().map(|(id, it)| (it.name, Symbol::Function(id)));
        let globals = module.globals.iter().map(|(id, it)| (it.name, Symbol::Global(id)));
        let symbols = functions.chain(globals).map(|(name, symbol)| (module.names[name].into(), symbol)).collect();
        Runtime { module, symbols }
    }

    pub fn find(&self, name: &str) -> Symbol {
        self.symbols[name]
    }

    pub fn name(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Function(id) => &self.module.names[self.module.functions[id].name],
            Symbol::Global(id) => &self.module.names[self.module.globals[id].name],
            Symbol::Str(_) => "",
        }
    }

    /// The functions and globals that must be linked in with this one.
    pub fn needs(&self, symbol: Symbol) -> Vec<Symbol> {
        let mut needed = Vec::new();
        if let Symbol::Function(id) = symbol {
            self.module.functions[id].body.for_each_symbol(|other| needed.push(other));
        }
        needed.extend(COMPANIONS.iter().filter(|row| row.0 == self.name(symbol)).map(|row| self.find(row.1)));
        needed.retain(|other| !matches!(other, Symbol::Str(_)));
        needed
    }
}
