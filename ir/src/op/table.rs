//! One row for each instruction: what it does with its operands, and what else it does.
//!
//! Effect inference, alias analysis, escape analysis and the editors read these rows and do not list instructions
//! themselves. [`Op::row`] has no wildcard, so an instruction without a row does not compile.

use super::{AtomicKind, Op};
use crate::{Flags, Keyword, Math, Side};

/// What an instruction does with one operand, and with the memory that an address in it leads to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Use {
    /// It only looks at the bits. An address is at most compared.
    Data,
    /// The result is an address in the same allocation.
    Base,
    /// The result may hold any address that the operand holds.
    Flows,
    /// It reads the memory.
    Read,
    /// It writes the memory.
    Written,
    /// It reads the memory and writes it.
    Updated,
    /// It stores the operand, or turns it into a number, so an address in it can turn up anywhere.
    Captured,
    /// It hands the operand to other code, which may do any of these.
    Passed,
}

impl Use {
    /// Whether the memory may be read.
    pub fn reads(self) -> bool {
        matches!(self, Use::Read | Use::Updated | Use::Passed)
    }

    /// Whether the memory may be written.
    pub fn writes(self) -> bool {
        matches!(self, Use::Written | Use::Updated | Use::Passed)
    }

    /// Whether the address may afterwards be reached other than through this operand or offsets from it.
    pub fn escapes(self) -> bool {
        matches!(self, Use::Flows | Use::Captured | Use::Passed)
    }
}

/// What an instruction does beyond what its operands' [`Use`]s say.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Behaviour {
    /// It is a parameter or a constant, or is not yet resolved.
    Leaf,
    /// Nothing: its value depends only on its operands.
    Pure,
    /// The same, but it throws this name for some operands.
    Checked(&'static str),
    /// It gives the address of fresh memory.
    Allocates,
    /// It accesses memory through its operands.
    Accesses,
    /// The same, indivisibly, so that it sees what other threads do meanwhile.
    Atomic,
    /// It makes what other threads have written visible, or its own writes visible to them.
    Synchronizes,
    /// It exchanges values with other threads, and orders no memory.
    Exchanges,
    /// It gives something about the thread or the launch, which does not change while the thread runs.
    Queries,
    /// It writes to the program's output.
    Prints,
    /// It does what its callee does.
    Calls,
    /// It runs code, or moves memory, that no analysis follows.
    Opaque,
}

/// What is true of every instruction of one kind.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its name in the text form. It is empty where [`Op::word`] takes the name from the instruction's own fields.
    word: &'static str,
    /// The operands that it always has.
    pub operands: &'static [Use],
    /// The use of any further operands, if it may have them.
    pub rest: Option<Use>,
    /// What else it does.
    pub behaviour: Behaviour,
    flags: Flags,
    /// The side that it is confined to, if any.
    pub side: Option<Side>,
    /// Whether it may throw, whatever its operands are.
    pub throws: bool,
    /// Whether threads must reach it together.
    pub is_convergent: bool,
    /// Whether only legalization writes it, so that the optimizer refuses it.
    pub is_low_level: bool,
}

const fn row(word: &'static str, operands: &'static [Use], behaviour: Behaviour) -> Row {
    let flags = Flags::empty();
    Row {
        word,
        operands,
        rest: None,
        behaviour,
        flags,
        side: None,
        throws: false,
        is_convergent: false,
        is_low_level: false,
    }
}

impl Row {
    const fn then(self, rest: Use) -> Row {
        Row { rest: Some(rest), ..self }
    }

    const fn flags(self, flags: Flags) -> Row {
        Row { flags, ..self }
    }

    const fn on(self, side: Side) -> Row {
        Row { side: Some(side), ..self }
    }

    const fn throwing(self) -> Row {
        Row { throws: true, ..self }
    }

    const fn convergent(self) -> Row {
        Row { is_convergent: true, ..self }
    }

    const fn low_level(self) -> Row {
        Row { is_low_level: true, ..self }
    }

    /// What it does with the operand at this position.
    #[inline]
    pub fn use_of(&self, position: usize) -> Use {
        self.operands.get(position).copied().or(self.rest).unwrap_or(Use::Passed)
    }

    /// Whether it may write memory through an operand.
    pub fn writes(&self) -> bool {
        self.operands.iter().chain(&self.rest).any(|usage| usage.writes())
    }
}

macro_rules! rows {
    ($op:expr $(, else $other:expr)?; $($pattern:pat $(if $guard:expr)? => $row:expr,)*) => {
        match $op { $($pattern $(if $guard)? => &const { $row },)* $(_ => $other)? }
    };
}

impl Op {
    /// The instruction's row.
    #[inline]
    #[rustfmt::skip]
    pub fn row(self) -> &'static Row {
        use {Behaviour::*, Use::*};
        rows! { self, else self.row_of_variant();
            Op::Math(Math::Ptrtoint) | Op::Lanes(Math::Ptrtoint) => row("", &[Captured], Pure),
            Op::Math(math) | Op::Lanes(math) if math.is_division() => row("", &[Data, Data], Checked("DivideError")),
            Op::Math(math) | Op::Lanes(math) if math.is_test() => row("", &[Data, Data], Pure),
            Op::Atomic(super::Atomic { kind: AtomicKind::CompareExchange, .. }) => row("", &[Updated, Captured, Captured], Atomic),
        }
    }

    /// The row that most instructions of this variant have. Without guards, and kept apart from them, this `match` compiles to a
    /// look-up in a table instead of a jump that the processor cannot predict.
    #[inline(never)]
    #[rustfmt::skip]
    fn row_of_variant(self) -> &'static Row {
        use {Behaviour::*, Side::*, Use::*};
        const ACCESS: Flags = Flags::VOLATILE.union(Flags::UNALIGNED);
        const ADDRESS: Flags = Flags::INBOUNDS.union(Flags::NUW);
        rows! { self;
            Op::Param | Op::Const(_) | Op::Address(_) => row("value", &[], Leaf),
            Op::Late(_) => row("value", &[], Leaf).then(Passed),
            Op::Copy => row("const", &[Flows], Pure),
            Op::Math(_) | Op::Lanes(_) => row("", &[Flows], Pure).then(Flows),

            Op::Make => row("make", &[], Pure).then(Flows),
            Op::Get(_) => row("get", &[Flows], Pure),
            Op::With(_) => row("with", &[Flows, Flows], Pure),
            Op::GetElement => row("get", &[Flows, Data], Checked("BoundsError")),
            Op::WithElement => row("with", &[Flows, Data, Flows], Checked("BoundsError")),
            Op::Splat => row("splat", &[Flows], Pure),
            Op::Permute => row("permute", &[Flows, Data], Pure),
            Op::Reduce(_) => row("", &[Data], Pure),

            Op::New => row("new", &[], Allocates).then(Captured),
            Op::GetField(_) => row("get", &[Read], Accesses),
            Op::SetField(_) => row("set", &[Written, Captured], Accesses),
            Op::Alloca(..) => row("alloca", &[], Allocates).flags(Flags::UNINIT),
            Op::Spill => row("spill", &[Captured], Allocates).low_level(),

            Op::Offset(_) => row("offset", &[Base, Data], Pure).flags(ADDRESS),
            Op::LaneOffset(_) => row("offset", &[Flows, Data], Pure),
            Op::Field(..) => row("field", &[Base], Pure).flags(ADDRESS),
            Op::Sizeof(_) => row("sizeof", &[], Pure),

            Op::Load => row("load", &[Read], Accesses).flags(ACCESS),
            Op::Store => row("store", &[Written, Captured], Accesses).flags(ACCESS),
            Op::MaskedLoad => row("masked_load", &[Read, Data], Accesses).flags(Flags::UNALIGNED),
            Op::MaskedStore => row("masked_store", &[Written, Captured, Data], Accesses).flags(Flags::UNALIGNED),
            Op::Gather => row("gather", &[Read, Data], Accesses).flags(Flags::UNALIGNED),
            Op::Scatter => row("scatter", &[Written, Captured, Data], Accesses).flags(Flags::UNALIGNED),
            Op::Memcpy => row("memcpy", &[Written, Read, Data], Accesses).flags(Flags::VOLATILE),
            Op::Memmove => row("memmove", &[Written, Read, Data], Accesses).flags(Flags::VOLATILE),
            Op::Memset => row("memset", &[Written, Data, Data], Accesses).flags(Flags::VOLATILE),

            Op::Atomic(_) => row("", &[Updated, Captured], Atomic),
            Op::AtomicLoad(..) => row("atomic_load", &[Read], Atomic),
            Op::AtomicStore(..) => row("atomic_store", &[Written, Captured], Atomic),
            Op::Fence(..) => row("fence", &[], Synchronizes),

            Op::Call(_) => row("call", &[], Calls).then(Passed).flags(Flags::MUST_FOLD),
            Op::CallIndirect(_) => row("call_indirect", &[Passed], Opaque).then(Passed).throwing(),
            Op::VaStart => row("va_start", &[Passed], Opaque),
            Op::Print => row("print", &[], Prints).then(Read),

            Op::Caught => row("caught", &[], Opaque),
            Op::Matches => row("matches", &[Data, Data], Opaque),
            Op::HasPayload(_) => row("has_payload", &[Data], Opaque),
            Op::Payload => row("payload", &[Data], Opaque),
            Op::TryCall => row("try_call", &[Passed, Passed, Passed], Opaque),
            Op::ThrowSaved => row("throw_saved", &[Passed], Opaque).throwing(),

            Op::Launch(..) => row("launch", &[Data; Op::LAUNCH_SIZES], Opaque).then(Passed).on(Host).throwing(),
            Op::DeviceAlloc => row("device_alloc", &[Data], Opaque).flags(Flags::OR_NULL).on(Host).throwing(),
            Op::DeviceFree => row("device_free", &[Passed], Opaque).on(Host),
            Op::ToDevice => row("to_device", &[Written, Read, Data], Opaque).on(Host),
            Op::ToHost => row("to_host", &[Written, Read, Data], Opaque).on(Host),

            Op::Thread(..) => row("", &[], Queries).on(Device),
            Op::KernelState => row("kernel_state", &[], Queries).on(Device),
            Op::DynamicShared => row("dynamic_shared", &[], Queries).on(Device),
            Op::Barrier => row("barrier", &[], Synchronizes).on(Device).convergent(),
            Op::Shuffle(_) => row("", &[Data, Data], Exchanges).on(Device).convergent(),
            Op::Vote(_) => row("", &[Data], Exchanges).on(Device).convergent(),
        }
    }

    /// The instruction's name in the text form.
    pub fn word(self) -> &'static str {
        match self {
            Op::Math(math) | Op::Lanes(math) => math.word(),
            Op::Reduce(reduction) => reduction.word(),
            Op::Atomic(atomic) => atomic.kind.word(),
            Op::Thread(query, _) => query.word(),
            Op::Shuffle(kind) => kind.word(),
            Op::Vote(vote) => vote.word(),
            _ => self.row().word,
        }
    }

    /// The flags that it may carry.
    pub fn allowed_flags(self) -> Flags {
        self.math().map_or(self.row().flags, Math::allowed_flags)
    }

    /// Whether its value depends only on its operands, and computing it can do nothing else.
    #[inline]
    pub fn is_pure(self) -> bool {
        matches!(self.row().behaviour, Behaviour::Pure)
    }

    /// Whether it would be pure, but that it throws for some operands.
    #[inline]
    pub fn is_checked(self) -> bool {
        matches!(self.row().behaviour, Behaviour::Checked(_))
    }

    /// Whether it calls through an address.
    pub fn calls_indirectly(self) -> bool {
        matches!(self, Op::CallIndirect(_) | Op::TryCall)
    }

    /// The side that it is confined to, if any.
    #[inline]
    pub fn side(self) -> Option<Side> {
        self.row().side
    }
}
