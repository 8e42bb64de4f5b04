//! The name that each function and global has in the output.

use crate::Target;
use crate::device::is_reserved_in_ptx;
use crate::escape::escaping;
use crate::layout::global_space;
use crate::legalize::Unit;
use crate::reach::Reach;
use crate::reserved::{LIBRARY, MATHS};
use crate::syntax::{Operand, escaped};
use irc_ir::{
    Arena, Code, Diagnostic, Digest, Errors, FuncId, GlobalId, Linkage, Loc, Module, Side, SideTables, StrId, Symbol,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A name that other code sees. Several `extern` items, and one definition, may share it.
pub(crate) struct External {
    /// The definition, or else the first declaration.
    pub symbol: Symbol,
    pub loc: Loc,
    pub defined: bool,
    /// Whether more than one item has the name.
    pub shared: bool,
}

pub(crate) struct Symbols<'m> {
    functions: Arena<FuncId, String>,
    globals: Arena<GlobalId, String>,
    /// The names of the functions and globals as an object has them.
    plain: FxHashMap<Symbol, String>,
    /// The generic address of each global that lies in an address space of its own.
    casts: FxHashMap<GlobalId, String>,
    externals: FxHashMap<&'m str, External>,
    /// The strings that are named after their contents, so that each has one address in all modules.
    common_strings: FxHashMap<StrId, String>,
}

struct Item<'m> {
    symbol: Symbol,
    name: &'m str,
    linkage: Linkage,
    loc: Loc,
}

impl<'m> Symbols<'m> {
    pub fn new(unit: &'m Unit, reach: &Reach) -> Result<Self, Errors> {
        let (split, module) = (unit.split, &unit.module);
        let (functions, globals) = (module.functions.table(String::new()), module.globals.table(String::new()));
        let (plain, casts, externals, common_strings) = Default::default();
        let mut symbols = Self { functions, globals, plain, casts, externals, common_strings };
        let is_on_accelerator = unit.side == Side::Device;
        if split.options.common_data && !is_on_accelerator {
            let name = |&id: &StrId| (id, format!("@irc.str.{:.32}", Digest::of(module.string(id))));
            // A JIT never frees a common string, so a part shares only those whose addresses can be compared or kept.
            let escaping = split.options.is_part.then(|| escaping(split.module));
            let is_common = |&&id: &&StrId| escaping.as_ref().is_none_or(|all| all.contains(&Symbol::Str(id)));
            symbols.common_strings.extend(reach.strings.iter().filter(is_common).map(name));
        }
        let has_own_prefix = |item: &Item| match item.name {
            name if name.starts_with("llvm.") => is_on_accelerator && item.linkage == Linkage::Extern,
            name => name.starts_with("irc.") && unit.is_linked(item.symbol),
        };
        let externals = items(module, reach).filter(|item| item.linkage != Linkage::Internal);
        let errors: Vec<_> =
            externals.filter_map(|item| symbols.add_external(module, &item, has_own_prefix(&item)).err()).collect();
        if !errors.is_empty() {
            return Err(errors.into());
        }
        let mut taken: FxHashSet<&str> = symbols.externals.keys().copied().collect();
        taken.extend(LIBRARY.split(' ').chain(MATHS.split(' ')));
        if is_on_accelerator {
            taken.extend(split.manifest.kernels.iter().map(|kernel| kernel.symbol.as_str()));
            taken.extend(split.manifest.variables.iter().map(|variable| variable.symbol.as_str()));
        }
        let is_free = |item: &Item| match unit.target {
            Target::Nvptx64(_) if is_reserved_in_ptx(item.name) => false,
            // The names that are generated below have a digit after the prefix, and so cannot clash with these.
            _ if let Some(rest) = item.name.strip_prefix("irc.") => {
                rest.chars().all(|letter| letter.is_ascii_graphic())
                    && !rest.starts_with(|first: char| first.is_ascii_digit())
                    && !["str.", "text."].iter().any(|prefix| rest.starts_with(prefix))
            }
            _ => !is_reserved(item.name),
        };
        for (position, item) in items(module, reach).enumerate() {
            let described = match item.symbol {
                Symbol::Function(id) if is_on_accelerator => split.kernel(id).map(|kernel| &kernel.symbol),
                Symbol::Global(id) if is_on_accelerator => split.variable(id).map(|variable| &variable.symbol),
                _ => None,
            };
            let plain = match described {
                Some(symbol) => symbol.clone(),
                None if item.linkage != Linkage::Internal => item.name.into(),
                None if is_free(&item) && taken.insert(item.name) => item.name.into(),
                None => format!("irc.{position}.{}", item.name.replace(char::is_control, "_")),
            };
            let text = spell(&plain);
            symbols.plain.insert(item.symbol, plain);
            match item.symbol {
                Symbol::Function(id) => symbols.functions[id] = text,
                Symbol::Global(id) => symbols.globals[id] = text,
                Symbol::Str(_) => {}
            }
        }
        if unit.target.is_gpu() {
            for &id in &reach.globals {
                let (space, name) = (global_space(split.target, &module.globals[id]), &symbols.globals[id]);
                symbols.casts.insert(id, format!("addrspacecast (ptr addrspace({space}) {name} to ptr)"));
            }
        }
        Ok(symbols)
    }

    fn add_external(&mut self, module: &Module, item: &Item<'m>, has_own_prefix: bool) -> Result<(), Diagnostic> {
        let Item { symbol, name, linkage, loc } = *item;
        let described = || module.describe_symbol(symbol);
        if name.is_empty()
            || name.contains(char::is_control)
            || (!has_own_prefix && ["llvm.", "irc.", ".L"].iter().any(|p| name.starts_with(p)))
        {
            return Err(module.error(Code::Symbol, loc, format!("{} cannot be the name of a symbol in an object", described())).note(
                "such a name is not empty, has no control characters, and does not start with `llvm.`, `irc.` or `.L`",
            ));
        }
        let defined = linkage == Linkage::Export;
        match self.externals.get_mut(name) {
            Some(first) if first.defined && defined => {
                return Err(module
                    .error(
                        Code::Symbol,
                        loc,
                        format!("{} is exported twice, but a symbol has one definition", described()),
                    )
                    .note_at(module.sources.place(first.loc), "the other export"));
            }
            Some(first) if defined => *first = External { symbol, loc, defined, shared: true },
            Some(first) => first.shared = true,
            None => drop(self.externals.insert(name, External { symbol, loc, defined, shared: false })),
        }
        Ok(())
    }

    /// The symbol's address, as a generic pointer.
    pub fn operand(&self, symbol: Symbol) -> Operand<'_> {
        match symbol {
            Symbol::Global(id) if self.casts.contains_key(&id) => Operand::Word(&self.casts[&id]),
            _ => self.name(symbol),
        }
    }

    pub fn name(&self, symbol: Symbol) -> Operand<'_> {
        match symbol {
            Symbol::Function(id) => Operand::Word(&self.functions[id]),
            Symbol::Global(id) => Operand::Word(&self.globals[id]),
            Symbol::Str(id) => self.common_strings.get(&id).map_or(Operand::Str(id), |name| Operand::Word(name)),
        }
    }

    /// The symbol's name in an object.
    #[cfg(feature = "cranelift")]
    pub fn plain(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::Str(id) if let Some(name) = self.common_strings.get(&id) => name[1..].into(),
            Symbol::Str(id) => format!("irc.str.{}", irc_ir::EntityRef::index(id)),
            _ => self.plain[&symbol].clone(),
        }
    }

    #[cfg(feature = "cranelift")]
    pub fn is_common(&self, string: StrId) -> bool {
        self.common_strings.contains_key(&string)
    }

    pub fn external(&self, name: &str) -> Option<&External> {
        self.externals.get(name)
    }
}

fn items<'m>(module: &'m Module, reach: &Reach) -> impl Iterator<Item = Item<'m>> {
    let functions = reach.functions.iter().map(|&id| {
        let function = &module.functions[id];
        let linkage = if module.is_root(id) && !function.is_extern() { Linkage::Export } else { function.linkage };
        Item { symbol: Symbol::Function(id), name: &module.names[function.name], linkage, loc: function.loc }
    });
    let globals = reach.globals.iter().map(|&id| {
        let global = &module.globals[id];
        Item { symbol: Symbol::Global(id), name: &module.names[global.name], linkage: global.linkage, loc: global.loc }
    });
    functions.chain(globals)
}

/// Whether the name belongs to a family that irc, LLVM, the assembler or the C library keeps for itself.
fn is_reserved(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        || name.contains(char::is_control)
        || ["llvm.", "irc.", "irc_", "__", "_GLOBAL_", "_Unwind_"].iter().any(|prefix| name.starts_with(prefix))
        || name.strip_suffix(['f', 'l']).is_some_and(|stem| MATHS.split(' ').any(|known| known == stem))
}

pub(crate) fn spell(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '.';
    match name.chars().all(is_plain) && !name.starts_with(|first: char| first.is_ascii_digit()) {
        true => format!("@{name}"),
        false => format!("@\"{}\"", escaped(name.as_bytes())),
    }
}
