//! Stack slots, addresses, loads and stores.
//!
//! An aggregate is loaded and stored scalar by scalar, since LLVM would fill its padding with `undef`.

use super::writer::{AlignedAddress, Writer, llvm_flags};
use crate::convention::pointer_space;
use crate::legalize::align_at;
use crate::syntax::{LlvmType, Operand, Typed, put};
use irc_ir::{Flags, Inst, Layout, Op, Space, Type, Value};
use std::fmt::{self, Display};

const MEMCPY: &str = "llvm.memcpy.p0.p0.i64";
const MEMSET: &str = "llvm.memset.p0.i64";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Volatility {
    Plain,
    Volatile,
}

impl Volatility {
    fn of(inst: &Inst) -> Self {
        if inst.is_volatile() { Volatility::Volatile } else { Volatility::Plain }
    }

    pub fn word(self) -> &'static str {
        if self == Volatility::Volatile { "volatile " } else { "" }
    }
}

impl<'m> Writer<'m> {
    pub(super) fn aligned(&self, address: Operand<'m>, ty: Type) -> AlignedAddress<'m> {
        AlignedAddress { address, align: self.types.layout(ty).align }
    }

    fn declare_slot(&mut self, ty: LlvmType, align: u32) -> AlignedAddress<'m> {
        let (mut address, space) = (self.register(), self.program.target.stack_space());
        if space == 0 {
            put!(self.prologue, "  {address} = alloca {ty}, align {align}\n");
        } else {
            let slot = std::mem::replace(&mut address, self.register());
            put!(self.prologue, "  {slot} = alloca {ty}, align {align}, addrspace({space})\n");
            put!(self.prologue, "  {address} = addrspacecast ptr addrspace({space}) {slot} to ptr\n");
        }
        AlignedAddress { address, align }
    }

    /// A new stack slot. Even an empty one has an address of its own.
    pub(super) fn slot(&mut self, layout: Layout) -> AlignedAddress<'m> {
        self.declare_slot(LlvmType::bytes(layout.size.max(1)), layout.align)
    }

    pub(super) fn slot_for(&mut self, ty: Type) -> AlignedAddress<'m> {
        self.slot(self.types.layout(ty))
    }

    pub(super) fn alloca(&mut self, ty: Type, align: u32, flags: Flags) -> Operand<'m> {
        let natural = self.types.layout(ty);
        let layout = Layout { align: natural.align.max(align), ..natural };
        let slot = match self.types.is_aggregate(ty) {
            // A vector needs only the alignment of a lane, but is quicker to reach within one cache line.
            true if ty.is_vector() && self.program.target.is_host() => {
                self.slot(Layout { align: layout.align.max(layout.size.min(32) as u32), ..layout })
            }
            true => self.slot(layout),
            false => self.declare_slot(LlvmType::in_memory(self.types, ty), layout.align),
        };
        if !flags.contains(Flags::UNINIT) {
            // A slot lives for the whole call, so it is cleared in the prologue rather than at its `alloca`.
            std::mem::swap(&mut self.text, &mut self.prologue);
            self.clear(slot, layout.size);
            std::mem::swap(&mut self.text, &mut self.prologue);
        }
        slot.address
    }

    /// The address `offset` bytes after `base`, in the same allocation.
    pub(super) fn inside(&mut self, base: AlignedAddress<'m>, offset: u64) -> AlignedAddress<'m> {
        if offset == 0 {
            return base;
        }
        let address = compute!(self, "getelementptr inbounds i8, ptr {}, i64 {offset}", base.address);
        AlignedAddress { address: self.derived(address, base.address), align: align_at(base.align, offset) }
    }

    pub(super) fn offset(&mut self, inst: &Inst, ty: Type) -> Operand<'m> {
        let (base, index) = (self.typed(inst.args[0]), self.typed(inst.args[1]));
        let element = LlvmType::in_memory(self.types, ty);
        let address = compute!(self, "getelementptr{} {element}, {base}, {index}", llvm_flags(inst.flags));
        self.derived(address, base.value)
    }

    pub(super) fn field(&mut self, inst: &Inst, ty: Type, index: u32) -> Operand<'m> {
        let base = self.typed(inst.args[0]);
        match self.types.member(ty, index.into()).1 {
            0 => base.value,
            offset => {
                let address = compute!(self, "getelementptr{} i8, {base}, i64 {offset}", llvm_flags(inst.flags));
                self.derived(address, base.value)
            }
        }
    }

    /// Casts a generic pointer into one of LLVM's address spaces.
    pub(super) fn narrow(&mut self, address: Operand<'m>, space: u32) -> Operand<'m> {
        if space == 0 { address } else { compute!(self, "addrspacecast ptr {address} to ptr addrspace({space})") }
    }

    pub(super) fn widen(&mut self, address: Operand<'m>, space: u32) -> Operand<'m> {
        if space == 0 {
            return address;
        }
        let generic = compute!(self, "addrspacecast ptr addrspace({space}) {address} to ptr");
        self.note_space(generic, space);
        generic
    }

    pub(super) fn note_space(&mut self, address: Operand<'m>, space: u32) {
        if space != 0 && space == self.program.target.space(Space::Constant) {
            self.constant_addresses.insert(address);
        }
    }

    /// Records that an address lies in the same address space as `base`.
    pub(super) fn derived(&mut self, address: Operand<'m>, base: Operand<'m>) -> Operand<'m> {
        if self.constant_addresses.contains(&base) {
            self.constant_addresses.insert(address);
        }
        address
    }

    /// Loads a scalar. Three neighbouring loads of constant memory through a generic pointer crash LLVM 22's back end
    /// for AMD, so those go through the constant space.
    fn load_scalar(&mut self, from: AlignedAddress<'m>, ty: LlvmType, access: Volatility) -> Operand<'m> {
        let is_constant = self.constant_addresses.contains(&from.address);
        let space = if is_constant { self.program.target.space(Space::Constant) } else { 0 };
        let (pointer, address) = (LlvmType::Pointer(space), self.narrow(from.address, space));
        compute!(self, "load {}{ty}, {pointer} {address}, align {}", access.word(), from.align)
    }

    /// Prepares an address for an access. Casting it to its own address space and back lets LLVM choose that space's
    /// instructions.
    pub(super) fn used_address(&mut self, pointer: Value) -> Operand<'m> {
        let space = pointer_space(self.program.target, self.body.ty(pointer)).unwrap_or(0);
        let narrow = self.narrow(self.operands[pointer], space);
        self.widen(narrow, space)
    }

    /// The address and alignment of a `load` or `store` of this type.
    fn accessed(&mut self, inst: &Inst, ty: Type) -> AlignedAddress<'m> {
        let address = self.used_address(inst.args[0]);
        let place = self.aligned(address, ty);
        if inst.flags.contains(Flags::UNALIGNED) { AlignedAddress { align: 1, ..place } } else { place }
    }

    /// Loads a value. A large one is not copied, because legalization loads it only right before its one use.
    pub(super) fn load(&mut self, inst: &Inst) -> Operand<'m> {
        let from = self.accessed(inst, inst.ty);
        if self.is_large(inst.ty) { from.address } else { self.read(from, inst.ty, Volatility::of(inst)) }
    }

    pub(super) fn store(&mut self, inst: &Inst) {
        let to = self.accessed(inst, self.body.ty(inst.args[1]));
        self.write(to, inst.args[1], Volatility::of(inst));
    }

    pub(super) fn write(&mut self, to: AlignedAddress<'m>, value: Value, access: Volatility) {
        let ty = self.body.ty(value);
        match self.is_large(ty) {
            true => self.copy(to, self.place_of(value), ty, access),
            false => self.write_registers(to, ty, self.operands[value], access),
        }
    }

    /// Converts a value to its form in memory, where a `bool` takes a byte.
    pub(super) fn stored_form(&mut self, ty: Type, value: Operand<'m>) -> Typed<'m> {
        let (held, stored) = (Typed::plain(ty, value), LlvmType::scalar_in_memory(ty));
        Typed {
            ty: stored,
            value: if ty.lane() == Type::BOOL { compute!(self, "zext {held} to {stored}") } else { value },
        }
    }

    pub(super) fn loaded_form(&mut self, ty: Type, loaded: Operand<'m>) -> Operand<'m> {
        let stored = LlvmType::scalar_in_memory(ty);
        if ty.lane() == Type::BOOL { compute!(self, "icmp ne {stored} {loaded}, zeroinitializer") } else { loaded }
    }

    /// Loads an LLVM value, whatever its size.
    pub(super) fn read(&mut self, from: AlignedAddress<'m>, ty: Type, access: Volatility) -> Operand<'m> {
        let types = self.types;
        if !types.is_aggregate(ty) || ty.is_vector() {
            let loaded = self.load_scalar(from, LlvmType::scalar_in_memory(ty), access);
            return self.loaded_form(ty, loaded);
        }
        let mut whole = Typed { ty: self.llvm_type(ty), value: Operand::ZERO };
        for (index, member, offset) in self.filled_members(ty) {
            let place = self.inside(from, offset);
            let part = Typed { ty: self.llvm_type(member), value: self.read(place, member, access) };
            whole.value = compute!(self, "insertvalue {whole}, {part}, {index}");
        }
        whole.value
    }

    pub(super) fn write_registers(&mut self, to: AlignedAddress<'m>, ty: Type, value: Operand<'m>, access: Volatility) {
        let types = self.types;
        if !types.is_aggregate(ty) || ty.is_vector() {
            let stored = self.stored_form(ty, value);
            return emit!(self, "store {}{stored}, {to}", access.word());
        }
        let whole = Typed { ty: self.llvm_type(ty), value };
        for (index, member, offset) in self.filled_members(ty) {
            let (place, part) = (self.inside(to, offset), compute!(self, "extractvalue {whole}, {index}"));
            self.write_registers(place, member, part, access);
        }
    }

    /// The index, type and offset of each member that is not empty.
    fn filled_members(&self, ty: Type) -> impl Iterator<Item = (u64, Type, u64)> + use<'m> {
        let types = self.types;
        let count = if types.size(ty) == 0 { 0 } else { types.member_count(ty) };
        let members = (0..count).zip(types.members(ty)).map(|(index, (member, offset))| (index, member, offset));
        members.filter(move |&(_, member, _)| types.size(member) > 0)
    }

    fn copy(&mut self, to: AlignedAddress, from: AlignedAddress, ty: Type, access: Volatility) {
        let (size, volatile) = (self.types.size(ty), access == Volatility::Volatile);
        let (to, from) = (pointer_argument(to), pointer_argument(from));
        self.support.declare(MEMCPY, || format!("declare void @{MEMCPY}(ptr, ptr, i64, i1)"));
        emit!(self, "call void @{MEMCPY}({to}, {from}, i64 {size}, i1 {volatile})");
    }

    pub(super) fn clear(&mut self, place: AlignedAddress, size: u64) {
        if let 1 | 2 | 4 | 8 = size {
            return emit!(self, "store i{} 0, {place}", size * 8);
        }
        self.support.declare(MEMSET, || format!("declare void @{MEMSET}(ptr, i8, i64, i1)"));
        emit!(self, "call void @{MEMSET}({}, i8 0, i64 {size}, i1 false)", pointer_argument(place));
    }

    pub(super) fn bulk_memory(&mut self, inst: &Inst) {
        let [to, mut source, size] = [0, 1, 2].map(|position| self.typed(inst.args[position]));
        if inst.op == Op::Memset && self.body.ty(inst.args[1]) != Type::I8 {
            source = Typed::plain(Type::I8, compute!(self, "trunc {source} to i8"));
        }
        let name = format!("{}.{}.i64", inst.op.word(), if inst.op == Op::Memset { "p0" } else { "p0.p0" });
        // LLVM's `memcpyopt` wrongly deletes some moves within what a `memset` has set. irc's own pipeline leaves that pass out,
        // but this text may go through another. A volatile move is left alone, and becomes the same machine code.
        let base = |position: usize| self.body.nearby_base_of(inst.args[position]);
        let is_volatile = inst.is_volatile() || (inst.op == Op::Memmove && base(0) == base(1));
        self.statement(&name, &[to, source, size, Typed::plain(Type::BOOL, Operand::bool(is_volatile))]);
    }
}

fn pointer_argument(place: AlignedAddress) -> impl Display {
    fmt::from_fn(move |f| write!(f, "ptr align {} {}", place.align, place.address))
}
