//! A function under construction: its header, its values, and the handling of errors.

use super::control::Open;
use super::handlers::{CleanUp, Departure};
use super::types::{check_handle, check_type_name};
use super::variables::Variables;
use super::{Errors, Program, Stamp, TypeBuilder};
use crate::code::Code;
use crate::diagnostic::catch_panic;
use crate::{
    Arena, Attributes, Block, Body, Bound, Diagnostic, Flags, FuncId, Function, Inst, Late, Linkage, Literal, Loc,
    Name, Op, Operands, Place, Signature, TableId, Type, TypeParam,
};

/// An operand: a result or a parameter of one function, or a literal.
///
/// A literal comes from an `i64`, an `f64` or a `bool`. A number takes the type that its place asks for, and is an `i64`
/// or an `f64` where that asks for none; [`FunctionBuilder::constant`] gives it another.
#[derive(Clone, Copy, Debug)]
pub struct Value(pub(super) Operand);

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Local(Stamp, crate::Value),
    Literal(Literal),
    Bool(bool),
}

impl Value {
    /// The null pointer or reference.
    pub const NULL: Value = Value(Operand::Literal(Literal::Null));
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Value(Operand::Literal(Literal::Integer(number.into())))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Value(Operand::Literal(Literal::Decimal(number, number as f32)))
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Value(Operand::Bool(truth))
    }
}

/// Builds one method, from [`Program::function`].
///
/// None of its methods fails or panics. After a mistake it still accepts further calls, and [`finish`](Self::finish)
/// returns the error, at the place that [`at`](Self::at) had last given.
#[must_use = "the method is defined only by `finish`"]
pub struct FunctionBuilder<'p> {
    pub(super) program: &'p mut Program,
    pub(super) stamp: Stamp,
    pub(super) function: Function,
    /// The block that takes the next instruction, unless the last one ended it.
    pub(super) current: Option<Block>,
    pub(super) is_ended: Arena<Block, bool>,
    /// The `if`s and loops that have begun and not ended.
    pub(super) open: Vec<Open>,
    pub(super) departures: Vec<Departure>,
    pub(super) clean_ups: Vec<CleanUp>,
    pub(super) variables: Variables,
    pub(super) loc: Loc,
    /// The first mistake. Later ones may only follow from it.
    pub(super) mistake: Option<Diagnostic>,
}

impl Program {
    /// Starts a plain method that takes and returns nothing, and that only this program sees.
    pub fn function(&mut self, name: &str) -> FunctionBuilder<'_> {
        let name = self.item_name(name);
        let mut builder = FunctionBuilder {
            program: self,
            stamp: Stamp::default(),
            function: Function::new(name.unwrap_or_default(), Signature::new([], Type::VOID)),
            current: None,
            is_ended: Arena::default(),
            open: Vec::new(),
            departures: Vec::new(),
            clean_ups: Vec::new(),
            variables: Variables::default(),
            loc: Loc::NONE,
            mistake: None,
        };
        builder.ensure(name);
        builder.current = Some(builder.new_block("entry"));
        builder
    }
}

/// The header.
impl FunctionBuilder<'_> {
    /// Says where the front end's source has what is built next. The first place given is also the method's own.
    pub fn at(&mut self, place: Place) -> &mut Self {
        self.loc = self.program.module.sources.foreign(place);
        if self.function.loc == Loc::NONE {
            self.function.loc = self.loc;
        }
        self
    }

    /// Adds a type parameter, which makes the method generic. It is checked in full for each instance.
    pub fn type_param(&mut self, name: &str, bound: Option<Bound>) -> Type {
        let name = self.program.module.names.intern(name);
        self.ensure(check_type_name(&self.program.module, name, &self.function.type_params));
        self.program.types().param(&mut self.function.type_params, TypeParam { name, bound })
    }

    /// Adds a parameter, and gives its value.
    pub fn param(&mut self, name: &str, ty: Type) -> Value {
        let (name, ty) = (self.program.value_name(name), self.known(ty));
        self.function.signature.params.push(ty.into());
        let param = self.body().add_param(Block::ENTRY, ty, name);
        self.body()[param].loc = self.loc;
        self.local(param)
    }

    /// Gives it a result type, which may be [`Type::NEVER`].
    pub fn returns(&mut self, ty: Type) -> &mut Self {
        self.function.signature.result = self.known(ty).into();
        self
    }

    /// Lets it take further arguments, as a C function may.
    pub fn variadic(&mut self) -> &mut Self {
        self.function.signature.variadic = true;
        self
    }

    /// Makes it an overlay in a table.
    pub fn overlay(&mut self, table: TableId) -> &mut Self {
        let known = self.program.has(super::Item::Table(table)).then_some(table);
        self.function.overlay = self.ensure(known.ok_or("a table belongs to another program"));
        self
    }

    /// Makes it a kernel.
    pub fn kernel(&mut self) -> &mut Self {
        self.function.kernel = true;
        self
    }

    /// Makes it a root when the program is optimized as a whole.
    pub fn export(&mut self) -> &mut Self {
        self.function.linkage = Linkage::Export;
        self
    }

    /// Makes it a root of the device's code.
    pub fn export_from_device(&mut self) -> &mut Self {
        self.function.device = true;
        self.export()
    }

    /// Its promises and hints, to change.
    pub fn attributes(&mut self) -> &mut Attributes {
        &mut self.function.attributes
    }

    /// Makes array types, and gives structs their type arguments.
    pub fn types(&mut self) -> TypeBuilder<'_> {
        self.program.types()
    }

    /// The program so far, in which to look things up.
    pub fn program(&self) -> &Program {
        self.program
    }

    /// Verifies the method and defines it, in place of any that takes the same types in the same table.
    ///
    /// One that returns nothing does so at its end.
    pub fn finish(mut self) -> Result<FuncId, Errors> {
        catch_panic("building a function", || {
            self.close();
            if self.mistake.is_none() {
                self.construct_ssa();
                self.drop_unreachable_blocks();
            }
            self.define()
        })
    }

    /// Defines it as an `extern`, which has a header and no instructions.
    pub fn finish_extern(mut self) -> Result<FuncId, Errors> {
        let body = std::mem::take(self.body());
        if body.size() > 1 || self.current.is_none() {
            self.refuse("an `extern` cannot have a body");
        }
        self.function.linkage = Linkage::Extern;
        self.define()
    }

    fn define(mut self) -> Result<FuncId, Errors> {
        let promises = &mut self.function.attributes.promises;
        *promises = promises.closed();
        match self.mistake {
            Some(mistake) => Err(mistake.into()),
            None => self.program.define(self.function),
        }
    }
}

impl FunctionBuilder<'_> {
    /// The type of a value. That of a number is the one that it has where its place asks for none.
    pub fn type_of(&self, value: Value) -> Type {
        match value.0 {
            Operand::Local(stamp, value) if stamp == self.stamp => self.function.body.ty(value),
            Operand::Local(..) => Type::UNKNOWN,
            Operand::Literal(literal) => literal.default_type(),
            Operand::Bool(_) => Type::BOOL,
        }
    }

    pub(super) fn body(&mut self) -> &mut Body {
        &mut self.function.body
    }

    pub(super) fn refuse(&mut self, message: impl Into<String>) {
        self.refuse_at(Code::BuilderMisuse, self.loc, message);
    }

    pub(super) fn refuse_at(&mut self, code: Code, loc: Loc, message: impl Into<String>) {
        let module = &self.program.module;
        self.mistake.get_or_insert_with(|| match module.error(code, loc, message) {
            error if error.place.is_none() => error.note(format!("in {}", module.names.item(self.function.name))),
            error => error,
        });
    }

    pub(super) fn ensure<T>(&mut self, checked: Result<T, impl Into<String>>) -> Option<T> {
        checked.map_err(|message| self.refuse(message)).ok()
    }

    /// Checks that a type is this program's. After a mistake it gives a harmless type, so that building can continue.
    pub(super) fn known(&mut self, ty: Type) -> Type {
        self.ensure(check_handle(&self.program.module.types, ty, &self.function.type_params)).map_or(Type::I64, |()| ty)
    }

    pub(super) fn local(&self, value: crate::Value) -> Value {
        Value(Operand::Local(self.stamp, value))
    }

    pub(super) fn operand(&mut self, value: Value) -> crate::Value {
        match value.0 {
            Operand::Local(stamp, value) if stamp == self.stamp => value,
            Operand::Local(..) => {
                self.refuse("a value belongs to another function");
                self.body().constant(Type::I64, 0)
            }
            Operand::Bool(truth) => self.body().constant(Type::BOOL, truth.into()),
            Operand::Literal(literal) => {
                let late = self.body().late.push(Late::Literal(literal));
                self.function.body.add(Inst::new(Op::Late(late), Type::UNKNOWN, &[], self.loc), Name::NONE)
            }
        }
    }

    /// Appends an instruction whose handles have been checked.
    pub(super) fn append(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        let args: Operands = args.iter().map(|&arg| self.operand(arg)).collect();
        let block = self.block();
        let value = self.function.body.append(block, Inst { op, flags, ty, loc: self.loc, args });
        self.guard(value);
        self.local(value)
    }
}
