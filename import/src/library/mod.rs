//! The library that imported code calls in place of CUDA's runtime and of what irc has no instruction for.
//!
//! It is written in irc's IR, in the files beside this one. A module gets only the items that it uses.

use irc_ir::{Copier, FuncId, Function, Late, Module, OrderedSet, Source, Symbol};
use std::sync::LazyLock;

/// The table under which all kernels are compiled, and its child for NVIDIA's GPUs.
#[derive(Clone, Copy)]
pub enum Table {
    Device,
    Nvptx64,
}

static LIBRARY: LazyLock<Module> = LazyLock::new(|| {
    let text = concat!(include_str!("c.ir"), include_str!("cuda_runtime.ir"), include_str!("cuda_device.ir"));
    irc_ir::parse(&[Source::new("<irc's library for C and CUDA>", text)]).expect("the library is valid")
});

fn methods(name: &str) -> impl Iterator<Item = (FuncId, &'static Function)> {
    let name = LIBRARY.names.find(name);
    LIBRARY.functions.iter().filter(move |(_, function)| Some(function.name) == name)
}

/// The library's function of this name. Its signature has only types that mean the same in every module, unless it is a helper.
pub fn find(name: &str) -> Option<&'static Function> {
    methods(name).map(|(_, function)| function).find(|function| function.overlay.is_none())
}

/// Whether the library has an item of this name.
pub fn has_name(name: &str) -> bool {
    const EXTERNS: [&str; 8] = ["malloc", "free", "abort", "atexit", "printf", "dprintf", "clock_gettime", "vprintf"];
    EXTERNS.contains(&name) || ["c.", "cuda.", "nvvm.", "ptx."].iter().any(|prefix| name.starts_with(prefix))
}

/// What a module needs of the library.
#[derive(Default)]
pub struct Needs {
    /// The functions that it calls by name.
    pub names: OrderedSet<String>,
    /// Its own declarations, whose places the library's functions of the same name take.
    pub declared: Vec<FuncId>,
    /// Its functions that are to be overlays.
    pub overlays: Vec<(FuncId, Table)>,
    pub has_device: bool,
}

impl Needs {
    pub fn link(mut self, module: &mut Module) {
        let declared = self.declared.iter().map(|&id| (module.names[module.functions[id].name].to_owned(), id));
        let declared = Vec::from_iter(declared);
        self.names.extend(declared.iter().map(|(name, _)| name.clone()));
        if self.names.is_empty() && !self.has_device {
            return;
        }
        let (mut items, mut next) = (OrderedSet::default(), 0);
        items.extend(self.names.iter().flat_map(|name| methods(name)).map(|(id, _)| Symbol::Function(id)));
        while let Some(&item) = items.get_index(next) {
            next += 1;
            let Symbol::Function(id) = item else { continue };
            let body = &LIBRARY.functions[id].body;
            body.for_each_symbol(|symbol| _ = items.insert(symbol));
            for late in body.late.values() {
                if let Late::Call(callee) | Late::Launch(callee, _) = late {
                    items.extend(methods(&LIBRARY.names[callee.name]).map(|(id, _)| Symbol::Function(id)));
                }
            }
        }
        // The module may declare or define one of the C library's functions itself.
        items.retain(|item| match *item {
            Symbol::Function(id) if LIBRARY.functions[id].is_extern() => {
                let wanted = &LIBRARY.functions[id];
                let name = module.names.find(&LIBRARY.names[wanted.name]);
                let is_same = |own: &Function| own.signature.param_types().eq(wanted.signature.param_types());
                !module.functions.values().any(|own| Some(own.name) == name && is_same(own))
            }
            _ => true,
        });
        let mut copier = Copier::new(&LIBRARY, module);
        let tables = Vec::from_iter(LIBRARY.tables.keys().filter(|_| self.has_device).map(|id| copier.table(id)));
        for (name, own) in declared {
            let plain = methods(&name).filter(|(_, function)| function.overlay.is_none());
            plain.for_each(|(id, _)| copier.identify(Symbol::Function(id), Symbol::Function(own)));
        }
        for item in items {
            match item {
                Symbol::Function(id) => _ = copier.function(id),
                Symbol::Global(id) => _ = copier.global(id),
                Symbol::Str(_) => {}
            }
        }
        copier.finish();
        self.overlays.into_iter().for_each(|(id, table)| module.functions[id].overlay = Some(tables[table as usize]));
    }
}
