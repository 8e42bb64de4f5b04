//! Struct declarations: as they were written, or for a resolved module one for each struct type in use.

use super::Printer;
use crate::{Body, Function, Global, Module, OrderedMap, OrderedSet, StructDef, Threads, Type};

/// A struct with type arguments is named after them: `Span<i32>` becomes `Span.i32`.
pub(super) fn name_used_structs<'i>(
    module: &Module,
    globals: impl Iterator<Item = &'i Global>,
    functions: impl Iterator<Item = (&'i Function, &'i Body)>,
    threads: &Threads,
) -> OrderedMap<Type, String> {
    const LONGEST_NAME: usize = 80;
    let types = &module.types;
    let mut used: OrderedSet<Type> = globals.map(|global| global.ty).collect();
    let used_by = |(function, body): (&Function, &Body)| {
        let of_inst = |inst: &crate::Inst| [Some(inst.ty), { inst.op }.type_operand().copied()];
        let mentioned = body.values.values().flat_map(of_inst).flatten();
        let all = function.signature.param_types().chain([function.result()]).chain(mentioned);
        OrderedSet::from_iter(all.filter(|ty| ty.word().is_none()))
    };
    used.extend(threads.map(functions.collect(), |(_, body)| body.values.len(), used_by).into_iter().flatten());
    let mut next = 0;
    while let Some(&ty) = used.get_index(next) {
        used.extend(
            types
                .as_array(ty)
                .map(|(element, _)| element)
                .into_iter()
                .chain(types.fields(ty).iter().map(|field| field.ty)),
        );
        next += 1;
    }
    let mut structs: Vec<(Type, &StructDef)> =
        used.into_iter().filter_map(|ty| Some((ty, types.struct_def(ty)?))).collect();
    structs.sort_by_key(|(_, def)| def.loc);
    let plain = structs.iter().filter(|(_, def)| def.params.is_empty());
    let mut taken: OrderedSet<String> = plain.map(|(_, def)| module.names[def.name].to_string()).collect();
    let name = |(ty, def): (Type, &StructDef)| {
        let text = module.type_text(ty);
        let words = text[..text.floor_char_boundary(LONGEST_NAME)].split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".");
        while !def.params.is_empty() && !taken.insert(name.clone()) {
            name = format!("{name}.{}", taken.len());
        }
        (ty, if def.params.is_empty() { text } else { name })
    };
    structs.into_iter().map(name).collect()
}

impl Printer<'_> {
    pub(super) fn structs(&mut self) {
        let (names, types) = (&self.module.names, &self.module.types);
        // An object that is only ever referred to has never been laid out, and so is declared with no fields.
        let instance = |(&ty, name): (&Type, &String)| {
            let fields = types.fields(ty).iter().map(|field| (field.name, field.ty)).collect();
            Some((name.clone(), StructDef { params: Vec::new(), fields, ..types.struct_def(ty)?.clone() }))
        };
        let mut structs: Vec<(String, StructDef)> = match self.module.resolved {
            true => self.struct_names.iter().filter_map(instance).collect(),
            false => types.structs.values().map(|def| (names[def.name].to_string(), def.clone())).collect(),
        };
        structs.sort_by_key(|(_, def)| def.loc);
        self.section(structs, |printer, (name, def)| printer.structure(&name, &def));
    }

    fn structure(&mut self, name: &str, def: &StructDef) {
        self.put(if def.mutable { "mutable struct " } else { "struct " });
        self.put(name);
        self.type_params(&def.params);
        self.put_if(def.packed, " packed");
        self.put_if(def.byval, " byval");
        self.alignment(def.align);
        self.put(if def.fields.is_empty() { " {" } else { " { " });
        self.list(&def.fields, |printer, &(name, ty)| {
            printer.name(name);
            printer.put(": ");
            printer.ty(ty);
        });
        self.put(if def.fields.is_empty() { "}" } else { " }" });
    }
}
