//! Joins the items of all files into one module, as a linker would, and pairs CUDA's host and device halves.
//!
//! A host's symbol has one definition in the program. A device's definition is its file's own, as it is without relocatable
//! device code, but serves the other files' declarations.

use super::items::{Header, Item};
use super::{Binding, Definition, Form, Operand, Reader};
use crate::library::{self, Table};
use crate::refusal::{Imported, malformed, unsupported};
use irc_ir::{Effect, FuncId, GlobalId, Inlining, Linkage, Name, OrderedMap, Side, Storage, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

const STUB: &str = "__device_stub__";

/// Whether a host's function is the stub through which a kernel is launched.
pub fn is_stub(name: &str) -> bool {
    name.contains(STUB)
}

/// The name of a stub's kernel. In a mangled name, the length before the identifier changes too.
fn kernel_of_stub(name: &str) -> Option<String> {
    let (before, after) = name.split_once(STUB)?;
    let stem = before.trim_end_matches(|letter: char| letter.is_ascii_digit());
    // The digits may start with the end of a namespace's name, but the length fits in what follows.
    let lengths = (stem.len()..before.len()).filter_map(|at| Some((at, before[at..].parse::<usize>().ok()?)));
    let mut lengths = lengths.filter(|&(_, length)| length > STUB.len() && length - STUB.len() <= after.len());
    match lengths.next() {
        Some((at, length)) => Some(format!("{}{}{after}", &before[..at], length - STUB.len())),
        None => before.is_empty().then(|| after.into()),
    }
}

/// What is left to do once every symbol is known.
#[derive(Default)]
pub struct Linked<'s> {
    pub definitions: Vec<Definition<'s>>,
    /// The functions that run before and after `main`, in the order in which they are called or registered.
    pub constructors: Vec<FuncId>,
    pub destructors: Vec<FuncId>,
    /// The exported aliases of functions, which become copies of those.
    pub aliases: Vec<(Name, FuncId)>,
}

struct Linker<'r, 's> {
    reader: &'r mut Reader<'s>,
    /// Whether nothing outside can name the program's symbols.
    is_whole: bool,
    /// The names that no private item may take.
    taken: FxHashSet<String>,
    /// For each file of CUDA, the other half.
    partners: FxHashMap<usize, usize>,
    on_device: FxHashMap<String, Symbol>,
    overlaid: FxHashSet<FuncId>,
    initializers: Vec<(usize, GlobalId, Operand<'s>)>,
    linked: Linked<'s>,
}

impl<'s> Reader<'s> {
    /// Reads all but the bodies of functions.
    pub fn link(&mut self, keeps_exports: bool) -> Linked<'s> {
        let mut headers = Vec::new();
        (0..self.file_count()).for_each(|file| (self.switch_to(file), headers.extend(self.headers())).1);
        let partners = self.partners();
        self.needs.has_device = (0..self.file_count()).any(|file| self.file_at(file).side == Side::Device);
        let has_main = headers.iter().any(|it| it.name == "main" && it.binding == Binding::Strong);
        let is_whole = self.needs.has_device && has_main && !keeps_exports;
        let (device, host): (Vec<_>, Vec<_>) = headers.into_iter().partition(|it| it.side == Side::Device);
        let taken = host.iter().filter(|it| it.binding != Binding::Private).map(|it| it.name.clone()).collect();
        let (on_device, overlaid, initializers, linked) = Default::default();
        let mut linker = Linker { reader: self, is_whole, taken, partners, on_device, overlaid, initializers, linked };

        let (declared, defined): (Vec<_>, Vec<_>) = device.into_iter().partition(Header::is_declaration);
        // A host's function may be the base of a device's, and a host's variable the shadow of a device's.
        let is_early = |header: &Header| !matches!(&header.item, Item::Function(function, _) if !function.kernel);
        let (early, late): (Vec<_>, Vec<_>) = defined.into_iter().partition(is_early);
        early.into_iter().for_each(|header| linker.define_on_device(header));
        let deferred = linker.link_host(host);
        late.into_iter().for_each(|header| linker.define_on_device(header));
        declared.into_iter().for_each(|header| linker.declare_on_device(header));
        linker.finish(deferred, has_main)
    }

    /// Pairs the halves that were compiled from one source, in the order in which they were given.
    fn partners(&self) -> FxHashMap<usize, usize> {
        let (mut unpaired, mut partners) = (Vec::<usize>::new(), FxHashMap::default());
        for own in 0..self.file_count() {
            let (file, other) = (self.file_at(own), |&other: &usize| self.file_at(other));
            match unpaired
                .iter()
                .position(|it| other(it).source_name == file.source_name && other(it).side != file.side)
            {
                Some(at) => partners.extend([(own, unpaired[at]), (unpaired.remove(at), own)]),
                None => unpaired.push(own),
            }
        }
        partners
    }
}

impl<'s> Linker<'_, 's> {
    fn private_name(&mut self, wanted: &str) -> Name {
        let stem = if library::has_name(wanted) { format!("own.{wanted}") } else { wanted.into() };
        let names = [stem.clone()].into_iter().chain((1..).map(|number| format!("{stem}.{number}")));
        let name = names.into_iter().find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        self.reader.module.names.intern(&name)
    }

    fn bind(&mut self, file: usize, written: &str, symbol: Symbol) {
        self.reader.switch_to(file);
        self.reader.file.symbols.insert(written.into(), Some(symbol));
    }

    /// What the other half of a file means by a name.
    fn in_partner(&self, file: usize, written: &str) -> Option<Symbol> {
        *self.reader.file_at(*self.partners.get(&file)?).symbols.get(written)?
    }

    /// Puts an item into the module.
    fn add(&mut self, file: usize, item: Item<'s>, name: Name, linkage: Linkage, is_weak: bool) -> Option<Symbol> {
        let module = &mut self.reader.module;
        Some(match item {
            Item::Function(mut function, body) => {
                (function.name, function.instance.method) = (name, name);
                (function.linkage, function.attributes.weak) = (linkage, is_weak);
                let id = module.functions.push(*function);
                self.linked.definitions.extend(body.map(|body| Definition { file, id, body }));
                Symbol::Function(id)
            }
            Item::Global(global, initializer) => {
                let id = module.globals.push(irc_ir::Global { name, linkage, weak: is_weak, ..global });
                self.initializers.extend(initializer.map(|initializer| (file, id, initializer)));
                Symbol::Global(id)
            }
            Item::Text(id) => Symbol::Str(id),
            Item::Alias(_) | Item::Lifecycle(_) => return None,
        })
    }

    fn define_on_device(&mut self, Header { file, written, name, binding, item, .. }: Header<'s>) {
        let base = match (&item, self.in_partner(file, written.text)) {
            (Item::Function(own, _), Some(Symbol::Function(id))) => {
                let base = &self.reader.module.functions[id];
                (!base.is_extern() && base.signature == own.signature && self.overlaid.insert(id)).then_some(id)
            }
            _ => None,
        };
        let is_variable = matches!(&item, Item::Global(global, _) if global.storage == Storage::Device);
        let own_name = match base {
            Some(base) => self.reader.module.functions[base].name,
            _ if matches!(item, Item::Text(_)) => Name::NONE,
            // The host's shadow has the name too, and does not keep it.
            None if is_variable && !self.on_device.contains_key(&name) && self.partners.contains_key(&file) => {
                (self.taken.remove(&name), self.private_name(&name)).1
            }
            None => self.private_name(&name),
        };
        let Some(own) = self.add(file, item, own_name, Linkage::Internal, false) else { return };
        if let (Symbol::Function(id), Some(_)) = (own, base) {
            self.reader.needs.overlays.push((id, Table::Device));
        }
        let symbol = base.map_or(own, Symbol::Function);
        if binding != Binding::Private {
            self.on_device.entry(name).or_insert(symbol);
        }
        self.bind(file, written.text, symbol);
    }

    fn declare_on_device(&mut self, header: Header<'s>) {
        let (file, written) = (header.file, header.written.text);
        let known = self.on_device.get(&header.name).or_else(|| self.reader.externals.get(&*header.name)).copied();
        let is_dynamic_shared = matches!(&header.item, Item::Global(global, _) if global.storage == Storage::Shared);
        match known {
            _ if is_dynamic_shared => {
                self.reader.switch_to(file);
                self.reader.file.dynamic_shared.insert(written);
            }
            Some(symbol) => self.bind(file, written, symbol),
            None => self.add_external(header).into_iter().for_each(|symbol| self.bind(file, written, symbol)),
        }
    }

    /// Gives the aliases and the lists of constructors, which need all other symbols.
    fn link_host(&mut self, headers: Vec<Header<'s>>) -> Vec<Header<'s>> {
        let mut best = OrderedMap::<String, usize>::default();
        for (position, header) in headers.iter().enumerate().filter(|(_, it)| it.binding != Binding::Private) {
            let known = best.entry(header.name.clone()).or_insert(position);
            if *known != position && [header.binding, headers[*known].binding] == [Binding::Strong; 2] {
                self.reader.switch_to(header.file);
                let message = format!("`@{}` is defined in another file too", header.written.text);
                self.reader.report(malformed(header.written.at, message));
            }
            *known = if header.binding > headers[*known].binding { position } else { *known };
        }
        let (mut deferred, mut others) = (Vec::new(), Vec::new());
        for (position, header) in headers.into_iter().enumerate() {
            let (file, written) = (header.file, header.written.text);
            match header.item {
                Item::Lifecycle(_) => deferred.push(header),
                _ if header.binding != Binding::Private && best[&header.name] != position => others.push(header),
                Item::Alias(_) => deferred.push(header),
                _ => self.define_on_host(header).into_iter().for_each(|symbol| self.bind(file, written, symbol)),
            }
        }
        let (aliases, lists): (Vec<_>, Vec<_>) = deferred.into_iter().partition(|it| matches!(it.item, Item::Alias(_)));
        let bind_others = |linker: &mut Self| {
            for header in &others {
                let symbol = linker.reader.externals.get(&*header.name).copied();
                symbol.into_iter().for_each(|symbol| linker.bind(header.file, header.written.text, symbol));
            }
        };
        bind_others(self);
        for header in aliases {
            let resolved = self.alias(header);
            self.reader.report(resolved);
        }
        bind_others(self);
        lists
    }

    fn define_on_host(&mut self, mut header: Header<'s>) -> Option<Symbol> {
        let (file, written, is_private) = (header.file, header.written, header.binding == Binding::Private);
        if let (Item::Global(..), Some(shadowed @ Symbol::Global(id))) =
            (&header.item, self.in_partner(file, written.text))
            && self.reader.module.globals[id].storage == Storage::Device
        {
            self.reader.externals.extend((!is_private).then(|| (header.name.into(), shadowed)));
            return Some(shadowed);
        }
        let mut kernel = None;
        if let (Item::Function(stub, Some(_)), true) = (&mut header.item, self.reader.needs.has_device)
            && let Some(name) = kernel_of_stub(written.text)
        {
            stub.attributes.inlining = Some(Inlining::Always);
            kernel = self.in_partner(file, &name);
            if kernel.is_none() {
                self.reader.switch_to(file);
                let message = format!("the kernel `{name}` is in none of the files; add this file's device half");
                self.reader.report(malformed(written.at, message));
            }
        }
        let symbol = if is_private {
            let name = if matches!(header.item, Item::Text(_)) { Name::NONE } else { self.private_name(&header.name) };
            self.add(file, header.item, name, Linkage::Internal, false)?
        } else {
            self.add_external(header)?
        };
        if let (Symbol::Function(stub), Some(Symbol::Function(kernel))) = (symbol, kernel) {
            self.reader.stubs.insert(stub, kernel);
        }
        Some(symbol)
    }

    /// Adds the one item of the program that has this name.
    fn add_external(&mut self, header: Header<'s>) -> Option<Symbol> {
        let is_function = matches!(header.item, Item::Function(..));
        let is_of_cuda = header.is_declaration() && is_function && self.reader.needs.has_device;
        let Header { file, written, name, binding, mut item, .. } = header;
        let (linkage, is_weak) = match binding {
            Binding::Declared => (Linkage::Extern, false),
            Binding::WeaklyDeclared => (Linkage::Extern, true),
            _ if self.is_whole || (name == "main" && is_function) => (Linkage::Internal, false),
            // All copies of such a function mean the same, so the module may keep its own.
            Binding::Once if is_function => (Linkage::Internal, false),
            Binding::Once | Binding::Weak => (Linkage::Export, true),
            Binding::Strong | Binding::Private => (Linkage::Export, false),
        };
        let supplied = library::find(&name).filter(|function| is_of_cuda && !function.is_extern());
        if let (Some(supplied), Item::Function(function, _)) = (supplied, &mut item) {
            function.signature = supplied.signature.clone();
        } else if is_of_cuda && is_missing_from_library(&name) {
            self.reader.switch_to(file);
            self.reader.report(unsupported(written.at, format_args!("`{name}` of CUDA's runtime")));
            return None;
        } else if let (Item::Function(function, None), true) = (&mut item, is_weak) {
            function.attributes.promises = Effect::Nothrow.into();
        }
        let own_name = self.reader.module.names.intern(&name);
        let symbol = self.add(file, item, own_name, linkage, is_weak)?;
        if let (Symbol::Function(id), Some(_)) = (symbol, supplied) {
            self.reader.needs.declared.push(id);
        }
        self.reader.externals.insert(name.into(), symbol);
        Some(symbol)
    }

    fn alias(&mut self, Header { file, written, name, binding, item, .. }: Header<'s>) -> Imported<()> {
        self.reader.switch_to(file);
        let Item::Alias(Operand { form: Form::Global(target), at, .. }) = item else {
            return unsupported(written.at, "an alias of anything but a whole function or variable");
        };
        let symbol = self.reader.symbol(target, at)?;
        match symbol {
            _ if self.is_whole || matches!(binding, Binding::Private | Binding::Once) => {}
            Symbol::Function(id) => self.linked.aliases.push((self.reader.module.names.intern(&name), id)),
            _ => return unsupported(written.at, "an exported alias of a variable"),
        }
        self.reader.externals.extend((binding != Binding::Private).then(|| (name.into(), symbol)));
        self.bind(file, written.text, symbol);
        Ok(())
    }

    fn finish(mut self, lists: Vec<Header<'s>>, has_main: bool) -> Linked<'s> {
        for (file, id, initializer) in std::mem::take(&mut self.initializers) {
            self.reader.switch_to(file);
            let initialized = self.reader.image(&initializer).map(|image| self.reader.module.globals[id].init = image);
            self.reader.report(initialized);
        }
        let mut entries = Vec::new();
        for header in lists {
            self.reader.switch_to(header.file);
            let Item::Lifecycle(list) = header.item else { continue };
            let read = match self.reader.lifecycle_entries(&list) {
                Ok(found) if !has_main && !found.is_empty() => unsupported(
                    header.written.at,
                    "global constructors or destructors without the file that has `main`",
                ),
                found => found.map(|found| entries.extend(found.into_iter().map(|it| (header.name.clone(), it)))),
            };
            self.reader.report(read);
        }
        entries.sort_by_key(|(_, (priority, _))| *priority);
        for (list, (_, id)) in entries {
            if list.ends_with("ctors") { &mut self.linked.constructors } else { &mut self.linked.destructors }.push(id);
        }
        self.linked
    }
}

/// Whether a name belongs to CUDA's runtime, but is none that the translation of calls knows.
fn is_missing_from_library(name: &str) -> bool {
    let is_api =
        name.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()));
    is_api && name != "cudaLaunchKernel"
}

impl Reader<'_> {
    /// The priority and the function of each entry of `@llvm.global_ctors` or `@llvm.global_dtors`.
    fn lifecycle_entries(&self, list: &Operand) -> Imported<Vec<(i64, FuncId)>> {
        let Form::Members(entries) = &list.form else { return Ok(Vec::new()) };
        let read = |entry: &Operand| match &entry.form {
            Form::Members(fields)
                if let [priority, Operand { form: Form::Global(name), at, .. }, _] = &fields[..]
                    && let Symbol::Function(id) = self.symbol(name, *at)?
                    && self.module.functions[id].signature.params.is_empty() =>
            {
                Ok((priority.as_signed().unwrap_or_default(), id))
            }
            _ => unsupported(entry.at, "a constructor that is not a function without parameters"),
        };
        entries.iter().map(read).collect()
    }
}
