//! The instructions. `docs/reference/instructions.md` gives their meaning.

use super::data::check_symbol;
use super::function::Operand;
use super::{FunctionBuilder, Value};
use crate::{Flags, FuncId, GlobalId, Late, Math, Op, Shape, Symbol, Type, TypeKind};

/// What a call or a launch names. A plain name converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Callee<'a> {
    pub(super) name: &'a str,
    pub(super) type_args: &'a [Type],
    pub(super) is_base: bool,
    flags: Flags,
}

impl<'a> Callee<'a> {
    /// The methods of this name, under the table in force.
    pub fn new(name: &'a str) -> Self {
        Self { name, type_args: &[], is_base: false, flags: Flags::empty() }
    }

    /// Gives the leading type arguments, which the arguments then need not imply.
    pub fn type_args(self, type_args: &'a [Type]) -> Self {
        Self { type_args, ..self }
    }

    /// In an overlay, starts the look-up below the overlay's own table: `call_base`.
    pub fn base(self) -> Self {
        Self { is_base: true, ..self }
    }

    /// Makes it an error if the call is not evaluated at compile time.
    pub fn must_fold(self) -> Self {
        Self { flags: Flags::MUST_FOLD, ..self }
    }
}

impl<'a> From<&'a str> for Callee<'a> {
    fn from(name: &'a str) -> Self {
        Self::new(name)
    }
}

/// How a kernel is launched. The sizes are `i64`s.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The blocks along x, y and z.
    pub grid: [Value; 3],
    /// The threads of each block along x, y and z.
    pub block: [Value; 3],
    /// The bytes of `dynamic_shared`.
    pub shared: Value,
    /// The object that `kernel_state` gives.
    pub state: Option<Value>,
}

impl Launch {
    /// So many blocks of so many threads, along x.
    pub fn new(blocks: impl Into<Value>, threads: impl Into<Value>) -> Self {
        let row = |size: Value| [size, 1.into(), 1.into()];
        Self { grid: row(blocks.into()), block: row(threads.into()), shared: 0.into(), state: None }
    }
}

/// Instructions.
impl FunctionBuilder<'_> {
    /// Any instruction that names no callee, with the operands that [`Op`] lists. `ty` is that of the result, or
    /// [`Type::VOID`]. The methods below cover the common ones.
    pub fn instruction(&mut self, mut op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        match op {
            Op::Param | Op::Const(_) | Op::Address(_) | Op::Late(_) | Op::Call(_) | Op::Launch(..) => {
                self.refuse("parameters, constants, calls and launches have methods of their own");
                op = Op::Copy;
            }
            _ if !Flags::all().contains(flags) => self.refuse("there is no such flag"),
            _ => op.type_operand().into_iter().for_each(|ty| *ty = self.known(*ty)),
        }
        let ty = self.known(ty);
        self.append(op, flags, ty, args)
    }

    pub(super) fn plain(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.instruction(op, Flags::empty(), ty, args)
    }

    fn late(&mut self, late: Late, flags: Flags, ty: Type, args: &[Value]) -> Value {
        let id = self.body().late.push(late);
        self.append(Op::Late(id), flags, ty, args)
    }

    /// A literal as a value of a type, which may be a type parameter. Any other value must have that type.
    pub fn constant(&mut self, ty: Type, value: impl Into<Value>) -> Value {
        let (ty, value) = (self.known(ty), value.into());
        match value.0 {
            Operand::Literal(literal) if let Some(bits) = literal.bits(ty) => {
                let constant = self.body().constant(ty, bits);
                self.local(constant)
            }
            Operand::Local(..) | Operand::Bool(_) if self.type_of(value) == ty => value,
            _ => self.plain(Op::Copy, ty, &[value]),
        }
    }

    /// The address of constant bytes, which are followed by a zero.
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> Value {
        let id = self.program.module.intern_string(text.as_ref());
        self.address(Symbol::Str(id))
    }

    /// The address of a global.
    pub fn global(&mut self, id: GlobalId) -> Value {
        self.address(Symbol::Global(id))
    }

    /// The address of what stands for a plain method with no type parameters, under the table in force.
    pub fn function(&mut self, id: FuncId) -> Value {
        self.address(Symbol::Function(id))
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        let Some(symbol) = self.ensure(check_symbol(&self.program.module, symbol)) else { return Value::NULL };
        let address = self.body().address(symbol);
        self.local(address)
    }

    /// Arithmetic, a comparison or `select`. The result's type follows from the operands.
    pub fn math(&mut self, math: Math, args: &[Value]) -> Value {
        let typing = args.get(usize::from(math == Math::Select)..).unwrap_or_default();
        let typed = typing.iter().find(|arg| !matches!(arg.0, Operand::Literal(_))).or(typing.first());
        let ty = match (math.shape(), typed.map(|&arg| (arg.0, self.type_of(arg)))) {
            (Shape::Cast, _) => {
                self.refuse(format!("`{math}` needs the type to convert to: use `cast`"));
                Type::I64
            }
            (_, Some((_, ty)))
                if math.is_test()
                    && let &TypeKind::Vector(_, count) = self.program.module.types.kind(ty) =>
            {
                self.program.module.types.intern(TypeKind::Vector(Type::BOOL, count))
            }
            _ if math.is_test() => Type::BOOL,
            (Shape::Float(_) | Shape::Real(_), Some((Operand::Literal(_), _))) => Type::F64,
            (Shape::Single(_), Some((Operand::Literal(_), _))) => Type::F32,
            (_, typed) => typed.map_or(Type::I64, |(_, ty)| ty),
        };
        self.append(Op::Math(math), Flags::empty(), ty, args)
    }

    /// [`math`](Self::math) with two operands.
    pub fn binary(&mut self, math: Math, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        self.math(math, &[a.into(), b.into()])
    }

    /// A conversion, such as [`Math::Sitofp`].
    pub fn cast(&mut self, math: Math, value: impl Into<Value>, to: Type) -> Value {
        self.plain(Op::Math(math), to, &[value.into()])
    }

    /// An array, a vector or an immutable struct with these members; or, of a mutable struct, a new object.
    pub fn make(&mut self, ty: Type, members: &[Value]) -> Value {
        let ty = self.known(ty);
        self.plain(if self.program.module.types.is_reference(ty) { Op::New } else { Op::Make }, ty, members)
    }

    /// A vector of this type with a scalar in every lane.
    pub fn splat(&mut self, ty: Type, scalar: impl Into<Value>) -> Value {
        self.plain(Op::Splat, ty, &[scalar.into()])
    }

    /// A field of a struct or an object.
    pub fn get(&mut self, subject: Value, field: &str) -> Value {
        let (owner, name) = (self.type_of(subject), self.program.module.names.intern(field));
        let module = &mut self.program.module;
        let ty = match (module.types.kind(owner).clone(), module.types.struct_def(owner)) {
            (TypeKind::Struct(_, args), Some(def))
                if let Some(&(_, ty)) = def.fields.iter().find(|it| it.0 == name) =>
            {
                module.types.substitute(ty, &args)
            }
            _ if module.types.is_generic(owner) => {
                let message = format!("{} is not known to have a field `{field}`", module.type_text(owner));
                self.refuse(message);
                Type::I64
            }
            // Verification refuses it, and suggests the field that was meant.
            _ => Type::I64,
        };
        let ty = self.known(ty);
        self.late(Late::Get(name), Flags::empty(), ty, &[subject])
    }

    /// An immutable struct with another value in one field.
    pub fn with(&mut self, subject: Value, field: &str, value: impl Into<Value>) -> Value {
        let name = self.program.module.names.intern(field);
        self.late(Late::With(name), Flags::empty(), self.type_of(subject), &[subject, value.into()])
    }

    /// Writes a field of an object.
    pub fn set(&mut self, object: Value, field: &str, value: impl Into<Value>) {
        let name = self.program.module.names.intern(field);
        self.late(Late::Set(name), Flags::empty(), Type::VOID, &[object, value.into()]);
    }

    /// An element of an array, or a lane of a vector. An index outside it throws `BoundsError`.
    pub fn element(&mut self, array: Value, index: impl Into<Value>) -> Value {
        let kind = self.program.module.types.kind(self.type_of(array));
        let ty =
            if let TypeKind::Array(element, _) | TypeKind::Vector(element, _) = *kind { element } else { Type::I64 };
        self.append(Op::GetElement, Flags::empty(), ty, &[array, index.into()])
    }

    /// An array with another value at one index. An index outside it throws `BoundsError`.
    pub fn with_element(&mut self, array: Value, index: impl Into<Value>, value: impl Into<Value>) -> Value {
        self.append(Op::WithElement, Flags::empty(), self.type_of(array), &[array, index.into(), value.into()])
    }

    /// The address of a stack slot. The slot lives for the whole call, even if this stands in a loop.
    pub fn alloca(&mut self, ty: Type) -> Value {
        self.plain(Op::Alloca(ty, 1), Type::PTR, &[])
    }

    /// Reads memory.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.plain(Op::Load, ty, &[address])
    }

    /// Writes memory. A number needs [`constant`](Self::constant) to be stored as other than an `i64` or an `f64`.
    pub fn store(&mut self, address: Value, value: impl Into<Value>) {
        self.plain(Op::Store, Type::VOID, &[address, value.into()]);
    }

    /// The address `index` elements further on.
    pub fn offset(&mut self, address: Value, element: Type, index: impl Into<Value>) -> Value {
        let element = self.known(element);
        self.append(Op::Offset(element), Flags::empty(), self.type_of(address), &[address, index.into()])
    }

    /// The address of a field, in the struct at an address or in an object.
    pub fn field_address(&mut self, subject: Value, structure: Type, field: &str) -> Value {
        let late = Late::Field(self.known(structure), self.program.module.names.intern(field));
        let ty = Some(self.type_of(subject)).filter(|ty| ty.is_pointer()).unwrap_or(Type::PTR);
        self.late(late, Flags::empty(), ty, &[subject])
    }

    /// The size of a type in bytes, as an `i64`.
    pub fn size_of(&mut self, ty: Type) -> Value {
        self.plain(Op::Sizeof(ty), Type::I64, &[])
    }

    /// Prints one line.
    pub fn print(&mut self, values: &[Value]) {
        self.plain(Op::Print, Type::VOID, values);
    }

    /// Calls the method that fits the arguments' types, which must return `result`. If that is [`Type::NEVER`], what
    /// follows is never run.
    pub fn call<'a>(&mut self, callee: impl Into<Callee<'a>>, args: &[Value], result: Type) -> Value {
        let result = self.known(result);
        let value = self.any_call(callee.into(), args, result);
        if result == Type::NEVER {
            self.unreachable();
        }
        value
    }

    /// Calls the method that fits the arguments' types, and ignores whatever it returns.
    pub fn call_statement<'a>(&mut self, callee: impl Into<Callee<'a>>, args: &[Value]) {
        self.any_call(callee.into(), args, Type::UNKNOWN);
    }

    fn any_call(&mut self, callee: Callee, args: &[Value], result: Type) -> Value {
        let target = self.callee(callee);
        self.late(if callee.is_base { Late::CallBase(target) } else { Late::Call(target) }, callee.flags, result, args)
    }

    fn callee(&mut self, Callee { name, type_args, .. }: Callee) -> crate::Callee {
        let name = self.program.item_name(name);
        let name = self.ensure(name).unwrap_or_default();
        if type_args.iter().any(|ty| !ty.is_value()) {
            self.refuse("a type argument must be the type of a value, or a length");
        }
        crate::Callee { name, type_args: type_args.iter().map(|&ty| self.known(ty)).collect() }
    }

    /// Runs a kernel and waits for it. If a thread throws, this throws `KernelException`.
    pub fn launch<'a>(&mut self, kernel: impl Into<Callee<'a>>, args: &[Value], launch: Launch) {
        self.any_launch(kernel.into(), args, launch, Type::VOID);
    }

    /// The same, but gives `false` if a thread throws.
    pub fn try_launch<'a>(&mut self, kernel: impl Into<Callee<'a>>, args: &[Value], launch: Launch) -> Value {
        self.any_launch(kernel.into(), args, launch, Type::BOOL)
    }

    fn any_launch(&mut self, kernel: Callee, args: &[Value], launch: Launch, ty: Type) -> Value {
        if kernel.is_base {
            self.refuse("a launch always looks its kernel up from the device's table");
        }
        let operands = [&launch.grid[..], &launch.block, &[launch.shared], launch.state.as_slice(), args].concat();
        let late = Late::Launch(self.callee(kernel), launch.state.is_some());
        self.late(late, kernel.flags, ty, &operands)
    }
}
