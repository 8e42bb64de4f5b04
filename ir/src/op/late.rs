//! Literals, fields and callees that cannot be resolved until types are known.

use crate::{Name, Type, handle};
use smallvec::SmallVec;

handle! {
    /// An entry of [`crate::Body::late`].
    pub LateId
}

/// A literal that takes its type from its context.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Literal {
    /// Fits an integer type as a signed or an unsigned number, and any float.
    Integer(i128),
    /// Read once for each width, since rounding twice can give another number.
    Decimal(f64, f32),
    /// Fits any pointer or reference.
    Null,
}

impl std::hash::Hash for Literal {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match *self {
            Literal::Integer(number) => (0u8, number).hash(state),
            Literal::Decimal(wide, narrow) => (1u8, wide.to_bits(), narrow.to_bits()).hash(state),
            Literal::Null => 2u8.hash(state),
        }
    }
}

impl Literal {
    /// The type that it has if its context gives none.
    pub fn default_type(self) -> Type {
        match self {
            Literal::Integer(_) => Type::I64,
            Literal::Decimal(..) => Type::F64,
            Literal::Null => Type::PTR,
        }
    }

    /// The bits of a number in a numeric type, if it fits.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match self {
            Literal::Integer(n) if ty.is_int() => {
                (ty.signed(ty.sign_bit()).into()..=ty.mask().into()).contains(&n).then_some(n as u64 & ty.mask())
            }
            Literal::Integer(n) if ty.is_half() => Some(crate::half::from_integer(ty, n)),
            Literal::Decimal(wide, _) if ty.is_half() => Some(crate::half::narrow(ty, wide)),
            Literal::Integer(n) => Literal::Decimal(n as f64, n as f32).bits(ty),
            Literal::Decimal(_, narrow) if ty == Type::F32 => Some(narrow.to_bits().into()),
            Literal::Decimal(wide, _) if ty == Type::F64 => Some(wide.to_bits()),
            _ => None,
        }
    }
}

/// A call's target before dispatch.
#[derive(Clone, PartialEq, Hash, Debug)]
pub struct Callee {
    /// The name that the methods share.
    pub name: Name,
    /// The leading type arguments, where they are written out.
    pub type_args: SmallVec<[Type; 2]>,
}

/// An instruction that is not resolved yet, because its meaning depends on its operands' types or on the table in
/// force.
#[derive(Clone, PartialEq, Hash, Debug)]
pub enum Late {
    /// A literal that has no type yet. It stands in no block.
    Literal(Literal),
    /// `get` of the field with this name, from a struct or an object.
    Get(Name),
    /// `with` of the field with this name.
    With(Name),
    /// `set` of the field with this name.
    Set(Name),
    /// The address of this struct's field with this name.
    Field(Type, Name),
    /// A call, looked up from the table in force.
    Call(Callee),
    /// A call, looked up from the parent of the enclosing overlay's table.
    CallBase(Callee),
    /// The kernel, and whether the launch has a state.
    Launch(Callee, bool),
}

impl Late {
    /// The instruction's name in the text form.
    pub fn word(&self) -> &'static str {
        match self {
            Late::Literal(_) => "const",
            Late::Get(_) => "get",
            Late::With(_) => "with",
            Late::Set(_) => "set",
            Late::Field(..) => "field",
            Late::Call(_) => "call",
            Late::CallBase(_) => "call_base",
            Late::Launch(..) => "launch",
        }
    }

    /// What it calls or launches, if anything.
    pub fn callee(&self) -> Option<&Callee> {
        match self {
            Late::Call(callee) | Late::CallBase(callee) | Late::Launch(callee, _) => Some(callee),
            _ => None,
        }
    }
}
