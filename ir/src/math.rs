//! The scalar instructions: one row for each, and one function for their values.

use crate::{Flags, Type, half, library};

/// How an instruction's operand and result types relate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    /// So many integers of the result's type.
    Int(u8),
    /// Two integers or `bool`s of the result's type.
    Bitwise,
    /// So many floats of the result's type.
    Float(u8),
    /// Two integers, `bool`s, pointers or references, giving a `bool`.
    Equality,
    /// Two integers of one type, giving a `bool`.
    IntCompare,
    /// Two floats of one type, giving a `bool`.
    FloatCompare,
    /// One operand, of a type that [`Math::casts`] allows.
    Cast,
    /// A `bool` and two values of the result's type.
    Select,
    /// So many `f32`s or `f64`s of the result's type.
    Real(u8),
    /// So many `f32`s.
    Single(u8),
    /// Two integers of one type, giving a `bool` that does not say how they are ordered.
    IntTest,
}

macro_rules! table {
    ($($variant:ident $word:literal $shape:expr, [$($flag:ident)*] $(swaps to $swapped:ident)?;)*) => {
        /// An instruction whose value depends only on its scalar operands.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        pub enum Math { $(#[doc = concat!("`", $word, "`")] #[strum(serialize = $word)] $variant,)* }

        impl Math {
            /// How its operand and result types relate.
            pub const fn shape(self) -> Shape {
                use Shape::*;
                match self { $(Math::$variant => $shape,)* }
            }

            /// The flags that it may carry.
            pub fn allowed_flags(self) -> Flags {
                match self { $(Math::$variant => Flags::empty() $(| Flags::$flag)*,)* }
            }

            /// The instruction that gives the same value with the two operands exchanged.
            pub fn swapped(self) -> Option<Math> {
                match self { $($(Math::$variant => Some(Math::$swapped),)?)* _ => None }
            }
        }
    };
}

table! {
    Add "add" Int(2), [NSW NUW] swaps to Add;
    Sub "sub" Int(2), [NSW NUW];
    Mul "mul" Int(2), [NSW NUW] swaps to Mul;
    And "and" Bitwise, [] swaps to And;
    Or "or" Bitwise, [] swaps to Or;
    Xor "xor" Bitwise, [] swaps to Xor;
    Smin "smin" Int(2), [] swaps to Smin;
    Smax "smax" Int(2), [] swaps to Smax;
    Umin "umin" Int(2), [] swaps to Umin;
    Umax "umax" Int(2), [] swaps to Umax;
    Shl "shl" Int(2), [NSW NUW UNCHECKED];
    Lshr "lshr" Int(2), [EXACT UNCHECKED];
    Ashr "ashr" Int(2), [EXACT UNCHECKED];
    Sdiv "sdiv" Int(2), [EXACT UNCHECKED];
    Udiv "udiv" Int(2), [EXACT UNCHECKED];
    Srem "srem" Int(2), [UNCHECKED];
    Urem "urem" Int(2), [UNCHECKED];
    Popcnt "popcnt" Int(1), [];
    Clz "clz" Int(1), [UNCHECKED];
    Ctz "ctz" Int(1), [UNCHECKED];
    Bswap "bswap" Int(1), [];
    Eq "eq" Equality, [] swaps to Eq;
    Ne "ne" Equality, [] swaps to Ne;
    Slt "slt" IntCompare, [] swaps to Sgt;
    Sle "sle" IntCompare, [] swaps to Sge;
    Sgt "sgt" IntCompare, [] swaps to Slt;
    Sge "sge" IntCompare, [] swaps to Sle;
    Ult "ult" IntCompare, [] swaps to Ugt;
    Ule "ule" IntCompare, [] swaps to Uge;
    Ugt "ugt" IntCompare, [] swaps to Ult;
    Uge "uge" IntCompare, [] swaps to Ule;
    Fadd "fadd" Float(2), [CONTRACT REASSOC] swaps to Fadd;
    Fsub "fsub" Float(2), [CONTRACT];
    Fmul "fmul" Float(2), [CONTRACT REASSOC] swaps to Fmul;
    Fdiv "fdiv" Float(2), [];
    Fmin "fmin" Float(2), [] swaps to Fmin;
    Fmax "fmax" Float(2), [] swaps to Fmax;
    Fma "fma" Float(3), [];
    Fneg "fneg" Float(1), [];
    Fabs "fabs" Float(1), [];
    Sqrt "sqrt" Float(1), [];
    Floor "floor" Float(1), [];
    Ceil "ceil" Float(1), [];
    Feq "feq" FloatCompare, [] swaps to Feq;
    Fne "fne" FloatCompare, [] swaps to Fne;
    Flt "flt" FloatCompare, [] swaps to Fgt;
    Fle "fle" FloatCompare, [] swaps to Fge;
    Fgt "fgt" FloatCompare, [] swaps to Flt;
    Fge "fge" FloatCompare, [] swaps to Fle;
    Zext "zext" Cast, [];
    Sext "sext" Cast, [];
    Trunc "trunc" Cast, [];
    Sitofp "sitofp" Cast, [];
    Uitofp "uitofp" Cast, [];
    Fptosi "fptosi" Cast, [UNCHECKED];
    Fptoui "fptoui" Cast, [UNCHECKED];
    Fpext "fpext" Cast, [];
    Fptrunc "fptrunc" Cast, [];
    Bitcast "bitcast" Cast, [];
    Ptrtoint "ptrtoint" Cast, [];
    Inttoptr "inttoptr" Cast, [];
    Ptrcast "ptrcast" Cast, [];
    Select "select" Select, [];

    // The math library. `is_in_library` and `is_approximate` rely on these two groups coming last.
    Exp "exp" Real(1), [];
    Exp2 "exp2" Real(1), [];
    Expm1 "expm1" Real(1), [];
    Log "log" Real(1), [];
    Log2 "log2" Real(1), [];
    Log10 "log10" Real(1), [];
    Log1p "log1p" Real(1), [];
    Pow "pow" Real(2), [];
    Cbrt "cbrt" Real(1), [];
    Hypot "hypot" Real(2), [];
    Rsqrt "rsqrt" Real(1), [];
    Sin "sin" Real(1), [];
    Cos "cos" Real(1), [];
    Tan "tan" Real(1), [];
    Asin "asin" Real(1), [];
    Acos "acos" Real(1), [];
    Atan "atan" Real(1), [];
    Atan2 "atan2" Real(2), [];
    Sinh "sinh" Real(1), [];
    Cosh "cosh" Real(1), [];
    Tanh "tanh" Real(1), [];
    Erf "erf" Real(1), [];
    Round "round" Real(1), [];
    Rint "rint" Real(1), [];
    Ftrunc "ftrunc" Real(1), [];
    Copysign "copysign" Real(2), [];
    Fmod "fmod" Real(2), [];
    SaddOverflows "sadd_overflows" IntTest, [] swaps to SaddOverflows;
    UaddOverflows "uadd_overflows" IntTest, [] swaps to UaddOverflows;
    SsubOverflows "ssub_overflows" IntTest, [];
    UsubOverflows "usub_overflows" IntTest, [];
    SmulOverflows "smul_overflows" IntTest, [] swaps to SmulOverflows;
    UmulOverflows "umul_overflows" IntTest, [] swaps to UmulOverflows;
    SmulHigh "smul_high" Int(2), [] swaps to SmulHigh;
    UmulHigh "umul_high" Int(2), [] swaps to UmulHigh;

    FastExp "fast_exp" Single(1), [];
    FastExp2 "fast_exp2" Single(1), [];
    FastLog "fast_log" Single(1), [];
    FastLog2 "fast_log2" Single(1), [];
    FastLog10 "fast_log10" Single(1), [];
    FastPow "fast_pow" Single(2), [];
    FastRsqrt "fast_rsqrt" Single(1), [];
    FastSin "fast_sin" Single(1), [];
    FastCos "fast_cos" Single(1), [];
    FastTan "fast_tan" Single(1), [];
}

/// Every NaN that arithmetic makes is the same one, so that results do not depend on the machine that compiles.
macro_rules! float_bits {
    ($float:ty, $value:expr) => {{
        let value: $float = $value;
        u64::from(if value.is_nan() { <$float>::NAN } else { value }.to_bits())
    }};
}

macro_rules! float_math {
    ($float:ty, $math:expr, $args:expr) => {{
        let [a, b, c] = $args.map(|bits| <$float>::from_bits(bits as _));
        match $math {
            Math::Fadd => float_bits!($float, a + b),
            Math::Fsub => float_bits!($float, a - b),
            Math::Fmul => float_bits!($float, a * b),
            Math::Fdiv => float_bits!($float, a / b),
            // Of two zeros, the negative one is the lesser.
            Math::Fmin if a == b => u64::from(a.to_bits() | b.to_bits()),
            Math::Fmax if a == b => u64::from(a.to_bits() & b.to_bits()),
            Math::Fmin => float_bits!($float, if a < b || b.is_nan() { a } else { b }),
            Math::Fmax => float_bits!($float, if a > b || b.is_nan() { a } else { b }),
            Math::Fma => float_bits!($float, a.mul_add(b, c)),
            Math::Fneg => float_bits!($float, -a),
            Math::Fabs => float_bits!($float, a.abs()),
            Math::Sqrt => float_bits!($float, a.sqrt()),
            Math::Floor => float_bits!($float, a.floor()),
            Math::Ceil => float_bits!($float, a.ceil()),
            Math::Feq => u64::from(a == b),
            Math::Fne => u64::from(a != b),
            Math::Flt => u64::from(a < b),
            Math::Fle => u64::from(a <= b),
            Math::Fgt => u64::from(a > b),
            _ => u64::from(a >= b),
        }
    }};
}

impl Type {
    /// The number that a float's bits stand for.
    #[inline]
    pub fn float(self, bits: u64) -> f64 {
        match self {
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F16 | Type::BF16 => half::widen(self, bits),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the float of this type that is nearest to `value`.
    #[inline]
    pub fn float_bits(self, value: f64) -> u64 {
        match self {
            Type::F32 => float_bits!(f32, value as f32),
            Type::F16 | Type::BF16 => half::narrow(self, if value.is_nan() { f64::NAN } else { value }),
            _ => float_bits!(f64, value),
        }
    }
}

impl Math {
    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self.shape() {
            Shape::Int(count) | Shape::Float(count) | Shape::Real(count) | Shape::Single(count) => count.into(),
            Shape::Cast => 1,
            Shape::Select => 3,
            _ => 2,
        }
    }

    /// Whether it divides integers, and so may throw.
    pub fn is_division(self) -> bool {
        matches!(self, Math::Sdiv | Math::Udiv | Math::Srem | Math::Urem)
    }

    /// Whether its second operand is a count of bits.
    pub fn is_shift(self) -> bool {
        matches!(self, Math::Shl | Math::Lshr | Math::Ashr)
    }

    /// Whether it compares two operands and gives a `bool`.
    pub fn is_comparison(self) -> bool {
        matches!(self.shape(), Shape::Equality | Shape::IntCompare | Shape::FloatCompare)
    }

    /// Whether it gives a `bool` for two operands of another type.
    pub fn is_test(self) -> bool {
        self.is_comparison() || self.shape() == Shape::IntTest
    }

    /// The type of the result for scalar operands of this type, if it takes those. A cast and `select` give `None`, because their
    /// operands do not decide it, and so does a comparison of references.
    pub fn result_type(self, operand: Type) -> Option<Type> {
        let is_taken = match self.shape() {
            Shape::Int(_) | Shape::IntCompare | Shape::IntTest => operand.is_int(),
            Shape::Bitwise => operand.is_int_or_bool(),
            Shape::Float(_) | Shape::FloatCompare => operand.is_float(),
            Shape::Real(_) => [Type::F32, Type::F64].contains(&operand),
            Shape::Single(_) => operand == Type::F32,
            Shape::Equality => operand.is_int_or_bool() || operand.is_pointer(),
            Shape::Cast | Shape::Select => false,
        };
        is_taken.then_some(if self.is_test() { Type::BOOL } else { operand })
    }

    /// For an overflow test, the arithmetic that it is about, and the flag that says that this does not overflow.
    pub fn overflowing(self) -> Option<(Math, Flags)> {
        Some(match self {
            Math::SaddOverflows => (Math::Add, Flags::NSW),
            Math::UaddOverflows => (Math::Add, Flags::NUW),
            Math::SsubOverflows => (Math::Sub, Flags::NSW),
            Math::UsubOverflows => (Math::Sub, Flags::NUW),
            Math::SmulOverflows => (Math::Mul, Flags::NSW),
            Math::UmulOverflows => (Math::Mul, Flags::NUW),
            _ => return None,
        })
    }

    /// The integer comparison that holds exactly when this one does not.
    pub fn negated(self) -> Option<Math> {
        use Math::*;
        let pairs = [(Eq, Ne), (Slt, Sge), (Sle, Sgt), (Ult, Uge), (Ule, Ugt)];
        pairs.into_iter().find_map(|(a, b)| (self == a).then_some(b).or((self == b).then_some(a)))
    }

    /// Whether this cast converts `from` to `to`.
    pub fn casts(self, from: Type, to: Type) -> bool {
        match self {
            Math::Zext => from.is_int_or_bool() && to.is_int() && from < to,
            Math::Sext => from.is_int() && to.is_int() && from < to,
            Math::Trunc => from.is_int() && to.is_int() && from > to,
            Math::Sitofp | Math::Uitofp => from.is_int() && to.is_float(),
            Math::Fptosi | Math::Fptoui => from.is_float() && to.is_int(),
            Math::Fpext => from.is_float() && to.is_float() && from.bits() < to.bits(),
            Math::Fptrunc => from.is_float() && to.is_float() && from.bits() > to.bits(),
            Math::Bitcast => [from, to].iter().all(|ty| ty.is_int() || ty.is_float()) && from.bits() == to.bits(),
            Math::Ptrtoint => from.is_pointer() && to.is_int(),
            Math::Inttoptr => from.is_int() && to.is_pointer(),
            Math::Ptrcast => from.is_pointer() && to.is_pointer(),
            _ => false,
        }
    }

    /// The value on constants, or `None` for a `DivideError`. `from` is the first operand's type, `to` the result's.
    ///
    /// The interpreter calls this with a constant instruction and types, and relies on inlining to specialise it.
    #[inline(always)]
    pub fn apply(self, from: Type, to: Type, args: [u64; 3]) -> Option<u64> {
        use Math::*;
        let [a, b, c] = args;
        let (signed_a, signed_b) = (from.signed(a), from.signed(b));
        let count = b & u64::from(from.bits() - 1);
        let bits = match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Smin => signed_a.min(signed_b) as u64,
            Smax => signed_a.max(signed_b) as u64,
            Umin => a.min(b),
            Umax => a.max(b),
            Shl => a << count,
            Lshr => a >> count,
            Ashr => (signed_a >> count) as u64,
            Sdiv if a == from.sign_bit() && signed_b == -1 => return None,
            Sdiv => signed_a.checked_div(signed_b)? as u64,
            Udiv => a.checked_div(b)?,
            Srem if signed_b == -1 => 0,
            Srem => signed_a.checked_rem(signed_b)? as u64,
            Urem => a.checked_rem(b)?,
            Popcnt => a.count_ones().into(),
            Clz => (a.leading_zeros() - (64 - from.bits())).into(),
            Ctz => a.trailing_zeros().min(from.bits()).into(),
            Bswap => a.swap_bytes() >> (64 - from.bits()),
            Eq => (a == b).into(),
            Ne => (a != b).into(),
            Slt => (signed_a < signed_b).into(),
            Sle => (signed_a <= signed_b).into(),
            Sgt => (signed_a > signed_b).into(),
            Sge => (signed_a >= signed_b).into(),
            Ult => (a < b).into(),
            Ule => (a <= b).into(),
            Ugt => (a > b).into(),
            Uge => (a >= b).into(),
            Fadd | Fsub | Fmul | Fdiv | Fmin | Fmax | Fma | Fneg | Fabs | Sqrt | Floor | Ceil | Feq | Fne | Flt
            | Fle | Fgt | Fge => {
                if from == Type::F32 {
                    float_math!(f32, self, args)
                } else if from.is_half() {
                    half::apply(self, from, args)
                } else {
                    float_math!(f64, self, args)
                }
            }
            Zext | Trunc | Bitcast | Ptrtoint | Inttoptr | Ptrcast => a,
            Sext => signed_a as u64,
            // Going through `f64` would round twice.
            Sitofp if to == Type::F32 => float_bits!(f32, signed_a as f32),
            Uitofp if to == Type::F32 => float_bits!(f32, a as f32),
            Sitofp if to.is_half() => half::from_integer(to, signed_a.into()),
            Uitofp if to.is_half() => half::from_integer(to, a.into()),
            Sitofp => (signed_a as f64).to_bits(),
            Uitofp => (a as f64).to_bits(),
            Fptosi => (from.float(a) as i64).clamp(to.signed(to.sign_bit()), (to.mask() >> 1) as i64) as u64,
            Fptoui => (from.float(a) as u64).min(to.mask()),
            Fpext | Fptrunc => to.float_bits(from.float(a)),
            Select => [c, b][usize::from(a != 0)],
            SaddOverflows | UaddOverflows | SsubOverflows | UsubOverflows | SmulOverflows | UmulOverflows => {
                let (math, flag) = self.overflowing()?;
                (!math.broken_flags(flag, from, from, args).is_empty()).into()
            }
            SmulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> from.bits()) as u64,
            UmulHigh => ((u128::from(a) * u128::from(b)) >> from.bits()) as u64,
            Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Pow | Cbrt | Hypot | Rsqrt | Sin | Cos | Tan | Asin
            | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Erf | Round | Rint | Ftrunc | Copysign | Fmod | FastExp
            | FastExp2 | FastLog | FastLog2 | FastLog10 | FastPow | FastRsqrt | FastSin | FastCos | FastTan => {
                library::evaluate(self, from, args)
            }
        };
        Some(bits & to.mask())
    }

    /// Those of `flags` that these operands break, which makes the instruction undefined.
    pub fn broken_flags(self, flags: Flags, from: Type, to: Type, args: [u64; 3]) -> Flags {
        use Math::*;
        let [a, b, _] = args;
        let result = self.apply(from, to, args);
        let (bits, count) = (result.unwrap_or(0), b & u64::from(from.bits() - 1));
        let wraps = |read: &dyn Fn(u64) -> i128| {
            let exact = match self {
                Add => read(a).checked_add(read(b)),
                Sub => read(a).checked_sub(read(b)),
                Mul => read(a).checked_mul(read(b)),
                _ => read(a).checked_mul(1 << count),
            };
            exact != Some(read(bits))
        };
        let breaks = |flag: &Flags| match *flag {
            Flags::NSW => wraps(&|bits| from.signed(bits).into()),
            Flags::NUW => wraps(&i128::from),
            Flags::EXACT if self.is_shift() => a & ((1 << count) - 1) != 0,
            Flags::EXACT => result.is_some() && bits.wrapping_mul(b) & to.mask() != a,
            _ => match self {
                Shl | Lshr | Ashr => b != count,
                Sdiv | Srem => Sdiv.apply(from, to, args).is_none(),
                Udiv | Urem => b == 0,
                Clz | Ctz => a == 0,
                Fptosi => from.float(a).is_nan() || from.float(a) as i128 != to.signed(bits).into(),
                _ => from.float(a).is_nan() || from.float(a) as i128 != bits.into(),
            },
        };
        (flags & self.allowed_flags() & Flags::ASSUMPTIONS).iter().filter(breaks).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn int(math: Math, ty: Type, a: i64, b: i64) -> Option<i64> {
        math.apply(ty, ty, [a as u64 & ty.mask(), b as u64 & ty.mask(), 0]).map(|bits| ty.signed(bits))
    }

    #[test]
    fn division_throws_only_where_the_language_says() {
        assert_eq!(int(Math::Sdiv, Type::I8, -128, -1), None);
        assert_eq!(int(Math::Srem, Type::I64, i64::MIN, -1), Some(0));
        assert_eq!(int(Math::Sdiv, Type::I32, -7, 2), Some(-3));
        assert_eq!(int(Math::Urem, Type::I16, 1, 0), None);
    }

    #[test]
    fn counts_are_taken_in_the_operand_width() {
        assert_eq!(int(Math::Shl, Type::I8, 1, 9), Some(2));
        assert_eq!(int(Math::Clz, Type::I16, 0, 0), Some(16));
        assert_eq!(int(Math::Ctz, Type::I32, 0, 0), Some(32));
    }

    #[test]
    fn conversion_to_f32_rounds_once() {
        let just_above_a_tie = (1u64 << 60) + (1 << 36) + 1;
        let bits = Math::Uitofp.apply(Type::I64, Type::F32, [just_above_a_tie, 0, 0]);
        assert_eq!(bits.map(|bits| Type::F32.float(bits) as u64), Some((1 << 60) + (1 << 37)));
    }

    #[test]
    fn flags_break_at_their_edges() {
        let both = Flags::NSW | Flags::NUW;
        assert_eq!(Math::Add.broken_flags(both, Type::I8, Type::I8, [127, 1, 0]), Flags::NSW);
        assert_eq!(Math::Add.broken_flags(both, Type::I8, Type::I8, [255, 1, 0]), Flags::NUW);
        assert_eq!(Math::Shl.broken_flags(Flags::UNCHECKED, Type::I8, Type::I8, [1, 8, 0]), Flags::UNCHECKED);
    }
}
