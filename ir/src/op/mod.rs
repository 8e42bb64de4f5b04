//! What an instruction is, apart from its operands and where it sits.

mod table;

pub use table::{Behaviour, Row, Use};

use crate::{FuncId, Keyword, Math, Name, Symbol, Type, handle};
use smallvec::SmallVec;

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

bitflags::bitflags! {
    /// Modifiers, written after the instruction's name: `add.nsw`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        /// Signed wrap-around is undefined.
        const NSW = 1;
        /// Unsigned wrap-around is undefined.
        const NUW = 1 << 1;
        /// A remainder is undefined.
        const EXACT = 1 << 2;
        /// The operands that C leaves undefined are undefined here too.
        const UNCHECKED = 1 << 3;
        /// Leaving the allocation, other than to its end, is undefined.
        const INBOUNDS = 1 << 4;
        /// The access is an effect: it is neither removed, repeated nor reordered with its like.
        const VOLATILE = 1 << 5;
        /// The address need not have the type's alignment.
        const UNALIGNED = 1 << 6;
        /// Native code does not clear the slot, so what is read from it unwritten must not be used.
        const UNINIT = 1 << 7;
        /// It is an error if the optimizer cannot evaluate this call.
        const MUST_FOLD = 1 << 8;
        /// A product and the sum that uses it, if both are marked, may be rounded once in place of twice.
        const CONTRACT = 1 << 9;
        /// A chain of sums, or of products, that all have it may be regrouped.
        const REASSOC = 1 << 10;
        /// An allocation that fails gives null, and does not throw.
        const OR_NULL = 1 << 11;
    }
}

impl Flags {
    /// Each flag with its word in the text form.
    pub const WORDS: [(Flags, &str); 12] = [
        (Flags::NSW, "nsw"),
        (Flags::NUW, "nuw"),
        (Flags::EXACT, "exact"),
        (Flags::UNCHECKED, "unchecked"),
        (Flags::INBOUNDS, "inbounds"),
        (Flags::VOLATILE, "volatile"),
        (Flags::UNALIGNED, "unaligned"),
        (Flags::UNINIT, "uninit"),
        (Flags::MUST_FOLD, "must_fold"),
        (Flags::CONTRACT, "contract"),
        (Flags::REASSOC, "reassoc"),
        (Flags::OR_NULL, "or_null"),
    ];

    /// The flags with which native code may round differently from the interpreter, and from one place to the next.
    pub const INEXACT: Flags = Flags::CONTRACT.union(Flags::REASSOC);

    /// The flags that state a fact about the operands, and so hold only where the instruction stands.
    pub const ASSUMPTIONS: Flags =
        Flags::NSW.union(Flags::NUW).union(Flags::EXACT).union(Flags::UNCHECKED).union(Flags::INBOUNDS);

    /// The word of each flag that is set.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        Flags::WORDS.into_iter().filter(move |row| self.contains(row.0)).map(|row| row.1)
    }
}

/// What an atomic instruction stores in place of the value that it reads.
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
pub enum AtomicKind {
    /// `atomic_add`
    #[strum(serialize = "atomic_add")]
    Add,
    /// `atomic_min`
    #[strum(serialize = "atomic_min")]
    Min,
    /// `atomic_max`
    #[strum(serialize = "atomic_max")]
    Max,
    /// `atomic_umin`
    #[strum(serialize = "atomic_umin")]
    Umin,
    /// `atomic_umax`
    #[strum(serialize = "atomic_umax")]
    Umax,
    /// `atomic_and`
    #[strum(serialize = "atomic_and")]
    And,
    /// `atomic_or`
    #[strum(serialize = "atomic_or")]
    Or,
    /// `atomic_xor`
    #[strum(serialize = "atomic_xor")]
    Xor,
    /// `atomic_xchg`
    #[strum(serialize = "atomic_xchg")]
    Exchange,
    /// `atomic_cas`
    #[strum(serialize = "atomic_cas")]
    CompareExchange,
}

impl AtomicKind {
    /// The instruction that combines the old value with the operand, unless the operand simply replaces it.
    pub fn combiner(self, ty: Type) -> Option<Math> {
        Some(match self {
            AtomicKind::Add if ty.is_float() => Math::Fadd,
            AtomicKind::Add => Math::Add,
            AtomicKind::Min if ty.is_float() => Math::Fmin,
            AtomicKind::Max if ty.is_float() => Math::Fmax,
            AtomicKind::Min => Math::Smin,
            AtomicKind::Max => Math::Smax,
            AtomicKind::Umin => Math::Umin,
            AtomicKind::Umax => Math::Umax,
            AtomicKind::And => Math::And,
            AtomicKind::Or => Math::Or,
            AtomicKind::Xor => Math::Xor,
            AtomicKind::Exchange | AtomicKind::CompareExchange => return None,
        })
    }
}

/// How an atomic orders the accesses around it, as in C.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Ordering {
    /// `relaxed`
    #[default]
    Relaxed,
    /// `acquire`
    Acquire,
    /// `release`
    Release,
    /// `acq_rel`
    #[strum(serialize = "acq_rel")]
    AcquireRelease,
    /// `seq_cst`
    #[strum(serialize = "seq_cst")]
    Sequential,
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        !matches!(self, Ordering::Relaxed | Ordering::Release)
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        !matches!(self, Ordering::Relaxed | Ordering::Acquire)
    }
}

/// The threads among which an atomic is one.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// `block`
    Block,
    /// `device`
    #[default]
    Device,
    /// `system`
    System,
}

/// An atomic instruction that reads, changes and writes one scalar.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Atomic {
    /// The change.
    pub kind: AtomicKind,
    /// How it orders other accesses.
    pub ordering: Ordering,
    /// The threads for which it is indivisible.
    pub scope: Scope,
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

/// What a thread can ask about its place in a launch.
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
pub enum ThreadQuery {
    /// `thread_id`
    ThreadId,
    /// `block_id`
    BlockId,
    /// `block_dim`
    BlockDim,
    /// `grid_dim`
    GridDim,
}

impl ThreadQuery {
    /// Whether it gives a size of the launch, and not an id.
    pub fn is_size(self) -> bool {
        matches!(self, ThreadQuery::BlockDim | ThreadQuery::GridDim)
    }

    /// Where among a launch's operands the size is that it gives, or that bounds it.
    pub fn size_position(self, axis: Axis) -> usize {
        axis as usize + if matches!(self, ThreadQuery::ThreadId | ThreadQuery::BlockDim) { 3 } else { 0 }
    }
}

/// How a thread names the lane whose value it takes.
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
pub enum ShuffleKind {
    /// `shuffle`
    #[strum(serialize = "shuffle")]
    Index,
    /// `shuffle_up`
    #[strum(serialize = "shuffle_up")]
    Up,
    /// `shuffle_down`
    #[strum(serialize = "shuffle_down")]
    Down,
    /// `shuffle_xor`
    #[strum(serialize = "shuffle_xor")]
    Xor,
}

impl ShuffleKind {
    /// A warp is so many consecutive threads of a block, on every device.
    pub const WARP_SIZE: usize = 32;

    /// The lane that `lane` reads. The operand is taken modulo the warp's size; past either end, a lane reads itself.
    pub fn source(self, lane: usize, operand: u64) -> usize {
        let operand = operand as usize % Self::WARP_SIZE;
        match self {
            ShuffleKind::Index => operand,
            ShuffleKind::Up => lane.checked_sub(operand).unwrap_or(lane),
            ShuffleKind::Down => Some(lane + operand).filter(|&source| source < Self::WARP_SIZE).unwrap_or(lane),
            ShuffleKind::Xor => lane ^ operand,
        }
    }
}

/// What the threads of a warp learn from a `bool` that each of them gives. Threads that have returned do not count.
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
pub enum Vote {
    /// `vote_any`
    #[strum(serialize = "vote_any")]
    Any,
    /// `vote_all`
    #[strum(serialize = "vote_all")]
    All,
    /// `ballot`
    #[strum(serialize = "ballot")]
    Ballot,
}

/// One of the three dimensions of a grid or a block.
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
pub enum Axis {
    /// `x`
    X,
    /// `y`
    Y,
    /// `z`
    Z,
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
        (Math::from_word(word).map(Op::Math))
            .or_else(|| PLAIN.into_iter().find(|op| op.word() == word))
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
