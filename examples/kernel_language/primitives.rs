//! What the language cannot say of itself: its operators, and the functions in `primitives.ir`.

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
    program.include_text(&Source::new("primitives.ir", include_str!("primitives.ir")))
}
