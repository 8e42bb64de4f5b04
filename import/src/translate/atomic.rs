//! Atomic accesses and fences.

use super::{Translator, Typed};
use crate::read::{Kind, Ty};
use crate::refusal::{Imported, unsupported};
use irc_ir::{Atomic, AtomicKind, Flags, Keyword, Math, Op, Ordering, Scope, Side, Type, Value};

/// The weakest ordering that is at least as strong as both.
fn stronger(a: Ordering, b: Ordering) -> Ordering {
    match (a, b) {
        (Ordering::Acquire, Ordering::Release) | (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
        _ => a.max(b),
    }
}

impl Translator<'_, '_> {
    pub(super) fn atomic_load(&mut self) -> Imported<Typed> {
        let ty = self.reader.ty()?;
        let (address, ordering) = (self.next_operand_of(Ty::Ptr)?, self.atomic_manner(ty)?);
        let held = self.reader.held(ty);
        Ok(Typed { ty, value: self.plain(Op::AtomicLoad(ordering, Scope::System), held, &[address]) })
    }

    pub(super) fn atomic_store(&mut self) -> Imported<()> {
        let Typed { ty, value } = self.typed_operand()?;
        let (address, ordering) = (self.next_operand_of(Ty::Ptr)?, self.atomic_manner(ty)?);
        self.plain(Op::AtomicStore(ordering, Scope::System), Type::VOID, &[address, value]);
        Ok(())
    }

    pub(super) fn fence(&mut self) -> Imported<()> {
        let ordering = self.ordering()?;
        self.plain(Op::Fence(ordering, Scope::System), Type::VOID, &[]);
        Ok(())
    }

    pub(super) fn atomic_update(&mut self) -> Imported<Typed> {
        let operation = self.reader.cursor.take(Kind::Word, "an operation")?;
        let kind = match operation.text {
            "xchg" => AtomicKind::Exchange,
            "add" | "sub" | "fadd" | "fsub" => AtomicKind::Add,
            "and" => AtomicKind::And,
            "or" => AtomicKind::Or,
            "xor" => AtomicKind::Xor,
            "min" => AtomicKind::Min,
            "max" => AtomicKind::Max,
            "umin" => AtomicKind::Umin,
            "umax" => AtomicKind::Umax,
            "uinc_wrap" | "udec_wrap" => AtomicKind::CompareExchange,
            word => return unsupported(operation.at, format_args!("`atomicrmw {word}`")),
        };
        let (address, Typed { ty, value }) = (self.operand_of(Ty::Ptr)?, self.next_operand()?);
        let ordering = self.atomic_manner(ty)?;
        let value = match operation.text {
            "sub" => {
                let zero = self.zero(ty);
                self.arithmetic(Math::Sub, Flags::empty(), ty, zero, value)?
            }
            "fsub" => self.math(Math::Fneg, [value]),
            "uinc_wrap" | "udec_wrap" if ty == Ty::Int(32) => {
                let helper =
                    if operation.text == "uinc_wrap" { "cuda.atomic_increment" } else { "cuda.atomic_decrement" };
                return Ok(Typed { ty, value: self.call_library(helper, &[address, value])? });
            }
            "uinc_wrap" | "udec_wrap" => return self.wrong_operands(operation.text),
            _ => value,
        };
        Ok(Typed { ty, value: self.atomic(kind, ordering, [address, value]) })
    }

    pub(super) fn compare_exchange(&mut self) -> Imported<Typed> {
        // A weak `cmpxchg` may fail spuriously, so a strong one is a valid translation.
        self.reader.cursor.eat_word("weak");
        self.reader.cursor.eat_word("volatile");
        let (address, Typed { ty, value: expected }) = (self.operand_of(Ty::Ptr)?, self.next_operand()?);
        let new = self.next_operand_of(ty)?;
        let ordering = stronger(self.ordering()?, self.atomic_manner(ty)?);
        let old = self.atomic(AtomicKind::CompareExchange, ordering, [address, expected, new]);
        let exchanged = self.math(Math::Eq, [old, expected]);
        self.flagged(Typed { ty, value: old }, exchanged)
    }

    fn atomic<const N: usize>(&mut self, kind: AtomicKind, ordering: Ordering, args: [Value; N]) -> Value {
        // CUDA's atomic functions are relaxed and of the device, but clang marks them `seq_cst`.
        let is_of_cuda = self.reader.file.side == Side::Device && ordering == Ordering::Sequential;
        let (ordering, scope) = if is_of_cuda { (Ordering::Relaxed, Scope::Device) } else { (ordering, Scope::System) };
        self.plain(Op::Atomic(Atomic { kind, ordering, scope }), self.body.ty(args[1]), &args)
    }

    /// Reads the ordering and the alignment that end an atomic access to a value of type `ty`.
    fn atomic_manner(&mut self, ty: Ty) -> Imported<Ordering> {
        let ordering = self.ordering()?;
        if !matches!(ty, Ty::Int(8 | 16 | 32 | 64) | Ty::Float(_) | Ty::Ptr) {
            return unsupported(self.at, "an atomic access that is not of 1, 2, 4 or 8 bytes");
        }
        if self.alignment(ty)? < self.reader.align(ty) {
            return unsupported(self.at, "an under-aligned atomic access");
        }
        Ok(ordering)
    }

    fn ordering(&mut self) -> Imported<Ordering> {
        let cursor = &mut self.reader.cursor;
        // The system scope is a valid translation of every other scope.
        if cursor.eat_word("syncscope") {
            cursor.skip_brackets()?;
        }
        let ordering = match cursor.word() {
            Some("unordered" | "monotonic") => Ordering::Relaxed,
            Some(word) if let Some(ordering) = Ordering::from_word(word) => ordering,
            _ => return cursor.expected("an ordering"),
        };
        cursor.advance();
        Ok(ordering)
    }
}
