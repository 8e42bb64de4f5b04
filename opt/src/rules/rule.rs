//! A rule and its expressions, as the parser gives them.

use irc_ir::{Math, Place, Type};

/// An operation in a rule.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operator {
    /// A scalar instruction.
    Math(Math),
    /// `(offset pointer ?T index)`. Elsewhere in the rule, `?T` is the size of the type.
    Offset,
    /// `(get struct ?field)`. Elsewhere in the rule, `?field` is the field's position.
    Get,
    /// `(with struct ?field value)`
    With,
    /// `(@name operands…)`, for a function outside the math library. It has a position in [`Rule::callees`].
    Call(usize),
}

impl Operator {
    /// Whether its second operand names a type or a field, rather than a value.
    pub fn names_a_part(self) -> bool {
        matches!(self, Operator::Offset | Operator::Get | Operator::With)
    }
}

/// A number in a rule, which takes the type of its place.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Number {
    /// Cut to the width of an integer or `bool`.
    Integer(i64),
    /// Rounded to a float.
    Float(f64),
    /// `min`: the least signed integer.
    Min,
    /// `max`: the greatest signed integer.
    Max,
    /// `width`: the number of bits.
    Width,
}

impl Number {
    /// The number in a type, unless it cannot have that type.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match self {
            Number::Float(number) => ty.is_float().then(|| ty.float_bits(number)),
            Number::Integer(number) => ty.is_int_or_bool().then(|| number as u64 & ty.mask()),
            Number::Min => ty.is_int().then(|| ty.sign_bit()),
            Number::Max => ty.is_int().then(|| ty.sign_bit() - 1),
            Number::Width => ty.is_int().then(|| ty.bits().into()),
        }
    }
}

/// What an [`Expr`] is.
#[derive(Clone, PartialEq, Debug)]
pub enum Term {
    /// A position in [`Rule::variables`].
    Variable(usize),
    /// A literal.
    Number(Number),
    /// An operation and its operands.
    Apply(Operator, Vec<Expr>),
}

/// One side of a rule, a guard, or a part of either.
#[derive(Clone, PartialEq, Debug)]
pub struct Expr {
    /// The expression itself.
    pub term: Term,
    /// A position in [`Rule::types`].
    pub ty: usize,
}

/// `name: left => right if guard …`
///
/// It applies at every choice of types for which both sides are well typed and no division in them can throw, provided
/// that known bits and ranges show each guard to be true.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The name by which remarks and errors refer to it.
    pub name: String,
    pub(super) written: String,
    /// The line that it was written on.
    pub place: Place,
    /// The pattern.
    #[doc(hidden)]
    pub left: Expr,
    /// What replaces it.
    #[doc(hidden)]
    pub right: Expr,
    /// Expressions of type `bool`.
    #[doc(hidden)]
    pub guards: Vec<Expr>,
    /// The names of the variables: `?x` for any value, `#c` for a constant.
    #[doc(hidden)]
    pub variables: Vec<String>,
    /// The names of the functions that it calls, without their `@`.
    #[doc(hidden)]
    pub callees: Vec<String>,
    /// The rule's distinct types. Each is fixed, or else is that of some part of the pattern.
    #[doc(hidden)]
    pub types: Vec<Option<Type>>,
    /// Whether only saturation tries it.
    pub explores: bool,
}

impl Rule {
    /// What follows the name and its colon.
    pub fn text(&self) -> String {
        self.written.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
