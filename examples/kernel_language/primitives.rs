//! What the language cannot say of itself: its operators, its math functions, and the functions in `primitives.ir`.

use irc::ir::Bound;
use irc::{Errors, Math, Program, Source, Type};

/// Each infix operator, with its instruction for integers and that for floats.
const OPERATORS: [(&str, Math, Option<Math>); 11] = [
    ("+", Math::Add, Some(Math::Fadd)),
    ("-", Math::Sub, Some(Math::Fsub)),
    ("*", Math::Mul, Some(Math::Fmul)),
    ("/", Math::Sdiv, Some(Math::Fdiv)),
    ("%", Math::Srem, None),
    ("==", Math::Eq, Some(Math::Feq)),
    ("!=", Math::Ne, Some(Math::Fne)),
    ("<", Math::Slt, Some(Math::Flt)),
    ("<=", Math::Sle, Some(Math::Fle)),
    (">", Math::Sgt, Some(Math::Fgt)),
    (">=", Math::Sge, Some(Math::Fge)),
];

/// The functions of irc's math library that the language has, under the same names.
const MATH: &str = "exp exp2 expm1 log log2 log10 log1p pow cbrt hypot rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh \
    erf round rint trunc copysign fmod";

pub fn is_comparison(operator: &str) -> bool {
    OPERATORS.iter().any(|&(name, math, _)| name == operator && math.is_comparison())
}

/// An operator is a function with a method for each kind of number. So generic code just calls it, and irc picks.
pub fn define(program: &mut Program) -> Result<(), Errors> {
    for (name, for_ints, for_floats) in OPERATORS {
        for (bound, math) in [(Bound::Int, for_ints)].into_iter().chain(for_floats.map(|math| (Bound::Float, math))) {
            let mut f = program.function(name);
            let t = f.type_param("T", Some(bound));
            let (a, b) = (f.param("a", t), f.param("b", t));
            f.returns(if math.is_comparison() { Type::BOOL } else { t });
            let result = f.binary(math, a, b);
            f.ret(result);
            f.finish()?;
        }
    }
    for name in MATH.split_whitespace() {
        let mut f = program.function(name);
        let params =
            if ["pow", "hypot", "atan2", "copysign", "fmod"].contains(&name) { &["x", "y"][..] } else { &["x"] };
        let args: Vec<_> = params.iter().map(|param| f.param(param, Type::F64)).collect();
        let result = f.returns(Type::F64).call(&*format!("math.{name}"), &args, Type::F64);
        f.ret(result);
        f.finish()?;
    }
    program.include_text(&Source::new("arrays.ir", include_str!("arrays.ir")))?;
    program.include_text(&Source::new("primitives.ir", include_str!("primitives.ir")))
}
