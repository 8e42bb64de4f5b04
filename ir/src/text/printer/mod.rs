//! The printer. What it writes parses back to a module that prints the same.

mod body;
mod excerpt;
mod labels;
mod pinned;
mod structs;

pub use excerpt::{Excerpt, print_excerpt, print_part};
pub(crate) use pinned::Pinned;

use super::literal::{write_image, write_item_name, write_quoted};
use crate::{
    Body, FuncId, Function, Global, Linkage, Loc, Math, Module, Name, Param, Storage, Table, TableScope, Threads, Type,
    TypeParam,
};
use std::fmt::Write;
use std::sync::OnceLock;

/// More than most modules need, so that the text seldom has to be moved as it grows.
const BYTES_PER_VALUE: usize = 48;

/// The module in canonical form: tables, structs, globals, and then functions.
pub fn print(module: &Module) -> String {
    print_on(module, &Threads::one())
}

/// Like [`print()`], on these threads.
pub fn print_on(module: &Module, threads: &Threads) -> String {
    let mut printer = Printer::new(module, threads);
    printer.section(module.tables.values(), Printer::table);
    printer.structs();
    printer.section(module.globals.values(), Printer::global);
    printer.section(module.functions.values().filter(|function| function.is_extern()), Printer::function);
    let size = |function: &&Function| function.body.values.len();
    let shares = threads.shares(module.functions.values().filter(|function| !function.is_extern()).collect(), size);
    let print_share = |(share, mut out): (Vec<&Function>, String)| {
        out.reserve(BYTES_PER_VALUE * share.iter().map(size).sum::<usize>());
        let struct_names = printer.struct_names.clone();
        let mut own = Printer { module, out, struct_names, hidden_methods: OnceLock::new() };
        share.into_iter().for_each(|function| own.section([function], Printer::function));
        own.out
    };
    // The first share continues the text so far, and gets room for the others too, so that it seldom has to be copied.
    printer.out.reserve(BYTES_PER_VALUE * shares.iter().flatten().map(size).sum::<usize>());
    let starts = [std::mem::take(&mut printer.out)].into_iter().chain(std::iter::repeat(String::new()));
    let tasks = shares.into_iter().zip(starts).collect();
    let mut texts = threads.map(tasks, |(share, _)| share.iter().map(size).sum(), print_share).into_iter();
    printer.out = texts.next().unwrap_or_default();
    for text in texts {
        printer.put_if(!printer.out.is_empty() && !text.is_empty(), "\n");
        printer.put(&text);
    }
    printer.out
}

/// One function in the canonical form, without the structs and globals that it names.
pub fn print_function(module: &Module, id: FuncId) -> String {
    let mut printer = Printer::new(module, &Threads::one());
    printer.section([&module.functions[id]], Printer::function);
    printer.out
}

struct Printer<'m> {
    module: &'m Module,
    out: String,
    /// For a resolved module, the struct types that it uses and their names.
    struct_names: crate::OrderedMap<Type, String>,
    hidden_methods: OnceLock<Vec<Math>>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, threads: &Threads) -> Self {
        Self::for_items(module, module.globals.values(), module.functions.values().map(|f| (f, &f.body)), threads)
    }

    fn for_items<'i>(
        module: &'m Module,
        globals: impl Iterator<Item = &'i Global>,
        functions: impl Iterator<Item = (&'i Function, &'i Body)>,
        threads: &Threads,
    ) -> Self {
        let struct_names = if module.resolved {
            structs::name_used_structs(module, globals, functions, threads)
        } else {
            Default::default()
        };
        Self { module, out: String::new(), struct_names, hidden_methods: OnceLock::new() }
    }

    /// The functions of the math library whose names the module has given to functions of its own.
    fn hidden_methods(&self) -> &[Math] {
        let names = self.module.functions.values().map(|function| &self.module.names[function.name]);
        self.hidden_methods.get_or_init(|| names.filter_map(|name| Math::of_method(name, false)).collect())
    }

    fn section<T>(&mut self, items: impl IntoIterator<Item = T>, print: impl Fn(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            self.put_if(position == 0 && !self.out.is_empty(), "\n");
            print(self, item);
            self.put("\n");
        }
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn put_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.put(text);
        }
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            self.put_if(position > 0, ", ");
            print(self, item);
        }
    }

    fn name(&mut self, name: Name) {
        self.out.push_str(&self.module.names[name]);
    }

    fn item_name(&mut self, name: Name) {
        write_item_name(&mut self.out, &self.module.names[name]);
    }

    fn ty(&mut self, ty: Type) {
        match ty.word() {
            Some(word) => self.put(word),
            None if let Some(name) = self.struct_names.get(&ty) => self.out.push_str(name),
            None if let Some((element, length)) = self.module.types.as_array(ty).filter(|_| !ty.is_vector()) => {
                self.put("[");
                self.ty(element);
                _ = write!(self.out, "; {length}]");
            }
            None => self.module.types.write(&mut self.out, ty, &self.module.names),
        }
    }

    fn alignment(&mut self, align: Option<u32>) {
        align.into_iter().for_each(|align| _ = write!(self.out, " align({align})"));
    }

    fn foreign_loc(&mut self, loc: Loc) {
        if let Some(place) = loc.is_foreign().then(|| self.module.sources.place(loc)).flatten() {
            self.put(" at ");
            write_quoted(&mut self.out, place.file.as_bytes());
            _ = write!(self.out, ":{}:{}", place.line, place.column);
        }
    }

    fn linkage(&mut self, linkage: Linkage) {
        self.put_if(linkage == Linkage::Export, "export ");
        self.put_if(linkage == Linkage::Extern, "extern ");
    }

    fn table(&mut self, table: &Table) {
        self.put("table ");
        self.item_name(table.name);
        if let Some(parent) = table.parent {
            self.put(" : ");
            self.item_name(self.module.tables[parent].name);
        }
        match table.scope {
            Some(TableScope::AnyDevice) => self.put(" for device"),
            Some(TableScope::Device(device)) => _ = write!(self.out, " for {device}"),
            None => {}
        }
    }

    fn type_params(&mut self, params: &[TypeParam]) {
        self.put_if(!params.is_empty(), "<");
        self.list(params, |printer, param| {
            printer.name(param.name);
            param.bound.into_iter().for_each(|bound| _ = write!(printer.out, ": {bound}"));
        });
        self.put_if(!params.is_empty(), ">");
    }

    fn global(&mut self, global: &Global) {
        let types = &self.module.types;
        self.linkage(global.linkage);
        self.put_if(global.weak, "weak ");
        self.put_if(global.thread_local, "thread_local ");
        self.put_if(global.storage == Storage::Device, "device ");
        self.put_if(global.storage == Storage::Shared, "shared ");
        self.put(if global.constant { "const " } else { "global " });
        self.item_name(global.name);
        self.put(": ");
        self.ty(global.ty);
        self.alignment((global.align > 1).then_some(global.align));
        let implied =
            types.is_aggregate(global.ty) && !global.constant && global.init.is_zero(0, types.size(global.ty));
        if !implied && global.linkage != Linkage::Extern && global.storage != Storage::Shared {
            self.put(" = ");
            write_image(&mut self.out, self.module, &global.init, global.ty, 0);
        }
    }

    fn param(&mut self, param: &Param) {
        self.ty(param.ty);
        self.put_if(param.unsigned, " unsigned");
        self.put_if(param.noalias, " noalias");
    }

    fn function(&mut self, function: &Function) {
        self.function_as(function, &function.body, function.linkage);
    }

    fn function_as(&mut self, function: &Function, body: &Body, linkage: Linkage) {
        let Function { signature, attributes, .. } = function;
        let labels = labels::Labels::new(self.module, body);
        self.linkage(linkage);
        self.put_if(attributes.weak && linkage == function.linkage && linkage != Linkage::Internal, "weak ");
        self.put_if(function.device && linkage == function.linkage && linkage != Linkage::Internal, "device ");
        self.put_if(function.kernel, "kernel ");
        if let Some(table) = function.overlay {
            _ = write!(self.out, "overlay({}) ", self.module.names.item(self.module.tables[table].name));
        }
        self.put("fn ");
        self.item_name(function.name);
        self.type_params(&function.type_params);
        self.put("(");
        self.list(signature.params.iter().enumerate(), |printer, (position, param)| {
            if let Some(&value) = body.params().get(position) {
                labels.write_value(&mut printer.out, value);
                printer.put(": ");
            }
            printer.param(param);
        });
        self.put_if(signature.variadic, if signature.params.is_empty() { "..." } else { ", ..." });
        self.put(")");
        if function.result() != Type::VOID {
            self.put(" -> ");
            self.param(&signature.result);
        }
        attributes.inlining.into_iter().for_each(|inlining| _ = write!(self.out, " {inlining}"));
        self.put_if(attributes.opaque, " opaque");
        self.put_if(attributes.consistent_overlay, " consistent_overlay");
        if !attributes.promises.is_empty() {
            _ = write!(self.out, " {}", attributes.promises);
        }
        self.put_if(attributes.convergent, " convergent");
        attributes.abi.into_iter().for_each(|abi| _ = write!(self.out, " abi({abi})"));
        self.foreign_loc(function.loc);
        if linkage != Linkage::Extern {
            self.put(" {\n");
            body::BodyPrinter::new(self, body, labels).blocks();
            self.put("}");
        }
    }
}
