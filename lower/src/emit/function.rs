//! One legalized function as LLVM text, an instruction at a time.
//!
//! Blocks are written in one pass, in reverse postorder. Stack slots and `phi`s are known only at the end, and are spliced in
//! then.

use super::memory::Volatility;
use super::pieces::Presence;
use super::program::Program;
use super::support::Support;
use super::writer::{AlignedAddress, Label, Writer, argument};
use super::{attributes, branchy};
use crate::Target;
use crate::convention::{Attribute, Convention};
use crate::layout::{global_space, is_large};
use crate::syntax::{LlvmType, Operand, Typed, commas, put};
use irc_ir::{Block, EntityRef, FuncId, Loc, Op, SideTables, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;

pub(crate) fn write_definition(
    mut out: &mut String,
    program: &Program,
    support: &mut Support,
    id: FuncId,
    presence: Presence,
) {
    let (function, convention) = (&program.module.functions[id], program.convention(id, &[]));
    let is_runtime = function.loc == Loc::NONE && program.split.module.functions.get(id).is_none();
    let (body, lines) = (&function.body, support.lines.as_mut().filter(|_| !is_runtime));
    let mut writer = Writer {
        scope: lines.map(|lines| lines.function(program.module, id)),
        latches: if program.target.is_host() { support.loop_hints.add(body) } else { FxHashMap::default() },
        program,
        support,
        types: &program.module.types,
        body,
        id,
        convention: &convention,
        operands: body.values.table(Operand::ZERO),
        incoming_edges: body.blocks.table(Vec::new()),
        params_in_memory: FxHashMap::default(),
        constant_addresses: FxHashSet::default(),
        prologue: String::new(),
        text: String::with_capacity(body.values.len() * 48),
        registers: convention.all_wires().len() as u32,
        labels: body.blocks.len() as u32,
        label: Label::of(Block::ENTRY),
    };
    writer.name_values();
    let ends: Vec<usize> = body.blocks.keys().map(|block| writer.write_block(block)).collect();
    write_header(out, program, id, &convention, presence);
    if program.target.is_host() && branchy::is_branchy(&program.module.types, body) {
        put!(out, " \"{}\"", branchy::BRANCHY);
    }
    writer.scope.into_iter().for_each(|scope| put!(out, "{scope}"));
    writer.assemble(out, &ends);
}

/// Writes the first line of a definition, or else the declaration of a function that another piece defines.
pub(super) fn write_header(
    mut out: &mut String,
    program: &Program,
    id: FuncId,
    convention: &Convention,
    presence: Presence,
) {
    let mut wires = convention.all_wires();
    if program.reach.address_taken.contains(&id) {
        // A caller that has only the address need not agree about which parameters are unsigned.
        wires.iter_mut().filter(|wire| wire.attribute.is_extension()).for_each(|wire| wire.attribute = Attribute::None);
    }
    let function = &program.module.functions[id];
    let is_common = program.is_visible(id) && program.options.common_data && program.target.is_host();
    let start = match (function.kernel, program.target) {
        _ if presence == Presence::Elsewhere && (function.attributes.weak || is_common) => "declare",
        _ if presence == Presence::Elsewhere => "declare hidden",
        (true, Target::Nvptx64(_)) => "define ptx_kernel",
        (true, Target::Amdgcn(_)) => "define protected amdgpu_kernel",
        (true, Target::Ve) => "define dso_local",
        _ if function.attributes.weak => "define weak",
        _ if is_common => "define weak_odr",
        _ if program.is_visible(id) => "define dso_local",
        _ if presence == Presence::Shared => "define hidden",
        _ => "define internal",
    };
    let name = program.symbols.operand(Symbol::Function(id));
    let params = wires.iter().zip(0..).map(|(&wire, number)| argument(wire, Operand::Register(number)));
    put!(out, "\n{start}{} {} {name}", convention.result_attribute(), convention.result_type());
    put!(out, "({}{})", commas(params), convention.ellipsis(wires.len()));
    attributes::write_for_definition(out, program, id, convention);
}

impl<'m> Writer<'m> {
    /// Assigns operands to the parameters and constants, which no instruction defines.
    pub(super) fn name_values(&mut self) {
        let (program, body) = (self.program, self.body);
        for (value, inst) in body.values.iter() {
            match inst.op {
                Op::Const(bits) => self.operands[value] = Operand::constant(inst.ty, bits.get()),
                Op::Address(symbol) => {
                    self.operands[value] = program.symbols.operand(symbol);
                    if let Symbol::Global(id) = symbol {
                        self.note_space(
                            self.operands[value],
                            global_space(program.target, &program.module.globals[id]),
                        );
                    }
                }
                _ => {}
            }
        }
        for &param in body.blocks.values().skip(1).flat_map(|block| &block.params) {
            self.operands[param] = self.register();
        }
    }

    /// Writes a block, and returns where its text ends.
    pub(super) fn write_block(&mut self, block: Block) -> usize {
        let data = &self.body[block];
        self.label = Label::of(block);
        if block == Block::ENTRY {
            self.located(self.program.module.functions[self.id].loc, Self::receive_arguments);
            self.probe_ahead();
        }
        for &value in &data.insts {
            self.located(self.body[value].loc, |writer| writer.write_inst(value));
        }
        self.located(data.exit.loc, |writer| {
            writer.locate_thread_locals(data.exit.operand.as_slice());
            writer.write_exit(&data.exit);
            if let Some(node) = writer.latches.get(&block) {
                writer.text.pop();
                put!(writer.text, ", !llvm.loop !{node}\n");
            }
        });
        self.text.len()
    }

    /// Attaches the source location `loc` to all instructions that `write` writes.
    pub(super) fn located(&mut self, loc: Loc, write: impl FnOnce(&mut Self)) {
        let start = self.text.len();
        write(self);
        if let (Some(lines), Some(scope)) = (&mut self.support.lines, self.scope) {
            lines.location(self.program.module, self.body, scope, loc).attach(&mut self.text, start);
        }
    }

    pub(super) fn write_inst(&mut self, value: Value) {
        let inst = &self.body[value];
        self.locate_thread_locals(&inst.args);
        self.operands[value] = match inst.op {
            Op::Copy => self.operands[inst.args[0]],
            Op::Sizeof(ty) => Operand::Int(self.types.size(ty) as i64),
            Op::Lanes(_) if let Some(shuffled) = self.two_source_shuffle(inst) => shuffled,
            Op::Math(math) | Op::Lanes(math) => self.math(inst, math),
            Op::Splat => self.splat(inst.ty, inst.args[0]),
            Op::Permute => self.permute(inst),
            Op::Reduce(reduction) => self.reduce(inst, reduction),
            Op::Make => self.make(inst),
            Op::Get(_) | Op::GetElement => self.get(inst),
            Op::With(_) | Op::WithElement => self.with(inst),
            Op::GetField(index) => {
                let field = self.object_field(inst.args[0], index);
                self.read(field, inst.ty, Volatility::Plain)
            }
            Op::SetField(index) => {
                let field = self.object_field(inst.args[0], index);
                return self.write(field, inst.args[1], Volatility::Plain);
            }
            Op::Alloca(ty, align) => self.alloca(ty, align, inst.flags),
            Op::Spill => self.in_memory(inst.args[0]).address,
            Op::Load => self.load(inst),
            Op::Store => return self.store(inst),
            Op::MaskedLoad | Op::Gather => self.masked_load(inst),
            Op::MaskedStore | Op::Scatter => return self.masked_store(inst),
            Op::Offset(ty) | Op::LaneOffset(ty) => self.offset(inst, ty),
            Op::Field(ty, index) => self.field(inst, ty, index),
            Op::Memcpy | Op::Memmove | Op::Memset => return self.bulk_memory(inst),
            Op::Atomic(_) | Op::AtomicLoad(..) | Op::AtomicStore(..) => self.atomic(inst),
            Op::Fence(ordering, scope) => return self.fence(ordering, scope),
            Op::Call(callee) => self.call(inst, callee),
            Op::CallIndirect(abi) => self.call_indirect(inst, abi),
            Op::VaStart => return self.statement("va_start.p0", &[self.typed(inst.args[0])]),
            Op::Print => return self.print(inst),
            Op::Thread(query, axis) => self.thread_query(query, axis),
            Op::Barrier => return self.barrier(),
            Op::Shuffle(kind) => self.shuffle(inst, kind),
            Op::Vote(_) => self.ballot(inst),
            Op::DynamicShared => self.dynamic_shared(),
            Op::Param | Op::Const(_) | Op::Address(_) | Op::Late(_) => unreachable!("no resolved block has one"),
            Op::New
            | Op::Caught
            | Op::Matches
            | Op::HasPayload(_)
            | Op::Payload
            | Op::TryCall
            | Op::ThrowSaved
            | Op::KernelState
            | Op::Launch(..)
            | Op::DeviceAlloc
            | Op::DeviceFree
            | Op::ToDevice
            | Op::ToHost => {
                unreachable!("legalization leaves no `{}`", inst.op.word())
            }
        };
    }

    pub(super) fn assemble(&self, mut out: &mut String, ends: &[usize]) {
        out.push_str(" {\n");
        let mut start = 0;
        for (block, &end) in self.body.blocks.keys().zip(ends) {
            put!(out, "b{}:\n", block.index());
            match block {
                Block::ENTRY => out.push_str(&self.prologue),
                _ => self.write_phis(out, block),
            }
            out.push_str(&self.text[start..end]);
            start = end;
        }
        out.push_str("}\n");
    }

    pub(super) fn line(&mut self, inst: fmt::Arguments) {
        put!(self.text, "  {inst}\n");
    }

    pub(super) fn assign(&mut self, inst: fmt::Arguments) -> Operand<'m> {
        let result = self.register();
        put!(self.text, "  {result} = {inst}\n");
        result
    }

    pub(super) fn register(&mut self) -> Operand<'m> {
        self.registers += 1;
        Operand::Register(self.registers - 1)
    }

    pub(super) fn is_large(&self, ty: Type) -> bool {
        is_large(self.types, ty)
    }

    pub(super) fn llvm_type(&self, ty: Type) -> LlvmType<'m> {
        LlvmType::of(self.types, ty)
    }

    /// The LLVM operand and type of a value that is held in registers.
    pub(super) fn typed(&self, value: Value) -> Typed<'m> {
        Typed { ty: self.llvm_type(self.body.ty(value)), value: self.operands[value] }
    }

    /// The address of a large value.
    pub(super) fn place_of(&self, value: Value) -> AlignedAddress<'m> {
        self.aligned(self.operands[value], self.body.ty(value))
    }
}
