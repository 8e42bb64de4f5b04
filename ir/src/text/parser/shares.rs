//! Reads the bodies of a large input on several threads.
//!
//! Each thread reads a run of bodies into its own copy of the module's headers. The names, types, strings and places that the
//! copies have gained are then added to the module in the order of the runs, so every handle is what one thread would have given.

use super::{Parser, Unread};
use crate::{
    Body, EntityRef, ExitKind, FuncId, Late, Loc, Module, Name, Op, StrId, Symbol, Threads, Type, TypeKind, TypeParam,
};

/// The handles that a module has for those of a copy of it, by their positions.
struct Renumbering {
    names: Vec<Name>,
    types: Vec<Type>,
    strings: Vec<StrId>,
    places: Vec<Loc>,
}

impl<'s> Parser<'s> {
    /// Reads and verifies all bodies. It does nothing, and returns false, if they are too few to share or one has an error.
    pub(super) fn bodies_in_shares(&mut self, threads: &Threads) -> bool {
        let bodies = std::mem::take(&mut self.bodies);
        let size = |(_, unread): &&(FuncId, Option<Unread>)| unread.as_ref().map_or(0, Unread::instructions);
        let shares = threads.shares(bodies.iter().collect(), size);
        let read = (shares.len() > 1).then(|| self.read_shares(threads, shares, size));
        self.bodies = bodies;
        let Some(copies) = read.flatten() else { return false };
        let known_places = self.module.sources.places().len();
        let renumberings = Vec::from_iter(copies.iter().map(|it| Renumbering::new(it, &mut self.module, known_places)));
        let bodies_of = |(copy, renumbering): (Module, Renumbering)| {
            let bodies = copy.functions.into_iter().map(|(id, function)| (id, function.body));
            let read = bodies.filter(|(_, body)| !body.blocks.is_empty());
            Vec::from_iter(read.map(|(id, body)| (id, renumbering.body(body))))
        };
        let size = |(copy, _): &(Module, _)| copy.functions.values().map(|it| it.body.values.len()).sum();
        let renumbered = threads.map(copies.into_iter().zip(renumberings).collect(), size, bodies_of);
        renumbered.into_iter().flatten().for_each(|(id, body)| self.module.functions[id].body = body);
        true
    }

    fn read_shares<'b>(
        &mut self,
        threads: &Threads,
        shares: Vec<Vec<&'b (FuncId, Option<Unread<'s>>)>>,
        size: impl Fn(&&'b (FuncId, Option<Unread<'s>>)) -> usize,
    ) -> Option<Vec<Module>> {
        // Bodies do not need the initial values, which may be large.
        let inits = Vec::from_iter(self.module.globals.values_mut().map(|global| std::mem::take(&mut global.init)));
        let read = |share: Vec<&(FuncId, Option<Unread<'s>>)>| {
            let mut copy = Parser {
                module: self.module.clone(),
                structs: self.structs.clone(),
                symbols: self.symbols.clone(),
                private_names: self.private_names.clone(),
                headers_done: true,
                has_struct_vec: self.has_struct_vec,
                ..Parser::default()
            };
            let is_sound = share.into_iter().all(|(id, unread)| {
                copy.finish_body(*id, unread.as_ref(), true);
                copy.errors.is_empty()
            });
            is_sound.then_some(copy.module)
        };
        let copies = threads.map(shares, |share| share.iter().map(&size).sum(), read).into_iter().collect();
        self.module.globals.values_mut().zip(inits).for_each(|(global, init)| global.init = init);
        copies
    }
}

impl Renumbering {
    /// Adds to a module what a copy of it has gained. It had `known_places` places when it was copied.
    fn new(copy: &Module, module: &mut Module, known_places: usize) -> Self {
        let place = |(position, place): (usize, &crate::Place)| {
            if position < known_places { Loc::foreign(position) } else { module.sources.foreign(place.clone()) }
        };
        let mut found = Self {
            places: copy.sources.places().iter().enumerate().map(place).collect(),
            names: copy.names.texts().map(|text| module.names.intern(text)).collect(),
            strings: copy.strings.iter().map(|bytes| module.intern_string(bytes)).collect(),
            types: Vec::new(),
        };
        // A type comes after its parts.
        for ty in copy.types.all() {
            let kind = match copy.types.kind(ty).clone() {
                TypeKind::Array(element, length) => TypeKind::Array(found.ty(element), found.ty(length)),
                TypeKind::Vector(lane, count) => TypeKind::Vector(found.ty(lane), found.ty(count)),
                TypeKind::Struct(id, args) => TypeKind::Struct(id, args.into_iter().map(|it| found.ty(it)).collect()),
                TypeKind::Param(at, param) => TypeKind::Param(at, TypeParam { name: found.name(param.name), ..param }),
                kind @ (TypeKind::Builtin(_) | TypeKind::Length(_)) => kind,
            };
            found.types.push(module.types.intern(kind));
        }
        copy.types.all().for_each(|ty| module.types.complete_like(found.ty(ty), &copy.types, ty));
        found
    }

    fn name(&self, name: Name) -> Name {
        name.position().map_or(name, |position| self.names[position])
    }

    fn ty(&self, ty: Type) -> Type {
        self.types[ty.index()]
    }

    fn loc(&self, loc: Loc) -> Loc {
        loc.foreign_position().map_or(loc, |position| self.places[position])
    }

    fn body(&self, mut body: Body) -> Body {
        for value in body.values.keys() {
            body.set_name(value, self.name(body.name(value)));
            let inst = &mut body[value];
            (inst.ty, inst.loc) = (self.ty(inst.ty), self.loc(inst.loc));
            inst.op.type_operand().into_iter().for_each(|ty| *ty = self.ty(*ty));
            if let Op::Address(Symbol::Str(id)) = &mut inst.op {
                *id = self.strings[id.index()];
            }
        }
        body.reintern_constants();
        for block in body.blocks.values_mut() {
            (block.name, block.exit.loc) = (self.name(block.name), self.loc(block.exit.loc));
            if let ExitKind::Throw(id) = &mut block.exit.kind {
                *id = self.strings[id.index()];
            }
        }
        for late in body.late.values_mut() {
            match late {
                Late::Literal(_) => {}
                Late::Get(name) | Late::With(name) | Late::Set(name) => *name = self.name(*name),
                Late::Field(ty, name) => (*ty, *name) = (self.ty(*ty), self.name(*name)),
                Late::Call(callee) | Late::CallBase(callee) | Late::Launch(callee, _) => {
                    callee.name = self.name(callee.name);
                    callee.type_args.iter_mut().for_each(|ty| *ty = self.ty(*ty));
                }
            }
        }
        body
    }
}
