//! The math library: the methods `@math.NAME` that every module has, and the IR that computes them.
//!
//! Resolution turns a call of such a method into one instruction, so the optimizer shares, folds, rewrites and vectorizes it as it
//! does any other. Legalization then replaces the instruction by the IR that [`body`] gives, and [`Math::apply`] evaluates the same IR.
//!
//! That IR has only basic arithmetic, which IEEE 754 defines exactly. It has no fused multiply-add, no memory and no calls. So a
//! function gives the same bits everywhere. The `math_accuracy` program of the tests measures the errors.

mod code;
mod coefficients;
mod erf;
mod evaluate;
mod exact;
mod exp;
mod fast;
mod float;
mod inverse;
mod log;
mod pair;
mod power;
mod reduction;
mod trig;

pub(crate) use evaluate::evaluate;

use crate::{Body, Keyword, Math, Type};
use code::{Code, Expr};
use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

/// The name of the built-in table of approximations, without its `@`.
pub const FAST_TABLE: &str = "math.fast";

impl Math {
    /// Whether it is a function of the math library, or an approximation of one.
    pub fn is_in_library(self) -> bool {
        self >= Math::Exp
    }

    /// Whether it is an overlay in the table `@math.fast`. Its result may differ from one machine to another.
    pub fn is_approximate(self) -> bool {
        self >= Math::FastExp
    }

    /// The name of the method that it implements, without `@math.`.
    pub fn method(self) -> Option<&'static str> {
        let word = self.word();
        self.is_in_library()
            .then(|| if self == Math::Ftrunc { "trunc" } else { word.strip_prefix("fast_").unwrap_or(word) })
    }

    /// The function of the math library that has this name, which starts with `math.`, or its approximation.
    pub fn of_method(name: &str, is_approximate: bool) -> Option<Math> {
        let name = name.strip_prefix("math.")?;
        Math::ALL.iter().copied().find(|math| math.is_approximate() == is_approximate && math.method() == Some(name))
    }
}

/// The IR of a library function on floats, or of a product of `i64`s, for scalars or vectors of the type `ty`.
///
/// Some approximations are written in terms of others. `is_native` says which of those the machine has as instructions.
pub fn body(math: Math, ty: Type, is_native: impl Fn(Math) -> bool) -> Body {
    Code::write(ty, math.arity(), |args| formula(math, args[0], args[args.len() - 1], &is_native))
}

fn formula<'c>(math: Math, x: Expr<'c>, y: Expr<'c>, is_native: &dyn Fn(Math) -> bool) -> Expr<'c> {
    let apply =
        |math, x: Expr<'c>| if is_native(math) { x.math(math, x.ty, &[]) } else { formula(math, x, x, is_native) };
    match math {
        Math::Exp => exp::exp(x),
        Math::Exp2 => exp::exp2(x),
        Math::Expm1 => exp::expm1(x),
        Math::Sinh => exp::sinh(x),
        Math::Cosh => exp::cosh(x),
        Math::Tanh => exp::tanh(x),
        Math::Log => log::log(x),
        Math::Log2 => log::log2(x),
        Math::Log10 => log::log10(x),
        Math::Log1p => log::log1p(x),
        Math::Pow => power::pow(x, y),
        Math::Cbrt => power::cbrt(x),
        Math::Hypot => power::hypot(x, y),
        Math::Rsqrt => power::rsqrt(x),
        Math::Sin => trig::sin(x),
        Math::Cos => trig::cos(x),
        Math::Tan => trig::tan(x),
        Math::Asin => inverse::asin(x),
        Math::Acos => inverse::acos(x),
        Math::Atan => inverse::atan(x),
        Math::Atan2 => inverse::atan2(x, y),
        Math::Erf => erf::erf(x),
        Math::Round => exact::round(x),
        Math::Rint => exact::rint(x),
        Math::Ftrunc => exact::trunc(x),
        Math::Copysign => x.with_sign_of(y),
        Math::Fmod => exact::fmod(x, y),
        Math::UmulHigh => exact::high_product(x, y),
        Math::SmulHigh => exact::signed_high_product(x, y),
        Math::UmulOverflows => exact::high_product(x, y).ne(0),
        Math::SmulOverflows => exact::signed_product_overflows(x, y),
        Math::FastExp2 => fast::exp2(x),
        Math::FastLog2 => fast::log2(x),
        Math::FastSin => fast::sin(x),
        Math::FastCos => fast::cos(x),
        Math::FastRsqrt => 1.0 / x.sqrt(),
        Math::FastExp => apply(Math::FastExp2, x * LOG2_E),
        Math::FastLog => apply(Math::FastLog2, x) * LN_2,
        Math::FastLog10 => apply(Math::FastLog2, x) * LOG10_2,
        Math::FastPow => apply(Math::FastExp2, y * apply(Math::FastLog2, x)),
        Math::FastTan => apply(Math::FastSin, x) / apply(Math::FastCos, x),
        _ => x.math(math, math.result_type(x.ty).unwrap_or(x.ty), &[y][..math.arity() - 1]),
    }
}
