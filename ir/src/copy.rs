//! Copying items from one module into another.

use crate::{
    Arena, BlockData, Body, Callee, ExitKind, FuncId, Function, Global, GlobalId, Image, Inst, Late, Loc, Module, Name,
    Op, OrderedMap, SideTables, StrId, StructDef, StructId, Symbol, Table, TableId, Type, TypeKind, TypeParam, Value,
};
use rustc_hash::FxHashMap;

/// Copies items of an unresolved module, with the names, types, strings and places that they mention.
///
/// Handles are given out in the order of first mention. What is copied into an empty module therefore depends only on
/// the items, and not on the rest of their module or its history. An item that is mentioned but never copied keeps only
/// its name, or for a function its header.
pub struct Copier<'m> {
    from: &'m Module,
    to: &'m mut Module,
    types: OrderedMap<Type, Type>,
    keeps_new_names: bool,
    /// The structs whose fields are yet to be copied. They may refer to each other in long chains.
    pub(crate) unfilled: Vec<StructId>,
    pub(crate) structs: FxHashMap<StructId, StructId>,
    pub(crate) tables: FxHashMap<TableId, TableId>,
    pub(crate) globals: FxHashMap<GlobalId, GlobalId>,
    pub(crate) functions: FxHashMap<FuncId, FuncId>,
}

impl<'m> Copier<'m> {
    /// The copies are fit for use only after [`Copier::finish`].
    pub fn new(from: &'m Module, to: &'m mut Module) -> Self {
        let (types, structs, tables, globals, functions) = Default::default();
        Self { from, to, types, keeps_new_names: false, unfilled: Vec::new(), structs, tables, globals, functions }
    }

    /// By default, a struct that has lost its name gets it back in the copy, so that neither its digest nor any code changes.
    pub(crate) fn keeping_new_names(self) -> Self {
        Self { keeps_new_names: true, ..self }
    }

    /// Makes mentions of a function or a global stand for one that the other module already has.
    pub fn identify(&mut self, original: Symbol, copy: Symbol) {
        match (original, copy) {
            (Symbol::Function(original), Symbol::Function(copy)) => _ = self.functions.insert(original, copy),
            (Symbol::Global(original), Symbol::Global(copy)) => _ = self.globals.insert(original, copy),
            _ => {}
        }
    }

    /// Exchanges the record of which structs have been copied. A later copier that is given it makes no second copies.
    pub fn swap_structs(&mut self, structs: &mut FxHashMap<StructId, StructId>) {
        std::mem::swap(&mut self.structs, structs);
    }

    /// Lays out the types that were copied.
    pub fn finish(mut self) {
        self.complete();
    }

    /// Like [`Copier::finish`], but the copier can still be asked what it has done.
    pub fn complete(&mut self) {
        while let Some(id) = self.unfilled.pop() {
            let def = &self.from.types.structs[id];
            let fields = def.fields.iter().map(|&(name, ty)| (self.name(name), self.ty(ty))).collect();
            let names = match def.former_name == Name::NONE || self.keeps_new_names {
                true => [def.name, def.former_name],
                false => [def.former_name, Name::NONE],
            };
            let ([name, former_name], params) = (names.map(|name| self.name(name)), self.type_params(&def.params));
            // A struct's place serves only for its own errors, and the original had none.
            self.to.types.structs[self.structs[&id]] =
                StructDef { name, former_name, loc: Loc::NONE, params, fields, ..*def };
        }
        // Lengths and the like have no layout, here as there.
        self.types.values().for_each(|&ty| _ = self.to.types.complete(ty));
    }

    fn name(&mut self, name: Name) -> Name {
        if name == Name::NONE || name.number().is_some() { name } else { self.to.names.intern(&self.from.names[name]) }
    }

    fn string(&mut self, id: StrId) -> StrId {
        self.to.intern_string(self.from.string(id))
    }

    fn loc(&mut self, loc: Loc) -> Loc {
        self.to.sources.copy(&self.from.sources, loc)
    }

    fn type_params(&mut self, params: &[TypeParam]) -> Vec<TypeParam> {
        params.iter().map(|param| TypeParam { name: self.name(param.name), ..*param }).collect()
    }

    /// Copies a type, with the structs that it names.
    pub fn ty(&mut self, ty: Type) -> Type {
        if let Some(copy) = ty.word().map(|_| ty).or_else(|| self.types.get(&ty).copied()) {
            return copy;
        }
        let kind = match self.from.types.kind(ty) {
            TypeKind::Array(element, length) => TypeKind::Array(self.ty(*element), self.ty(*length)),
            TypeKind::Vector(lane, count) => TypeKind::Vector(self.ty(*lane), self.ty(*count)),
            TypeKind::Struct(id, args) => {
                TypeKind::Struct(self.structure(*id), args.iter().map(|&arg| self.ty(arg)).collect())
            }
            TypeKind::Param(position, param) => TypeKind::Param(*position, self.type_params(&[*param])[0]),
            kind => kind.clone(),
        };
        let copy = self.to.types.intern(kind);
        self.types.insert(ty, copy);
        copy
    }

    pub(crate) fn structure(&mut self, id: StructId) -> StructId {
        *self.structs.entry(id).or_insert_with(|| {
            self.unfilled.push(id);
            self.to.types.structs.push(StructDef::default())
        })
    }

    fn mention_table(&mut self, id: TableId) -> TableId {
        let name = self.name(self.from.tables[id].name);
        let mention = || self.to.tables.push(Table { name, loc: Loc::NONE, parent: None, scope: None });
        *self.tables.entry(id).or_insert_with(mention)
    }

    /// Copies a table, but not its parent.
    pub fn table(&mut self, id: TableId) -> TableId {
        let (copy, table) = (self.mention_table(id), &self.from.tables[id]);
        let parent = table.parent.map(|parent| self.mention_table(parent));
        self.to.tables[copy] = Table { name: self.name(table.name), loc: Loc::NONE, parent, scope: table.scope };
        copy
    }

    fn mention_global(&mut self, id: GlobalId) -> GlobalId {
        let name = self.name(self.from.globals[id].name);
        *self.globals.entry(id).or_insert_with(|| self.to.globals.push(Global::new(name, Type::I8)))
    }

    /// Copies a global with its initial value.
    pub fn global(&mut self, id: GlobalId) -> GlobalId {
        let (copy, mut global) = (self.mention_global(id), self.from.globals[id].clone());
        (global.name, global.loc, global.ty) = (self.name(global.name), self.loc(global.loc), self.ty(global.ty));
        self.image(&mut global.init);
        self.to.globals[copy] = global;
        copy
    }

    /// Makes the addresses in a value those of the copies.
    pub fn image(&mut self, image: &mut Image) {
        image.symbols_mut().for_each(|symbol| *symbol = self.symbol(*symbol));
    }

    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        match symbol {
            Symbol::Global(id) => Symbol::Global(self.mention_global(id)),
            Symbol::Function(id) => Symbol::Function(self.mention_function(id)),
            Symbol::Str(id) => Symbol::Str(self.string(id)),
        }
    }

    /// Copies only the parts of a method that dispatch looks at. The rest can then change without changing the items
    /// that mention it.
    pub fn mention_function(&mut self, id: FuncId) -> FuncId {
        if let Some(&copy) = self.functions.get(&id) {
            return copy;
        }
        let function = &self.from.functions[id];
        let params: Vec<Type> = function.signature.param_types().map(|ty| self.ty(ty)).collect();
        let mention = Function::new(self.name(function.name), crate::Signature::new(params, Type::VOID));
        let copy = self.to.functions.push(mention);
        self.functions.insert(id, copy);
        copy
    }

    /// Copies a method without its body.
    pub fn header(&mut self, id: FuncId) -> FuncId {
        let (copy, function) = (self.mention_function(id), &self.from.functions[id]);
        let mut signature = function.signature.clone();
        signature.params.iter_mut().chain([&mut signature.result]).for_each(|param| param.ty = self.ty(param.ty));
        let Function { linkage, kernel, device, attributes, .. } = *function;
        let (loc, type_params) = (self.loc(function.loc), self.type_params(&function.type_params));
        let overlay = function.overlay.map(|table| self.mention_table(table));
        let plain = Function::new(self.name(function.name), signature);
        self.to.functions[copy] = Function { loc, type_params, linkage, kernel, device, overlay, attributes, ..plain };
        copy
    }

    /// Copies a method.
    pub fn function(&mut self, id: FuncId) -> FuncId {
        let (copy, from) = (self.header(id), &self.from.functions[id].body);
        let mut body =
            BodyCopy { from, to: Body::default(), values: from.values.table(None), locs: Default::default() };
        // A block may come before the one that defines what it uses, so operands wait until every value has its copy.
        for block in from.blocks.values() {
            let params = block.params.iter().map(|&param| self.value(&mut body, param)).collect();
            let insts = block.insts.iter().map(|&inst| self.value(&mut body, inst)).collect();
            let mut exit = block.exit.clone();
            exit.loc = self.loc_in(&mut body, exit.loc);
            if let ExitKind::Throw(name) = &mut exit.kind {
                *name = self.string(*name);
            }
            body.to.blocks.push(BlockData { name: self.name(block.name), params, insts, exit });
        }
        for (block, data) in from.blocks.iter() {
            for &inst in &data.insts {
                let args = from[inst].args.iter().map(|&arg| self.value(&mut body, arg)).collect();
                let copy = self.value(&mut body, inst);
                body.to[copy].args = args;
            }
            let mut exit = std::mem::take(&mut body.to[block].exit);
            exit.map_uses(|value| self.value(&mut body, value));
            body.to[block].exit = exit;
        }
        self.to.functions[copy].body = body.to;
        copy
    }

    fn loc_in(&mut self, body: &mut BodyCopy, loc: Loc) -> Loc {
        *body.locs.entry(loc).or_insert_with(|| self.loc(loc))
    }

    fn value(&mut self, body: &mut BodyCopy, value: Value) -> Value {
        if let Some(copy) = body.values[value] {
            return copy;
        }
        let Inst { mut op, flags, ty, loc, .. } = body.from[value];
        match &mut op {
            Op::Address(symbol) => *symbol = self.symbol(*symbol),
            Op::Call(callee) | Op::Launch(callee, _) => *callee = self.mention_function(*callee),
            Op::Late(id) => *id = body.to.late.push(self.late(&body.from.late[*id])),
            op => op.type_operand().into_iter().for_each(|ty| *ty = self.ty(*ty)),
        }
        let inst = Inst::new(op, self.ty(ty), &[], self.loc_in(body, loc)).with_flags(flags);
        let copy = match op.is_constant() {
            true => body.to.intern(op, inst.ty),
            false => body.to.add(inst, self.name(body.from.name(value))),
        };
        *body.values[value].insert(copy)
    }

    fn late(&mut self, late: &Late) -> Late {
        let mut late = late.clone();
        match &mut late {
            Late::Literal(_) => {}
            Late::Get(name) | Late::With(name) | Late::Set(name) => *name = self.name(*name),
            Late::Field(ty, name) => (*ty, *name) = (self.ty(*ty), self.name(*name)),
            Late::Call(callee) | Late::CallBase(callee) | Late::Launch(callee, _) => {
                let type_args = callee.type_args.iter().map(|&ty| self.ty(ty)).collect();
                *callee = Callee { name: self.name(callee.name), type_args };
            }
        }
        late
    }
}

struct BodyCopy<'m> {
    from: &'m Body,
    to: Body,
    values: Arena<Value, Option<Value>>,
    locs: FxHashMap<Loc, Loc>,
}
