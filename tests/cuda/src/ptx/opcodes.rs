//! The instructions that the stand-in can run, and the modifiers that it understands on each.

const ORDERS: &[&str] =
    &["weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu", "gl", "sys"];
const RELATIONS: &[&str] = &[
    "eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan",
];
const UPDATES: &[&str] = &["add", "min", "max", "and", "or", "xor", "exch", "cas", "noftz"];

macro_rules! opcodes {
    ($($variant:ident [$($word:literal),+] $operands:pat, $types:pat, [$($modifiers:expr),*];)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Opcode { $($variant,)* }

        impl Opcode {
            pub(super) fn from_word(word: &str) -> Option<Opcode> {
                match word { $($($word)|+ => Some(Opcode::$variant),)* _ => None }
            }

            pub(super) fn modifier(self, word: &str) -> Option<&'static str> {
                let known: &[&[&str]] = match self { $(Opcode::$variant => &[$($modifiers),*],)* };
                known.iter().copied().flatten().copied().find(|&known| known == word)
            }

            pub(super) fn takes(self, operands: usize, types: usize) -> bool {
                match self { $(Opcode::$variant => matches!((operands, types), ($operands, $types)),)* }
            }
        }
    };
}

// The words, the number of operands, the number of types, and the modifiers.
opcodes! {
    Add ["add"] 3, 1, [&["rn", "cc"]];
    Sub ["sub"] 3, 1, [&["rn", "cc"]];
    AddCarry ["addc"] 3, 1, [&["cc"]];
    SubBorrow ["subc"] 3, 1, [&["cc"]];
    Mul ["mul"] 3, 1, [&["rn", "lo", "hi", "wide"]];
    Mad ["mad", "fma"] 4, 1, [&["rn", "lo", "hi", "wide"]];
    Div ["div"] 3, 1, [&["rn"]];
    Rem ["rem"] 3, 1, [];
    Reciprocal ["rcp"] 2, 1, [&["rn"]];
    Sqrt ["sqrt"] 2, 1, [&["rn"]];
    Exp2 ["ex2"] 2, 1, [&["approx"]];
    Log2 ["lg2"] 2, 1, [&["approx"]];
    Sin ["sin"] 2, 1, [&["approx"]];
    Cos ["cos"] 2, 1, [&["approx"]];
    ReciprocalSqrt ["rsqrt"] 2, 1, [&["approx"]];
    Abs ["abs"] 2, 1, [];
    Neg ["neg"] 2, 1, [];
    Min ["min"] 3, 1, [&["NaN"]];
    Max ["max"] 3, 1, [&["NaN"]];
    Copysign ["copysign"] 3, 1, [];
    And ["and"] 3, 1, [];
    Or ["or"] 3, 1, [];
    Xor ["xor"] 3, 1, [];
    Not ["not"] 2, 1, [];
    Shl ["shl"] 3, 1, [];
    Shr ["shr"] 3, 1, [];
    Funnel ["shf"] 4, 1, [&["l", "r", "wrap", "clamp"]];
    Popcount ["popc"] 2, 1, [];
    Clz ["clz"] 2, 1, [];
    Reverse ["brev"] 2, 1, [];
    Extract ["bfe"] 4, 1, [];
    Insert ["bfi"] 5, 1, [];
    Permute ["prmt"] 4, 1, [];
    Compare ["setp"] 3, 1, [RELATIONS];
    Select ["selp"] 4, 1, [];
    Convert ["cvt"] 2, 2, [&["rn", "rni", "rzi", "rmi", "rpi"]];
    Move ["mov"] 2, 1, [];
    ConvertAddress ["cvta"] 2, 1, [&["to"]];
    IsInSpace ["isspacep"] 2, 0, [];
    Load ["ld", "ldu"] 2, 1, [ORDERS, &["nc", "v2", "v4"]];
    Store ["st"] 2, 1, [ORDERS, &["v2", "v4"]];
    Atomic ["atom"] 3 | 4, 1, [ORDERS, UPDATES];
    Fence ["fence", "membar"] 0, 0, [ORDERS];
    Barrier ["bar", "barrier"] 1 | 3, 0 | 1, [&["cta", "sync", "aligned", "warp", "red", "popc", "and", "or"]];
    Shuffle ["shfl"] 5, 1, [&["sync", "up", "down", "bfly", "idx"]];
    Vote ["vote"] 3, 1, [&["sync", "all", "any", "ballot"]];
    Branch ["bra"] 1, 0, [&["uni"]];
    BranchIndexed ["brx"] 2, 0, [&["idx", "uni"]];
    Call ["call"] 1..=4, 0, [&["uni"]];
    Return ["ret"] 0, 0, [&["uni"]];
    Exit ["exit"] 0, 0, [];
    Trap ["trap"] 0, 0, [];
}
