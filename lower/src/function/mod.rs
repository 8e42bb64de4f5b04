//! One function's body as LLVM text.
//!
//! Blocks are written in one pass, in reverse postorder. Stack slots and `phi`s are known only at the end, and are
//! spliced in then.

/// Writes an instruction that has no result.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => { $writer.line(format_args!($($format)*)) };
}

/// Writes an instruction, and gives its result.
macro_rules! compute {
    ($writer:expr, $($format:tt)*) => { $writer.assign(format_args!($($format)*)) };
}

mod aggregate;
mod atomic;
mod call;
mod control;
mod device;
mod half;
mod launch;
mod math;
mod memory;
mod print;
mod shuffle;
mod storage;
mod vector;

use crate::convention::{Attribute, Convention, Wire, is_large};
use crate::globals::global_space;
use crate::lines::Scope;
use crate::program::Program;
use crate::runtime::Runtime;
use crate::syntax::{LlvmType, Operand, Typed, commas, put};
use crate::{Target, attributes};
use control::{Arrival, Label};
use irc_analysis::Facts;
use irc_ir::{
    Arena, Block, Body, Cfg, Dominators, Flags, FuncId, Handle, Inst, Loc, Op, OrderedSet, Symbol, Type, Types, Value,
};
use memory::{Access, Place};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;
use storage::Storage;

pub(crate) fn write_definition(out: &mut String, program: &Program, runtime: &mut Runtime, id: FuncId) {
    let (body, types) = (&program.module.functions[id].body, &program.module.types);
    let cfg = Cfg::new(body);
    let dominators = body.insts().any(|inst| needs_facts(&body[inst])).then(|| Dominators::new(body, &cfg));
    let facts = dominators.as_ref().map(|dominators| Facts::new(body, &cfg, dominators));
    let convention = program.convention(id, &[]);
    let scope = runtime.lines.as_mut().map(|lines| lines.function(program, id));
    let mut writer = Writer {
        program,
        runtime,
        types,
        body,
        id,
        convention: &convention,
        facts: facts.as_ref(),
        storage: Storage::plan(program.module, body, &cfg),
        operands: body.values.table(Operand::ZERO),
        arrivals: body.blocks.table(Vec::new()),
        vector_loops: vector::VectorLoops::find(program.module, id),
        resting: FxHashMap::default(),
        constant_addresses: FxHashSet::default(),
        forwarded: FxHashMap::default(),
        state: Operand::ZERO,
        context: Operand::ZERO,
        exits: OrderedSet::default(),
        prologue: String::new(),
        text: String::with_capacity(body.values.len() * 48),
        registers: convention.all_wires().len() as u32,
        labels: body.blocks.len() as u32,
        block: Block::ENTRY,
        label: Label::of(Block::ENTRY),
        scope,
    };
    writer.name_values(&cfg);
    let ends: Vec<usize> = cfg.order.iter().map(|&block| writer.write_block(block)).collect();
    writer.located(Loc::NONE, Writer::write_shared_exits);
    writer.write_header(out);
    writer.assemble(out, &cfg, &ends);
}

/// Whether knowing the operands' ranges may save a guard or a mask.
fn needs_facts(inst: &Inst) -> bool {
    match inst.op {
        Op::Math(math) => (math.is_division() || math.is_shift()) && !inst.flags.contains(Flags::UNCHECKED),
        op => matches!(op, Op::GetElement | Op::WithElement),
    }
}

struct Writer<'m> {
    program: &'m Program<'m>,
    runtime: &'m mut Runtime,
    types: &'m Types,
    body: &'m Body,
    id: FuncId,
    convention: &'m Convention<'m>,
    facts: Option<&'m Facts<'m>>,
    storage: Storage,
    /// What stands for each value: itself, or its address if it is large.
    operands: Arena<Value, Operand<'m>>,
    arrivals: Arena<Block, Vec<Arrival<'m>>>,
    vector_loops: vector::VectorLoops<'m>,
    /// The small aggregates that also lie in memory which does not change during the call.
    resting: FxHashMap<Value, Place<'m>>,
    /// The generic addresses that are known to lie in AMD's constant space.
    constant_addresses: FxHashSet<Operand<'m>>,
    /// A kernel's slots that only ever hold one of its arguments, and the stores that fill them, with that argument.
    forwarded: FxHashMap<Value, Value>,
    /// The hidden parameters, where the function has them.
    state: Operand<'m>,
    context: Operand<'m>,
    /// The blocks that failed guards and checks share.
    exits: OrderedSet<Label>,
    /// The stack slots, and what clears them.
    prologue: String,
    text: String,
    /// How many are in use. The first are the LLVM function's parameters.
    registers: u32,
    labels: u32,
    block: Block,
    /// The LLVM block being written. Guards split one of irc's into several.
    label: Label,
    /// The function in the line tables, if there are any.
    scope: Option<Scope>,
}

impl<'m> Writer<'m> {
    /// Gives an operand to each value that no instruction defines.
    fn name_values(&mut self, cfg: &Cfg) {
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
        for &param in cfg.order.iter().skip(1).flat_map(|&block| &body[block].params) {
            let ty = body.ty(param);
            self.operands[param] = if self.is_large(ty) { self.slot_for(ty).address } else { self.register() };
        }
    }

    /// Returns where the block's text ends.
    fn write_block(&mut self, block: Block) -> usize {
        (self.block, self.label) = (block, Label::of(block));
        if block == Block::ENTRY {
            self.located(self.program.module.functions[self.id].loc, |writer| {
                writer.receive_arguments();
                writer.locate_globals();
                writer.forward_arguments();
            });
        }
        for &value in &self.body[block].insts {
            self.located(self.body[value].loc, |writer| {
                if let Some(result) = writer.write_inst(value) {
                    writer.operands[value] = result;
                }
                writer.yield_if_polling(value);
            });
        }
        self.located(self.body[block].exit.loc, Self::write_exit);
        self.text.len()
    }

    /// Enters all that `write` writes in the line tables.
    fn located(&mut self, loc: Loc, write: impl FnOnce(&mut Self)) {
        let start = self.text.len();
        write(self);
        if let (Some(lines), Some(scope)) = (&mut self.runtime.lines, self.scope) {
            lines.location(self.program.module, self.body, scope, loc).attach(&mut self.text, start);
        }
    }

    fn write_inst(&mut self, value: Value) -> Option<Operand<'m>> {
        let inst = &self.body[value];
        Some(match inst.op {
            Op::Alloca(..) | Op::Store if self.forwarded.contains_key(&value) => {
                self.in_memory(self.forwarded[&value]).address
            }
            Op::Copy => self.operands[inst.args[0]],
            Op::Sizeof(ty) => Operand::Int(self.types.size(ty) as i64),
            Op::Math(math) if self.needs_double(inst, math) => self.half_math(inst, math),
            Op::Math(math) => self.math(value, math),
            Op::Make => self.make(inst),
            Op::Get(index) => self.get(value, index.into()),
            Op::With(index) => self.with(value, index.into()),
            Op::GetElement => self.get_element(value),
            Op::WithElement => self.with_element(value),
            Op::New => self.new_object(value),
            Op::GetField(index) => {
                let field = self.object_field(inst.args[0], index);
                self.read(field, inst.ty, Access::Plain)
            }
            Op::Alloca(ty, align) => self.alloca(ty, align, inst.flags),
            Op::Load => self.load(value),
            Op::Offset(ty) => self.offset(inst, ty),
            Op::Field(ty, index) => self.field(inst, ty, index),
            Op::Atomic(atomic) => self.atomic(inst, atomic),
            Op::Call(callee) => self.call(inst, callee),
            Op::CallIndirect(abi) => self.call_indirect(inst, abi),
            Op::Thread(query, axis) => self.thread_query(query, axis),
            Op::Shuffle(kind) => self.shuffle(inst, kind),
            Op::DynamicShared => self.dynamic_shared(),
            Op::KernelState => self.state,
            Op::Launch(kernel, has_state) => self.launch(inst, kernel, has_state),
            Op::DeviceAlloc => self.device_alloc(inst),
            _ => {
                self.write_statement(inst);
                return None;
            }
        })
    }

    fn write_statement(&mut self, inst: &Inst) {
        match inst.op {
            Op::SetField(index) => {
                let field = self.object_field(inst.args[0], index);
                self.write(field, inst.args[1], Access::Plain);
            }
            Op::Store => self.store(inst),
            Op::Memcpy | Op::Memmove | Op::Memset => self.bulk_memory(inst),
            Op::VaStart => self.va_start(inst),
            Op::Print => self.print(inst),
            Op::Fence(ordering, scope) => self.fence(ordering, scope),
            Op::Barrier => self.barrier(),
            Op::DeviceFree | Op::ToDevice | Op::ToHost => self.device_memory(inst),
            // What is unresolved has been refused.
            _ => {}
        }
    }

    fn write_header(&self, mut out: &mut String) {
        let Self { program, convention, id, .. } = *self;
        let mut wires = convention.all_wires();
        if program.reach.address_taken.contains(&id) {
            // A caller that has only the address need not agree about which parameters are unsigned.
            wires
                .iter_mut()
                .filter(|wire| wire.attribute.is_extension())
                .for_each(|wire| wire.attribute = Attribute::None);
        }
        let linkage = match (program.module.functions[id].kernel, program.target) {
            (true, Target::Nvptx64(_)) => "ptx_kernel",
            (true, Target::Amdgcn(_)) => "protected amdgpu_kernel",
            (true, Target::Ve) => "dso_local",
            _ if program.is_visible(id) && program.options.common_data && program.target.is_host() => "weak_odr",
            _ if program.is_visible(id) => "dso_local",
            _ => "internal",
        };
        let name = program.symbols.operand(Symbol::Function(id));
        let params = wires.iter().zip(0..).map(|(&wire, number)| argument(wire, Operand::Register(number)));
        put!(out, "\ndefine {linkage}{} {} {name}", convention.result_attribute(), convention.result_type());
        put!(out, "({}{})", commas(params), convention.ellipsis(wires.len()));
        attributes::write_for_definition(out, program, id, convention);
        self.scope.into_iter().for_each(|scope| put!(out, "{scope}"));
    }

    fn assemble(&self, mut out: &mut String, cfg: &Cfg, ends: &[usize]) {
        out.push_str(" {\n");
        let mut start = 0;
        for (&block, &end) in cfg.order.iter().zip(ends) {
            put!(out, "b{}:\n", block.index());
            match block {
                Block::ENTRY => out.push_str(&self.prologue),
                _ => self.write_phis(out, block),
            }
            out.push_str(&self.text[start..end]);
            start = end;
        }
        out.push_str(&self.text[start..]);
        out.push_str("}\n");
        self.vector_loops.write_metadata(out);
    }

    fn line(&mut self, inst: fmt::Arguments) {
        put!(self.text, "  {inst}\n");
    }

    fn assign(&mut self, inst: fmt::Arguments) -> Operand<'m> {
        let result = self.register();
        put!(self.text, "  {result} = {inst}\n");
        result
    }

    fn register(&mut self) -> Operand<'m> {
        self.registers += 1;
        Operand::Register(self.registers - 1)
    }

    fn is_large(&self, ty: Type) -> bool {
        is_large(self.types, ty)
    }

    fn llvm_type(&self, ty: Type) -> LlvmType<'m> {
        LlvmType::of(self.types, ty)
    }

    /// A value that is not large, with its type.
    fn typed(&self, value: Value) -> Typed<'m> {
        Typed { ty: self.llvm_type(self.body.ty(value)), value: self.operands[value] }
    }

    /// Where a large value is.
    fn place_of(&self, value: Value) -> Place<'m> {
        self.aligned(self.operands[value], self.body.ty(value))
    }

    /// Whether a division or an indexing needs its guard.
    fn may_throw(&self, value: Value) -> bool {
        self.facts.is_none_or(|facts| facts.may_throw(self.program.module, value, self.block))
    }
}

fn argument(wire: Wire, value: Operand) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{wire} {value}"))
}

/// Those of an instruction's flags that LLVM has under the same name, each after a space.
fn llvm_flags(flags: Flags) -> impl fmt::Display {
    let shared = [Flags::INBOUNDS, Flags::NUW, Flags::NSW, Flags::EXACT, Flags::CONTRACT];
    fmt::from_fn(move |f| {
        let present = shared.into_iter().filter(|&flag| flags.contains(flag));
        present.flat_map(Flags::words).try_for_each(|word| write!(f, " {word}"))
    })
}
