//! Arrays, structs and type parameters.

use super::{Errors, Program};
use crate::code::Code;
use crate::{
    Bound, Diagnostic, EntityRef, Module, Name, Place, SideTables, StructDef, StructId, Type, TypeKind, TypeParam,
    Types, text,
};

/// Makes types out of others. One that makes no sense is refused where it is used.
pub struct TypeBuilder<'p>(pub(super) &'p mut Types);

impl TypeBuilder<'_> {
    /// `[element; length]`
    pub fn array(&mut self, element: Type, length: u64) -> Type {
        let length = self.length(length);
        self.array_with(element, length)
    }

    /// `[element; N]`, where `N` is a type parameter with [`Bound::Length`], or a [`TypeBuilder::length`].
    pub fn array_with(&mut self, element: Type, length: Type) -> Type {
        self.intern(TypeKind::Array(element, length))
    }

    /// `vec<lane, N>`, where either may be a type parameter. [`Type::vector`] gives the vectors that have none.
    pub fn vector_with(&mut self, lane: Type, count: Type) -> Type {
        self.intern(TypeKind::Vector(lane, count))
    }

    /// A number as the argument for a type parameter with [`Bound::Length`].
    pub fn length(&mut self, length: u64) -> Type {
        self.intern(TypeKind::Length(length))
    }

    /// The same struct with these type arguments.
    pub fn apply(&mut self, structure: Type, args: &[Type]) -> Type {
        match self.0.contains(structure).then(|| self.0.kind(structure)) {
            Some(&TypeKind::Struct(id, _)) => self.intern(TypeKind::Struct(id, args.into())),
            _ => Type::UNKNOWN,
        }
    }

    /// Replaces each type parameter by the argument at its position.
    pub fn substitute(&mut self, ty: Type, args: &[Type]) -> Type {
        let is_sound = args.iter().chain([&ty]).all(|&ty| self.0.contains(ty)) && !self.0.is_too_deep(ty);
        if is_sound { self.0.substitute(ty, args) } else { Type::UNKNOWN }
    }

    fn intern(&mut self, kind: TypeKind) -> Type {
        if Types::parts(&kind).iter().all(|&part| self.0.contains(part)) { self.0.intern(kind) } else { Type::UNKNOWN }
    }

    pub(super) fn param(&mut self, params: &mut Vec<TypeParam>, param: TypeParam) -> Type {
        params.push(param);
        self.intern(TypeKind::Param(params.len() as u32 - 1, param))
    }

    fn generic(&mut self, id: StructId, params: &[TypeParam]) -> Type {
        let args = (0..).zip(params).map(|(position, &param)| self.intern(TypeKind::Param(position, param))).collect();
        self.intern(TypeKind::Struct(id, args))
    }
}

/// Whether a type is safe to look into, where these type parameters are in scope.
pub(super) fn check_handle(types: &Types, ty: Type, params: &[TypeParam]) -> Result<(), &'static str> {
    if ty.word().is_some() {
        return if ty == Type::UNKNOWN {
            Err("a type is unknown, or was made of parts that do not fit")
        } else {
            Ok(())
        };
    }
    match types.contains(ty).then(|| types.kind(ty)).ok_or("a type belongs to another program")? {
        _ if types.is_too_deep(ty) => Err("a type nests too deeply"),
        TypeKind::Struct(id, _) if types.structs.get(*id).is_none() => Err("a type names a struct that was refused"),
        TypeKind::Param(position, param) if params.get(*position as usize) != Some(param) => {
            Err("a type parameter belongs to another function or struct")
        }
        kind => Types::parts(kind).into_iter().try_for_each(|part| check_handle(types, part, params)),
    }
}

/// Whether the text form can write it as the name of a type, a field or a type parameter.
pub(super) fn check_word(word: &str) -> Result<(), String> {
    text::is_plain_name(word)
        .then_some(())
        .ok_or_else(|| format!("{word:?} is not a name of letters, digits, `_` and `.`"))
}

/// The same, for one that must not hide a built-in type or another type parameter.
pub(super) fn check_type_name(module: &Module, name: Name, params: &[TypeParam]) -> Result<(), String> {
    let word = &module.names[name];
    let is_taken = Type::from_word(word).is_some() || params.iter().any(|param| param.name == name);
    if is_taken { Err(format!("there is a type `{word}` already")) } else { check_word(word) }
}

impl Program {
    /// Makes array types, and gives structs their type arguments.
    pub fn types(&mut self) -> TypeBuilder<'_> {
        TypeBuilder(&mut self.module.types)
    }

    /// The struct with this name. A generic one has its own parameters as arguments; see [`TypeBuilder::apply`].
    pub fn find_struct(&mut self, name: &str) -> Option<Type> {
        let id = *self.find(&self.structs, name)?;
        let params = self.module.types.structs[id].params.clone();
        Some(self.types().generic(id, &params))
    }

    /// Checks that a type is one of this program's, has no type parameter, and is that of a value or a length.
    #[doc(hidden)]
    pub fn check_type(&mut self, ty: Type) -> Result<(), Diagnostic> {
        check_handle(&self.module.types, ty, &[]).map_err(|message| Code::BuilderMisuse.error(None, message))?;
        match self.module.types.complete(ty) {
            Err(error) if !self.module.types.satisfies(ty, Some(Bound::Length)) => {
                Err(Code::InvalidType.error(None, format!("the type {} {error}", self.module.type_text(ty))))
            }
            _ => Ok(()),
        }
    }

    /// Starts to declare a struct.
    pub fn structure(&mut self, name: &str) -> StructBuilder<'_> {
        let def = StructDef { name: self.module.names.intern(name), ..StructDef::default() };
        StructBuilder { program: self, def, place: None }
    }
}

/// A struct under construction, from [`Program::structure`].
#[must_use = "the struct is declared only by `finish`"]
pub struct StructBuilder<'p> {
    program: &'p mut Program,
    def: StructDef,
    place: Option<Place>,
}

impl StructBuilder<'_> {
    /// Says where the front end's source declares it.
    pub fn at(&mut self, place: Place) -> &mut Self {
        self.place = Some(place);
        self
    }

    /// Adds a type parameter, for the fields to use.
    pub fn type_param(&mut self, name: &str, bound: Option<Bound>) -> Type {
        let name = self.program.module.names.intern(name);
        self.program.types().param(&mut self.def.params, TypeParam { name, bound })
    }

    /// The struct itself with its type parameters so far, for a field of a mutable struct to refer to.
    pub fn own_type(&mut self) -> Type {
        let id = StructId::new(self.program.module.types.structs.len());
        self.program.types().generic(id, &self.def.params)
    }

    /// Makes types for the fields.
    pub fn types(&mut self) -> TypeBuilder<'_> {
        self.program.types()
    }

    /// Adds a field after the others.
    pub fn field(&mut self, name: &str, ty: Type) -> &mut Self {
        self.def.fields.push((self.program.module.names.intern(name), ty));
        self
    }

    /// Makes its values references to objects.
    pub fn mutable(&mut self) -> &mut Self {
        self.def.mutable = true;
        self
    }

    /// Declares the struct, and gives what [`Program::find_struct`] will. Declaring it again the same way changes nothing. If it
    /// differs, it is a new type, and the items that use the old one keep that.
    pub fn finish(mut self) -> Result<Type, Errors> {
        let (name, params) = (self.def.name, self.def.params.clone());
        let count = self.program.module.types.structs.len();
        let new = self.program.module.types.structs.push(std::mem::take(&mut self.def));
        let (checked, program) = (self.check(new), self.program);
        if let Err(message) = checked {
            program.module.types.structs.truncate(count);
            return Err(Code::InvalidType.error(self.place, message).into());
        }
        if program.claim_struct_name(name, program.module.struct_digest(new)).is_some() {
            program.module.types.structs.truncate(count);
        }
        let id = *program.structs.entry(name).or_insert(new);
        program.whole.take();
        Ok(program.types().generic(id, &params))
    }

    fn check(&self, id: StructId) -> Result<(), String> {
        let module = &self.program.module;
        let def = &module.types.structs[id];
        check_type_name(module, def.name, &[])?;
        (0..def.params.len()).try_for_each(|at| check_type_name(module, def.params[at].name, &def.params[..at]))?;
        let mut seen = rustc_hash::FxHashSet::default();
        for &(name, ty) in &def.fields {
            check_word(&module.names[name])?;
            check_handle(&module.types, ty, &def.params)?;
            if !seen.insert(name) {
                return Err(format!("the field `{}` is declared twice", &module.names[name]));
            }
        }
        // The struct is first laid out in a scratch module, so that a refusal leaves no stale layout for the next
        // struct.
        let (mut excerpt, mut errors) = (module.excerpt(|copier| _ = copier.structure(id)), Vec::new());
        crate::elaborate::elaborate_items(&mut excerpt, &mut errors);
        errors.into_iter().next().map_or(Ok(()), |error| Err(error.message))
    }
}
