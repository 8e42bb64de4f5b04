//! One legalized function, an instruction at a time.

use super::abi::Abi;
use super::output::{Output, failure};
use super::translator::{ACCESS, POINTER, Scalars, Translator};
use crate::reserved::calls_returning_twice;
use crate::stack::HEADROOM_BYTES;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, TrapCode, types};
use cranelift_codegen::{CodegenError, Context};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use cranelift_module::{Module as _, ModuleError};
use irc_ir::{Block, Code, Edge, Errors, Exit, ExitKind, Flags, FuncId, Layout, Loc, Op, SideTables, Value};
use smallvec::{SmallVec, smallvec};

/// Cranelift's working memory, which is reused from one function to the next.
pub(super) struct Scratch(Context, FunctionBuilderContext);

impl Default for Scratch {
    fn default() -> Self {
        Self(Context::new(), FunctionBuilderContext::new())
    }
}

pub(super) fn define(output: &mut Output, Scratch(context, builder): &mut Scratch, id: FuncId) -> Result<(), Errors> {
    let program = output.program;
    let (module, function) = (program.module, &program.module.functions[id]);
    let (body, abi) = (&function.body, Abi::new(&module.types, &program.convention(id, &[])).taking_all_registers());
    let refusal = |problem: &str| {
        let message = format!("Cranelift cannot compile {}: {problem}", module.describe(id));
        Errors::from(module.error(Code::Unsupported, function.loc, message).note("use the LLVM back end"))
    };
    let has_unknown_callers =
        (program.is_visible(id) && program.options.common_data) || program.reach.address_taken.contains(&id);
    let returns_twice = calls_returning_twice(module, body);
    match abi.deviation {
        Some(deviation) if has_unknown_callers => return Err(refusal(&format!("it {deviation}"))),
        _ if returns_twice && abi.signature.uses_struct_return_param() => {
            return Err(refusal("it both calls `setjmp` and returns an aggregate in memory"));
        }
        _ => {}
    }
    context.clear();
    context.func.signature = abi.signature.clone();
    let config = output.module.target_config();
    let mut translator = Translator {
        builder: FunctionBuilder::new(&mut context.func, builder),
        output,
        types: &module.types,
        body,
        abi: &abi,
        blocks: body.blocks.table(None),
        values: body.values.table(Scalars::new()),
        allocas: Default::default(),
        homes: returns_twice.then(Default::default),
        result_address: None,
        saved_registers: None,
        imports: Default::default(),
    };
    translator.translate(id)?;
    translator.builder.seal_all_blocks();
    translator.builder.finalize(config);
    match output.module.define_function(output.function(id), context) {
        Err(ModuleError::Compilation(CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge)) => {
            return Err(refusal("its code or its frame is too large"));
        }
        result => result.map_err(failure)?,
    }
    if let Some(code) = context.compiled_code().filter(|_| program.options.line_tables) {
        let start = output.lines.location(module.sources.place(function.loc));
        let rows = code.buffer.get_srclocs_sorted().iter().map(|row| (row.start, row.loc));
        output.lines.add(
            output.function(id),
            &module.names[function.instance.method],
            [(0, start)].into_iter().chain(rows),
        );
    }
    Ok(())
}

impl Translator<'_, '_> {
    fn translate(&mut self, id: FuncId) -> Result<(), Errors> {
        let (body, prologue) = (self.body, self.builder.create_block());
        self.builder.append_block_params_for_function_params(prologue);
        self.builder.switch_to_block(prologue);
        self.receive_arguments(prologue);
        self.make_slots();
        if self.output.program.probes_ahead(id) {
            let top = self.builder.ins().get_stack_pointer(POINTER);
            self.builder.ins().load(types::I8, ACCESS, top, -(HEADROOM_BYTES as i32));
        }
        // Blocks are in reverse postorder, so each definition is translated before its uses.
        for (block, data) in body.blocks.iter() {
            if block != Block::ENTRY {
                let target = self.block(block);
                self.builder.switch_to_block(target);
                let mut scalars = self.builder.block_params(target).to_vec().into_iter();
                for &param in &data.params {
                    self.set(param, scalars.by_ref().take(self.held_as(body.ty(param)).len()).collect());
                }
            }
            for &value in &data.insts {
                self.locate(body[value].loc);
                let scalars = self.inst(value)?;
                self.set(value, scalars);
            }
            self.locate(data.exit.loc);
            self.exit(&data.exit);
        }
        Ok(())
    }

    fn locate(&mut self, loc: Loc) {
        let program = self.output.program;
        if program.options.line_tables {
            self.builder.set_srcloc(self.output.lines.location(program.module.place_in(self.body, loc)));
        }
    }

    /// A slot lives for the whole call, so it is cleared in the prologue rather than at its `alloca`.
    fn make_slots(&mut self) {
        for value in self.body.insts() {
            let Op::Alloca(ty, align) = self.body[value].op else { continue };
            let natural = self.types.layout(ty);
            let slot = self.slot(Layout { align: natural.align.max(align), ..natural });
            self.allocas.insert(value, slot);
            if !self.body[value].flags.contains(Flags::UNINIT) {
                let address = self.slot_address(slot);
                self.clear(address, natural.size);
            }
        }
    }

    fn block(&mut self, block: Block) -> ir::Block {
        self.blocks[block].unwrap_or_else(|| {
            let made = self.builder.create_block();
            for &param in &self.body[block].params {
                self.held_as(self.body.ty(param))
                    .into_iter()
                    .for_each(|ty| _ = self.builder.append_block_param(made, ty));
            }
            *self.blocks[block].insert(made)
        })
    }

    fn inst(&mut self, value: Value) -> Result<Scalars, Errors> {
        let inst = &self.body[value];
        let mut nothing = |act: fn(&mut Self, &irc_ir::Inst)| {
            act(self, inst);
            Ok(Scalars::new())
        };
        Ok(match inst.op {
            Op::Alloca(..) => Scalars::new(),
            Op::Store | Op::SetField(_) => return nothing(Self::store),
            Op::MaskedStore | Op::Scatter => return nothing(Self::masked_store),
            Op::Memcpy | Op::Memmove | Op::Memset => return nothing(Self::bulk_memory),
            Op::VaStart => return nothing(Self::start_variadic),
            Op::Fence(..) => return nothing(Self::fence),
            Op::Copy => self.get(inst.args[0]),
            Op::Sizeof(ty) => smallvec![self.word(self.types.size(ty))],
            Op::Math(math) | Op::Lanes(math) => self.math(inst, math),
            Op::Splat => smallvec![self.scalar(inst.args[0]); inst.ty.lanes() as usize],
            Op::Permute => self.permute(inst),
            Op::Reduce(reduction) => smallvec![self.reduce(inst, reduction)],
            Op::Make => inst.args.iter().flat_map(|&member| self.get(member)).collect(),
            Op::Get(_) | Op::GetElement => self.member(inst),
            Op::With(_) | Op::WithElement => self.with_member(inst),
            Op::Spill => smallvec![self.in_memory(inst.args[0])],
            Op::Load | Op::GetField(_) => self.load(inst),
            Op::MaskedLoad | Op::Gather => self.masked_load(inst),
            Op::Offset(ty) | Op::LaneOffset(ty) => self.offset(inst, ty),
            Op::Field(ty, index) => {
                let offset = self.types.member(ty, index.into()).1;
                self.get(inst.args[0]).into_iter().map(|base| self.plus(base, offset)).collect()
            }
            Op::Atomic(_) | Op::AtomicLoad(..) | Op::AtomicStore(..) => self.atomic(inst),
            Op::Call(callee) => self.call(inst, callee)?,
            Op::CallIndirect(abi) => self.call_indirect(inst, abi)?,
            Op::Print => self.print(inst)?,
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
            | Op::ToHost
            | Op::Thread(..)
            | Op::Barrier
            | Op::Shuffle(_)
            | Op::Vote(_)
            | Op::DynamicShared => unreachable!("legalization leaves the host no `{}`", inst.op.word()),
        })
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, SmallVec<[BlockArg; 4]>) {
        (self.block(edge.target), edge.args.iter().flat_map(|&arg| self.get(arg)).map(BlockArg::Value).collect())
    }

    fn jump(&mut self, edge: &Edge) {
        let (target, args) = self.edge(edge);
        self.builder.ins().jump(target, &args);
    }

    fn exit(&mut self, exit: &Exit) {
        match (&exit.kind, exit.operand) {
            (ExitKind::Return, operand) => self.return_value(operand),
            (ExitKind::Jump, _) => self.jump(&exit.edges[0]),
            (ExitKind::Branch, Some(condition)) => {
                let (condition, yes, no) =
                    (self.scalar(condition), self.edge(&exit.edges[0]), self.edge(&exit.edges[1]));
                self.builder.ins().brif(condition, yes.0, &yes.1, no.0, &no.1);
            }
            (ExitKind::Switch(cases), Some(operand)) => self.switch(operand, cases, &exit.edges),
            (ExitKind::Unreachable, _) => _ = self.builder.ins().trap(TrapCode::unwrap_user(1)),
            (ExitKind::Branch | ExitKind::Switch(_) | ExitKind::Throw(_) | ExitKind::Rethrow | ExitKind::Catch, _) => {
                unreachable!("legalization leaves no such exit")
            }
        }
    }

    /// Cranelift's switch passes no arguments, so each edge gets a block that does.
    fn switch(&mut self, operand: Value, cases: &[i128], edges: &[Edge]) {
        let (mut switch, mask) = (Switch::new(), self.body.ty(operand).mask());
        let ways = Vec::from_iter(edges.iter().map(|_| self.builder.create_block()));
        cases.iter().zip(&ways[1..]).for_each(|(&case, &way)| switch.set_entry((case as u64 & mask).into(), way));
        let operand = self.scalar(operand);
        let wide = self.resized(operand, types::I64);
        switch.emit(&mut self.builder, wide, ways[0]);
        for (way, edge) in ways.into_iter().zip(edges) {
            self.builder.switch_to_block(way);
            self.jump(edge);
        }
    }
}
