//! What only device code does. A GPU has instructions for it; elsewhere a thread has a record from its launcher.

use super::Writer;
use super::control::Label;
use crate::Target;
use crate::device::{Needs, Role, ThrowSite, may_write};
use crate::syntax::Operand;
use irc_ir::{Axis, Loc, Op, Ordering, Scope, Side, Symbol, ThreadQuery, Type, Value};

/// The buffer that holds a `cpu` kernel's parameters.
const PACKED: Operand = Operand::Register(0);

/// The fields of a thread's record, counted in eight bytes. The first is the site of its throw, and the ids and sizes
/// follow, three for each `ThreadQuery`.
const FIRST_ID_FIELD: usize = 1;
const SHARED_MEMORY_FIELD: usize = 13;

impl<'m> Writer<'m> {
    pub(super) fn packed_argument(&mut self, offset: u64) -> Operand<'m> {
        compute!(self, "getelementptr inbounds i8, ptr {PACKED}, i64 {offset}")
    }

    pub(super) fn receive_hidden(&mut self) {
        let (hidden, count) = (self.convention.hidden, self.convention.all_wires().len() as u32);
        if hidden.contains(Needs::CONTEXT) {
            self.context = Operand::Register(count - 1);
        }
        if hidden.contains(Needs::STATE) {
            self.state = Operand::Register(count - hidden.iter().count() as u32);
        } else if let Some(state) = self.program.split.kernel(self.id).and_then(|kernel| kernel.param(Role::State)) {
            let address = self.packed_argument(state.offset);
            self.state = compute!(self, "load ptr, ptr {address}, align 8");
        }
    }

    /// Finds the globals that have no fixed address.
    pub(super) fn locate_globals(&mut self) {
        let (program, split) = (self.program, self.program.split);
        if program.side == Side::Host {
            return self.locate_remote_variables();
        }
        if program.target.is_gpu() || !self.convention.hidden.contains(Needs::CONTEXT) {
            return;
        }
        for (value, inst) in self.body.values.iter() {
            if let Op::Address(Symbol::Global(id)) = inst.op
                && let Some(offset) = split.shared_offsets.get(&id)
            {
                let memory = self.thread_field("ptr", SHARED_MEMORY_FIELD);
                self.operands[value] = compute!(self, "getelementptr i8, ptr {memory}, i64 {offset}");
            }
        }
    }

    /// A slot that is filled with an argument of the kernel, and then only read, can be the argument itself.
    pub(super) fn forward_arguments(&mut self) {
        let (module, body) = (self.program.module, self.body);
        if !module.functions[self.id].kernel {
            return;
        }
        for &store in body.blocks.values().flat_map(|block| &block.insts) {
            let (Op::Store, &[slot, argument]) = (body[store].op, &body[store].args[..]) else { continue };
            let Op::Alloca(ty, align) = body[slot].op else { continue };
            let fits = ty == body.ty(argument) && align <= self.types.layout(ty).align && !body[store].is_volatile();
            // Two slots must not come to have one address.
            let is_free = body.params().contains(&argument) && !self.forwarded.values().any(|&other| other == argument);
            if fits && is_free && self.is_at_rest(argument) && !may_write(module, self.id, slot, Some(store)) {
                self.forwarded.extend([(slot, argument), (store, argument)]);
            }
        }
    }

    pub(super) fn dynamic_shared(&mut self) -> Operand<'m> {
        if self.program.target.is_gpu() {
            self.runtime.require("irc_dynamic_shared");
            return Operand::Word("addrspacecast (ptr addrspace(3) @irc_dynamic_shared to ptr)");
        }
        let memory = self.thread_field("ptr", SHARED_MEMORY_FIELD);
        compute!(self, "getelementptr i8, ptr {memory}, i64 {}", self.program.split.shared_layout.size)
    }

    fn thread_field(&mut self, ty: &str, field: usize) -> Operand<'m> {
        let context = self.context;
        let address = compute!(self, "getelementptr inbounds i64, ptr {context}, i64 {field}");
        compute!(self, "load {ty}, ptr {address}, align 8")
    }

    pub(super) fn thread_query(&mut self, query: ThreadQuery, axis: Axis) -> Operand<'m> {
        let narrow = match (self.program.target, query) {
            (Target::Nvptx64(_), _) => {
                let register = ["tid", "ctaid", "ntid", "nctaid"][query as usize];
                self.read_intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{register}.{axis}"))
            }
            (Target::Amdgcn(_), ThreadQuery::ThreadId) => {
                self.read_intrinsic(&format!("llvm.amdgcn.workitem.id.{axis}"))
            }
            (Target::Amdgcn(_), ThreadQuery::BlockId) => {
                self.read_intrinsic(&format!("llvm.amdgcn.workgroup.id.{axis}"))
            }
            (Target::Amdgcn(_), _) => {
                let name = if query == ThreadQuery::BlockDim { "irc.block_dim" } else { "irc.grid_dim" };
                self.runtime.require(name);
                compute!(self, "call i32 @{name}(i64 {})", axis as usize)
            }
            _ => return self.thread_field("i64", FIRST_ID_FIELD + 3 * query as usize + axis as usize),
        };
        compute!(self, "zext i32 {narrow} to i64")
    }

    fn read_intrinsic(&mut self, name: &str) -> Operand<'m> {
        self.runtime.declare_signature(format!("i32 @{name}()"));
        compute!(self, "call i32 @{name}()")
    }

    pub(super) fn call_intrinsic(&mut self, name: &str) {
        self.runtime.declare_signature(format!("void @{name}()"));
        emit!(self, "call void @{name}()");
    }

    pub(super) fn barrier(&mut self) {
        let context = self.context;
        match self.program.target {
            Target::Nvptx64(_) => self.call_intrinsic("llvm.nvvm.barrier0"),
            Target::Amdgcn(_) => {
                self.fence(Ordering::Release, Scope::Block);
                self.call_intrinsic("llvm.amdgcn.s.barrier");
                self.fence(Ordering::Acquire, Scope::Block);
            }
            Target::Host(_) | Target::Ve => {
                // The launcher resumes no thread of a block in which one has thrown.
                self.runtime.require("irc_barrier");
                if self.program.target.is_host() {
                    self.finish_sums();
                }
                return emit!(self, "call void @irc_barrier(ptr {context})");
            }
        }
        if self.convention.hidden.contains(Needs::CONTEXT) {
            let site = compute!(self, "load volatile i64, ptr {context}, align 8");
            self.leave_if_thrown(site);
        }
    }

    /// Makes LLVM finish here what the loop just before has summed up. Once it has unrolled that loop, it would add
    /// after the barrier, and so keep every term on the thread's stack.
    fn finish_sums(&mut self) {
        let (body, here) = (self.body, self.block);
        let mut ways_in = body.blocks.iter().filter(|(_, data)| data.exit.successors().any(|next| next == here));
        let (Some((before, data)), None) = (ways_in.next(), ways_in.next()) else { return };
        let carried = data.exit.edges.iter().filter(|edge| edge.target == before).flat_map(|edge| &edge.args);
        for &sum in carried.filter(|&&sum| matches!(body.ty(sum), Type::I32 | Type::I64 | Type::F32 | Type::F64)) {
            let operand = self.typed(sum);
            emit!(self, r#"call void asm sideeffect "", "r"({operand})"#);
        }
    }

    pub(super) fn yield_if_polling(&mut self, value: Value) {
        if self.program.side == Side::Device && self.program.split.polls.contains(&(self.id, value)) {
            let context = self.context;
            self.runtime.require("irc.poll");
            emit!(self, "call void @irc.poll(ptr {context})");
        }
    }

    /// The number by which the manifest knows a throw of this function.
    pub(super) fn throw_site(&self, name: &[u8], loc: Loc) -> usize {
        let site = ThrowSite::new(self.program.module, self.id, name, loc);
        self.program.split.throws.get_index_of(&site).unwrap_or_default() + 1
    }

    pub(super) fn throw_on_device(&mut self, site: usize) {
        let context = self.context;
        if !self.program.target.is_gpu() {
            emit!(self, "store i64 {site}, ptr {context}, align 8");
            return self.write_return(None);
        }
        self.runtime.require("irc.record_throw");
        emit!(self, "call void @irc.record_throw(ptr {context}, i64 {site})");
        self.end_thread();
    }

    /// A trap would ruin a GPU's context, so a thread that fails merely ends.
    pub(super) fn end_thread(&mut self) {
        let is_nvidia = matches!(self.program.target, Target::Nvptx64(_));
        self.call_intrinsic(if is_nvidia { "llvm.nvvm.exit" } else { "llvm.amdgcn.endpgm" });
        emit!(self, "unreachable");
    }

    /// After a call. On a GPU a callee that throws does not come back.
    pub(super) fn pass_on_device_throw(&mut self, callee: Needs) {
        if callee.contains(Needs::THROWS) && !self.program.target.is_gpu() {
            let site = self.thread_field("i64", 0);
            self.leave_if_thrown(site);
        }
    }

    fn leave_if_thrown(&mut self, site: Operand) {
        let thrown = compute!(self, "icmp ne i64 {site}, 0");
        self.leave_if(thrown, Label::Unwind);
    }
}
