//! What an instruction is, apart from its operands and where it sits.

mod atomic;
mod flags;
mod late;
mod table;
mod threads;

pub use atomic::{Atomic, AtomicKind, Ordering, Scope};
pub use flags::Flags;
pub use late::{Callee, Late, LateId, Literal};
pub use table::{Behaviour, Row, Use};
pub use threads::{Axis, ShuffleKind, ThreadQuery, Vote};

use crate::{FuncId, Keyword, Math, Symbol, Type};

/// The bits of a scalar, zero-extended. Kept in halves so that an [`Op`] needs no 8-byte alignment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Bits([u32; 2]);

impl Bits {
    /// Splits the bits into halves.
    #[inline]
    pub fn new(bits: u64) -> Self {
        Self([bits as u32, (bits >> 32) as u32])
    }

    /// Joins the halves again.
    #[inline]
    pub fn get(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }
}

/// How the lanes of a vector are combined into one scalar.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Reduction {
    /// `reduce_add`
    #[strum(serialize = "reduce_add")]
    Add,
    /// `reduce_mul`
    #[strum(serialize = "reduce_mul")]
    Mul,
    /// `reduce_and`
    #[strum(serialize = "reduce_and")]
    And,
    /// `reduce_or`
    #[strum(serialize = "reduce_or")]
    Or,
    /// `reduce_xor`
    #[strum(serialize = "reduce_xor")]
    Xor,
    /// `reduce_smin`
    #[strum(serialize = "reduce_smin")]
    Smin,
    /// `reduce_smax`
    #[strum(serialize = "reduce_smax")]
    Smax,
    /// `reduce_umin`
    #[strum(serialize = "reduce_umin")]
    Umin,
    /// `reduce_umax`
    #[strum(serialize = "reduce_umax")]
    Umax,
    /// `reduce_fadd`
    #[strum(serialize = "reduce_fadd")]
    Fadd,
    /// `reduce_fmul`
    #[strum(serialize = "reduce_fmul")]
    Fmul,
    /// `reduce_fmin`
    #[strum(serialize = "reduce_fmin")]
    Fmin,
    /// `reduce_fmax`
    #[strum(serialize = "reduce_fmax")]
    Fmax,
}

impl Reduction {
    /// The instruction that combines two lanes.
    pub fn math(self) -> Math {
        use Math::*;
        [Add, Mul, And, Or, Xor, Smin, Smax, Umin, Umax, Fadd, Fmul, Fmin, Fmax][self as usize]
    }
}

/// What the C convention needs to know of an indirect call, beyond its types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct IndirectAbi {
    /// A bit for each of the first 32 arguments that is an unsigned narrow integer.
    pub unsigned: u32,
    /// For a variadic callee, how many arguments are fixed.
    pub fixed: Option<u16>,
}

impl IndirectAbi {
    /// Whether the argument at this position is extended with zeros.
    pub fn is_unsigned(self, position: usize) -> bool {
        position < 32 && self.unsigned >> position & 1 != 0
    }
}

/// An operation. The comments give the operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Op {
    /// A parameter of a block. Those of the first block are the function's.
    Param,
    /// A scalar. Like `Address`, it stands in no block. The only constant pointer is null.
    Const(Bits),
    /// The address of a function, global or string.
    Address(Symbol),
    /// A resolved module has none of these.
    Late(LateId),
    /// `const`: gives its operand a name.
    Copy,
    /// As many scalars as [`Math::arity`] says.
    Math(Math),
    /// The same on vectors, lane by lane. Elaboration makes this of a [`Op::Math`] whose operands are vectors.
    Lanes(Math),
    /// A scalar, which it puts in every lane.
    Splat,
    /// A vector, and a vector of integers that names the lane to take for each lane of the result, modulo their number.
    Permute,
    /// A vector, whose lanes it combines from the first to the last.
    Reduce(Reduction),
    /// The members.
    Make,
    /// A struct.
    Get(u32),
    /// A struct and a value.
    With(u32),
    /// An array and an index.
    GetElement,
    /// An array, an index and a value.
    WithElement,
    /// The fields.
    New,
    /// An object.
    GetField(u32),
    /// An object and a value.
    SetField(u32),
    /// The slot's type, and its alignment where that is more than the type's.
    Alloca(Type, u32),
    /// An address.
    Load,
    /// An address and a value.
    Store,
    /// An address and an index.
    Offset(Type),
    /// The same, where either or both are vectors. It gives a vector of addresses.
    LaneOffset(Type),
    /// An address and a mask. A lane that the mask leaves out is not read, and is zero.
    MaskedLoad,
    /// An address, a vector and a mask.
    MaskedStore,
    /// A vector of addresses and a mask. A lane that the mask leaves out is not read, and is zero.
    Gather,
    /// A vector of addresses, a vector and a mask. The lanes are written from the first to the last.
    Scatter,
    /// A value. It gives the address of memory that holds the value, and that must not be written.
    Spill,
    /// No operands. It starts a handler, stands for the throw in the next three instructions, and gives the throw's name.
    Caught,
    /// A `caught` and a string. It gives whether the throw has that name.
    Matches,
    /// A `caught`. It gives whether the throw has a payload of this type.
    HasPayload(Type),
    /// A `caught`. It gives the payload, which must be of the result's type.
    Payload,
    /// A function's address, its one argument, and the address of a [record](crate::throw_record) for what it throws.
    TryCall,
    /// The address of such a record. It throws what that holds.
    ThrowSaved,
    /// An address or an object.
    Field(Type, u32),
    /// No operands.
    Sizeof(Type),
    /// To, from, bytes.
    Memcpy,
    /// To, from, bytes. The ranges may overlap.
    Memmove,
    /// To, the byte, bytes.
    Memset,
    /// An address, for `atomic_cas` the expected value, and a value.
    Atomic(Atomic),
    /// An address.
    AtomicLoad(Ordering, Scope),
    /// An address and a value.
    AtomicStore(Ordering, Scope),
    /// No operands.
    Fence(Ordering, Scope),
    /// The arguments.
    Call(FuncId),
    /// The callee's address and the arguments.
    CallIndirect(IndirectAbi),
    /// The address of a C `va_list`.
    VaStart,
    /// The scalars that make one line.
    Print,
    /// Three sizes of the grid, three of the block, the bytes of `dynamic_shared`, the state if the flag says so, and the arguments.
    Launch(FuncId, bool),
    /// The number of bytes.
    DeviceAlloc,
    /// What `device_alloc` gave.
    DeviceFree,
    /// To, from, bytes.
    ToDevice,
    /// To, from, bytes.
    ToHost,
    /// No operands.
    Thread(ThreadQuery, Axis),
    /// No operands. It gives the launch's `state` object.
    KernelState,
    /// No operands.
    Barrier,
    /// A value and an `i64` that names a lane.
    Shuffle(ShuffleKind),
    /// A `bool`.
    Vote(Vote),
    /// The address of the block's shared memory whose size the launch gave.
    DynamicShared,
}

/// The instructions that are a word and a plain list of operands.
const PLAIN: [Op; 32] = [
    Op::Load,
    Op::Store,
    Op::Copy,
    Op::Make,
    Op::New,
    Op::Print,
    Op::Memcpy,
    Op::Memmove,
    Op::Memset,
    Op::Splat,
    Op::Permute,
    Op::MaskedLoad,
    Op::MaskedStore,
    Op::Gather,
    Op::Scatter,
    Op::Spill,
    Op::Caught,
    Op::Matches,
    Op::Payload,
    Op::TryCall,
    Op::ThrowSaved,
    Op::VaStart,
    Op::DeviceAlloc,
    Op::DeviceFree,
    Op::ToDevice,
    Op::ToHost,
    Op::KernelState,
    Op::Barrier,
    Op::DynamicShared,
    Op::Fence(Ordering::Sequential, Scope::Device),
    Op::AtomicLoad(Ordering::Relaxed, Scope::Device),
    Op::AtomicStore(Ordering::Relaxed, Scope::Device),
];

impl Op {
    /// How many operands of a launch give its grid, its block and its shared memory.
    pub const LAUNCH_SIZES: usize = 7;
    /// The last of them, which is the size of `dynamic_shared`.
    pub const LAUNCH_SHARED: usize = 6;

    /// The instruction that is written as this word and a plain list of operands.
    pub(crate) fn plain(word: &str) -> Option<Op> {
        // A front end that keeps its variables in stack slots writes these two most.
        (match word {
            "load" => Some(Op::Load),
            "store" => Some(Op::Store),
            _ => Math::from_word(word).map(Op::Math),
        })
        .or_else(|| PLAIN.iter().copied().find(|op| op.word() == word))
        .or_else(|| Reduction::from_word(word).map(Op::Reduce))
        .or_else(|| ShuffleKind::from_word(word).map(Op::Shuffle))
        .or_else(|| Vote::from_word(word).map(Op::Vote))
    }

    pub(crate) fn plain_words() -> impl Iterator<Item = &'static str> {
        let families = Math::ALL.iter().copied().map(Op::Math).chain(Reduction::ALL.iter().copied().map(Op::Reduce));
        let exchanges =
            ShuffleKind::ALL.iter().copied().map(Op::Shuffle).chain(Vote::ALL.iter().copied().map(Op::Vote));
        PLAIN.into_iter().chain(exchanges).chain(families).map(Op::word)
    }

    /// The arithmetic that it does, on scalars or lane by lane.
    #[inline]
    pub fn math(self) -> Option<Math> {
        if let Op::Math(math) | Op::Lanes(math) = self { Some(math) } else { None }
    }

    /// How an atomic or a fence orders other accesses, and among which threads.
    pub fn ordering(mut self) -> Option<(Ordering, Scope)> {
        self.ordering_mut().map(|(ordering, scope)| (*ordering, *scope))
    }

    /// The same, to change.
    pub fn ordering_mut(&mut self) -> Option<(&mut Ordering, &mut Scope)> {
        match self {
            Op::Atomic(Atomic { ordering, scope, .. })
            | Op::AtomicLoad(ordering, scope)
            | Op::AtomicStore(ordering, scope)
            | Op::Fence(ordering, scope) => Some((ordering, scope)),
            _ => None,
        }
    }

    /// Whether it is a value that stands in no block.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const(_) | Op::Address(_))
    }

    /// The type written in the instruction itself, if any.
    pub fn type_operand(&mut self) -> Option<&mut Type> {
        match self {
            Op::Alloca(ty, _)
            | Op::Offset(ty)
            | Op::LaneOffset(ty)
            | Op::Field(ty, _)
            | Op::Sizeof(ty)
            | Op::HasPayload(ty) => Some(ty),
            _ => None,
        }
    }

    /// The function, global or string that it names, if any.
    pub fn symbol(self) -> Option<Symbol> {
        match self {
            Op::Address(symbol) => Some(symbol),
            Op::Call(callee) | Op::Launch(callee, _) => Some(Symbol::Function(callee)),
            _ => None,
        }
    }

    /// The same operation, with another function, global or string in place of the one that it names.
    pub fn map_symbol(mut self, map: impl FnOnce(Symbol) -> Symbol) -> Op {
        match &mut self {
            Op::Address(symbol) => *symbol = map(*symbol),
            Op::Call(callee) | Op::Launch(callee, _) => {
                if let Symbol::Function(renamed) = map(Symbol::Function(*callee)) {
                    *callee = renamed;
                }
            }
            _ => {}
        }
        self
    }
}
