//! What the host asks of the device. Each call of the runtime gives null, or the name of what to throw.

use super::Writer;
use super::memory::Access;
use crate::device::Role;
use crate::launcher::{PATCH_GLOBALS, kernel_record, patches};
use crate::syntax::{Operand, commas};
use irc_ir::{FuncId, Inst, Layout, Op, Symbol, Type};

/// The sizes of the grid and of the block, and the bytes of shared memory that the launch adds.
const SIZES: Layout = Layout { size: 8 * Op::LAUNCH_SIZES as u64, align: 8 };

impl<'m> Writer<'m> {
    pub(super) fn launch(&mut self, inst: &Inst, id: FuncId, has_state: bool) -> Operand<'m> {
        let split = self.program.split;
        let (Some(number), Some(kernel)) = (split.kernel_number(id), split.kernel(id)) else { return Operand::ZERO };
        let (sizes, params) = (self.slot(SIZES), self.slot(kernel.parameter_layout()));
        for (position, &size) in (0..).zip(&inst.args[..Op::LAUNCH_SIZES]) {
            let place = self.inside(sizes, 8 * position);
            self.write(place, size, Access::Plain);
        }
        for param in &kernel.params {
            let operand = match param.role {
                Role::Argument(position) => Op::LAUNCH_SIZES + usize::from(has_state) + position,
                Role::State if has_state => Op::LAUNCH_SIZES,
                _ => continue,
            };
            let place = self.inside(params, param.offset);
            self.write(place, inst.args[operand], Access::Plain);
        }
        self.runtime.require("irc.launch");
        let (record, sizes, params) = (kernel_record(number), sizes.address, params.address);
        let failure = compute!(self, "call ptr @irc.launch(ptr {record}, ptr {sizes}, ptr {params})");
        if inst.ty != Type::BOOL {
            self.throw_failure(failure);
            return Operand::ZERO;
        }
        let exception = self.runtime.text("KernelException");
        let is_caught = compute!(self, "icmp eq ptr {failure}, {exception}");
        let uncaught = compute!(self, "select i1 {is_caught}, ptr null, ptr {failure}");
        self.throw_failure(uncaught);
        compute!(self, "xor i1 {is_caught}, true")
    }

    pub(super) fn device_alloc(&mut self, inst: &Inst) -> Operand<'m> {
        let (result, bytes) = (self.slot_for(Type::PTR), self.typed(inst.args[0]));
        self.runtime.require("irc.allocate");
        let failure = compute!(self, "call ptr @irc.allocate(ptr {}, {bytes})", result.address);
        self.throw_failure(failure);
        self.read(result, Type::PTR, Access::Plain)
    }

    pub(super) fn device_memory(&mut self, inst: &Inst) {
        let name = match inst.op {
            Op::DeviceFree => "irc_device_free",
            Op::ToDevice => "irc_to_device",
            _ => "irc_to_host",
        };
        self.runtime.require(name);
        let args: Vec<_> = inst.args.iter().map(|&arg| self.typed(arg)).collect();
        let failure = compute!(self, "call ptr @{name}({})", commas(args.iter()));
        if !self.program.split.target.is_host() {
            self.throw_failure(failure);
        }
    }

    fn throw_failure(&mut self, failure: Operand) {
        let (failed, next) = (self.new_label(), self.new_label());
        let is_failure = compute!(self, "icmp ne ptr {failure}, null");
        emit!(self, "br i1 {is_failure}, label %{failed}, label %{next}");
        self.start(failed);
        self.runtime.require("irc.throw_with_detail");
        emit!(self, "call void @irc.throw_with_detail(ptr {failure})");
        self.unwind();
        self.start(next);
    }

    /// Asks an accelerator where its variables are. If it cannot say, whatever is done with the address fails too.
    pub(super) fn locate_remote_variables(&mut self) {
        let program = self.program;
        if program.split.target.is_host() || program.split.manifest.variables.is_empty() {
            return;
        }
        if program.is_visible(self.id) && patches(program).next().is_some() {
            self.runtime.require("irc.patch_once");
            emit!(self, "call void @irc.patch_once(ptr {PATCH_GLOBALS})");
        }
        let uses = self.body.use_counts();
        for (value, inst) in self.body.values.iter().filter(|&(value, _)| uses[value] > 0) {
            if let Op::Address(Symbol::Global(id)) = inst.op
                && let Some(variable) = program.split.variable(id)
            {
                self.runtime.require("irc_device_variable");
                let symbol = self.runtime.text(&variable.symbol);
                self.operands[value] = compute!(self, "call ptr @irc_device_variable(ptr {symbol})");
            }
        }
    }
}
