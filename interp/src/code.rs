//! The compact form that the machine runs.

use super::stop::StackEntry;
use irc_ir::{Arena, Atomic, Flags, FuncId, Layout, Math, StrId, Type};

/// A register, counted from the start of a call's frame.
pub(super) type Reg = u32;

/// Always holds zero, so that one form of an instruction serves for a register and for a constant.
pub(super) const ZERO: Reg = 0;
pub(super) const FIRST_PARAM: Reg = 1;

/// `to = a op (b | constant)`
#[derive(Clone, Copy, Debug)]
pub(super) struct Binary {
    pub to: Reg,
    pub a: Reg,
    pub b: Reg,
    pub constant: u64,
}

/// Goes to `target` if `a comparison (b | constant)`, and charges for its block either way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test {
    pub a: Reg,
    pub b: Reg,
    pub constant: u64,
    pub target: u32,
    pub cost: u32,
}

/// Calls `$consumer` with the operations that have a specialized instruction for each of two types.
macro_rules! with_fast_forms {
    ($consumer:ident) => {
        $consumer! {
            binary {
                Add: Add32 I32 Add64 I64, Sub: Sub32 I32 Sub64 I64, Mul: Mul32 I32 Mul64 I64,
                And: And32 I32 And64 I64, Or: Or32 I32 Or64 I64, Xor: Xor32 I32 Xor64 I64,
                Shl: Shl32 I32 Shl64 I64, Lshr: Lshr32 I32 Lshr64 I64, Ashr: Ashr32 I32 Ashr64 I64,
                Sdiv: Sdiv32 I32 Sdiv64 I64, Udiv: Udiv32 I32 Udiv64 I64,
                Srem: Srem32 I32 Srem64 I64, Urem: Urem32 I32 Urem64 I64,
                Eq: Eq32 I32 Eq64 I64, Ne: Ne32 I32 Ne64 I64, Slt: Slt32 I32 Slt64 I64, Ult: Ult32 I32 Ult64 I64,
                Fadd: Fadd32 F32 Fadd64 F64, Fsub: Fsub32 F32 Fsub64 F64,
                Fmul: Fmul32 F32 Fmul64 F64, Fdiv: Fdiv32 F32 Fdiv64 F64,
            }
            test {
                Eq: IfEq32 I32 IfEq64 I64, Ne: IfNe32 I32 IfNe64 I64,
                Slt: IfSlt32 I32 IfSlt64 I64, Sle: IfSle32 I32 IfSle64 I64,
                Sgt: IfSgt32 I32 IfSgt64 I64, Sge: IfSge32 I32 IfSge64 I64,
                Ult: IfUlt32 I32 IfUlt64 I64, Ule: IfUle32 I32 IfUle64 I64,
                Ugt: IfUgt32 I32 IfUgt64 I64, Uge: IfUge32 I32 IfUge64 I64,
            }
        }
    };
}
pub(super) use with_fast_forms;

macro_rules! declare_instr {
    (
        binary { $($math:ident: $narrow:ident $narrow_ty:ident $wide:ident $wide_ty:ident,)* }
        test { $($comparison:ident: $if_narrow:ident $if_narrow_ty:ident $if_wide:ident $if_wide_ty:ident,)* }
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Instr {
            $($narrow(Binary), $wide(Binary),)*
            $($if_narrow(Test), $if_wide(Test),)*
            /// `to = from | constant`
            Move { to: Reg, from: Reg, constant: u64 },
            Select { to: Reg, condition: Reg, on_true: Reg, on_false: Reg },
            Math { math: Math, from: Type, ty: Type, to: Reg, args: [Reg; 3] },
            /// Adds `index × scale + constant` to a pointer.
            Offset { to: Reg, pointer: Reg, index: Reg, scale: u32, constant: i64 },
            Jump { target: u32, cost: u32 },
            /// The callee's frame starts at `frame`, where its arguments have been put.
            Call { callee: FuncId, frame: Reg, to: Reg },
            Return { from: Reg, count: u32, cost: u32 },
            /// An entry of [`Code::operations`].
            Operation(u32),
        }

        impl Instr {
            pub fn binary(math: Math, ty: Type) -> Option<fn(Binary) -> Instr> {
                match (math, ty) {
                    $((Math::$math, Type::$narrow_ty) => Some(Instr::$narrow),)*
                    $((Math::$math, Type::$wide_ty) => Some(Instr::$wide),)*
                    _ => None,
                }
            }

            pub fn test(comparison: Math, ty: Type) -> Option<fn(Test) -> Instr> {
                match (comparison, ty) {
                    $((Math::$comparison, Type::$if_narrow_ty) => Some(Instr::$if_narrow),)*
                    $((Math::$comparison, Type::$if_wide_ty) => Some(Instr::$if_wide),)*
                    _ => None,
                }
            }

            pub fn target_mut(&mut self) -> Option<&mut u32> {
                match self {
                    $(Instr::$if_narrow(test) | Instr::$if_wide(test) => Some(&mut test.target),)*
                    Instr::Jump { target, .. } => Some(target),
                    _ => None,
                }
            }
        }
    };
}
with_fast_forms!(declare_instr);

/// What is too rare or too large to run inside the machine's loop.
#[derive(Clone, Debug)]
pub(super) enum Operation {
    /// `to` and `from` are pointers, or the registers of a value of type `ty`.
    Load {
        ty: Type,
        to: Reg,
        from: Reg,
        align: u32,
    },
    Store {
        ty: Type,
        to: Reg,
        from: Reg,
        align: u32,
    },
    Copy {
        to: Reg,
        from: Reg,
        count: u32,
    },
    /// Copies `count` registers from or to an array's element.
    Element {
        array: Reg,
        index: Reg,
        length: u64,
        value: Reg,
        count: u32,
        write: bool,
    },
    Slot {
        to: Reg,
        layout: Layout,
    },
    Object {
        to: Reg,
        layout: Layout,
    },
    Memcpy {
        args: [Reg; 3],
        may_overlap: bool,
    },
    Memset {
        args: [Reg; 3],
    },
    Atomic {
        atomic: Atomic,
        ty: Type,
        to: Reg,
        args: [Reg; 3],
    },
    /// An atomic load, or with `write` an atomic store. `value` is what it gives or takes.
    AtomicAccess {
        atomic: Atomic,
        ty: Type,
        address: Reg,
        value: Reg,
        write: bool,
    },
    Expose(Reg),
    /// Gives an address the allocation that it lies in, if that has been exposed.
    Recover(Reg),
    /// Checks that comparing two pointers for equality does not depend on where things were put.
    Comparable(Reg, Reg),
    SameAllocation(Reg, Reg),
    Assume {
        math: Math,
        flags: Flags,
        from: Type,
        ty: Type,
        args: [Reg; 3],
    },
    InBounds(Reg),
    Print(Box<[(Type, Reg)]>),
    /// Sorted by value.
    Switch {
        operand: Reg,
        cases: Box<[(u64, u32)]>,
        default: u32,
        cost: u32,
    },
    CallIndirect {
        pointer: Reg,
        frame: Reg,
        to: Reg,
        params: Box<[Type]>,
        result: Type,
    },
    /// The prologue and epilogue of a function that has stack slots, promises, or a shadowed method that may replace
    /// it.
    Enter(FuncId),
    Leave {
        function: FuncId,
        result: Reg,
    },
    /// Uses fuel for the slow instructions of a block.
    Surcharge(u64),
    /// The whole body of an `extern`.
    Extern(FuncId),
    /// An access that evaluation must leave to run time.
    Volatile,
    Kernel(super::kernel::KernelOp),
    Unsupported(&'static str),
    Throw(ThrowOp),
    Unreachable,
}

/// `caught` is the first register of a `caught`'s result.
#[derive(Clone, Copy, Debug)]
pub(super) enum ThrowOp {
    Throw {
        name: StrId,
        payload: Option<(Type, Reg)>,
    },
    Rethrow(Reg),
    Caught(Reg),
    Matches {
        to: Reg,
        caught: Reg,
        name: StrId,
    },
    HasPayload {
        to: Reg,
        caught: Reg,
        ty: Type,
    },
    Payload {
        to: Reg,
        caught: Reg,
        ty: Type,
    },
    Save {
        record: Reg,
        caught: Option<Reg>,
    },
    /// `scratch` has as many registers as a `caught`.
    ThrowSaved {
        record: Reg,
        scratch: Reg,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub start: u32,
    /// How many registers a call needs, with room for the arguments that it passes on.
    pub registers: u32,
}

/// The functions compiled so far.
#[derive(Default)]
pub(super) struct Code {
    pub instrs: Vec<Instr>,
    /// Where each of `instrs` came from.
    pub sites: Vec<StackEntry>,
    pub operations: Vec<Operation>,
    /// The code of each instruction that a `catch` follows, in ascending order, with where its handler starts.
    pub handlers: Vec<(std::ops::Range<u32>, u32)>,
    pub entries: Arena<FuncId, Option<Entry>>,
    /// The methods that may stand in for an overlay.
    pub shadowed: rustc_hash::FxHashSet<FuncId>,
}
