//! Interprets kernels: launches and copies between host and device, and the instructions that only a thread can run.

mod launch;
mod order;
mod races;
mod schedule;
mod taint;
mod warp;

use super::code::Reg;
use super::execute::Pause;
use super::machine::{Mode, State};
use super::memory::{Kind, Pointer};
use super::stop::{KernelFailure, StackEntry, StopKind};
use irc_ir::{Axis, FuncId, GlobalId, Keyword, Layout, Module, Ordering, Side, Symbol, ThreadQuery, Type};
use schedule::{Grid, Status};

pub(super) use races::Use;
pub(super) use warp::Exchange;

type Step<T = ()> = Result<T, StopKind>;

/// What the CUDA driver guarantees of an allocation.
const DEVICE_ALIGN: u32 = 256;

/// What a run has asked of the device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub launches: u64,
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
}

#[derive(Default)]
pub(super) struct Device {
    pub traffic: Traffic,
    /// The launch in progress.
    pub grid: Option<Box<Grid>>,
    /// What ended the last launch, with the calls that its thread was in.
    pub failure: Option<(Box<KernelFailure>, Vec<StackEntry>)>,
    /// The tainted values of the running thread.
    pub taint: taint::Taint,
    /// The shuffles whose unspecified results have been used, in the order in which they first were.
    pub unspecified_shuffles: irc_ir::OrderedSet<u32>,
    /// The launch that the host has paused for.
    request: Option<Launch>,
    /// The compiled functions of the side that is not running. Each side has its own, since addresses are built in.
    other_entries: irc_ir::Arena<FuncId, Option<super::code::Entry>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Launch {
    pub kernel: FuncId,
    /// Where the sizes, the state and the arguments lie, one after another.
    pub operands: Reg,
    pub state: Option<Type>,
    /// Where to say whether no thread threw. Without it, the launch throws.
    pub ok: Option<Reg>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum KernelOp {
    Launch(Launch),
    Alloc {
        to: Reg,
        bytes: Reg,
        or_null: bool,
    },
    Free(Reg),
    Copy {
        towards: Side,
        args: [Reg; 3],
    },
    Query {
        to: Reg,
        query: ThreadQuery,
        axis: Axis,
    },
    State {
        to: Reg,
        ty: Type,
    },
    Barrier,
    Fence(Ordering),
    /// A shuffle of one scalar, or a vote.
    Exchange {
        exchange: Exchange,
        to: Reg,
        value: Reg,
        operand: Reg,
    },
    DynamicShared(Reg),
    /// The address of this block's copy of a `shared global`.
    Shared {
        to: Reg,
        global: GlobalId,
    },
}

fn undefined<T>(what: impl Into<String>) -> Step<T> {
    Err(StopKind::Undefined(what.into()))
}

impl State {
    pub(super) fn kernel_operation(&mut self, module: &Module, op: KernelOp) -> Step<Option<Pause>> {
        debug_assert_eq!(self.mode, Mode::Run);
        match op {
            KernelOp::Launch(launch) => {
                self.on_host("launch")?;
                self.device.request = Some(launch);
                return Ok(Some(Pause::Launch));
            }
            KernelOp::Alloc { to, bytes, or_null } => {
                let pointer = match self.device_alloc(self.get(bytes)) {
                    Err(StopKind::Threw(_)) if or_null => Pointer::default(),
                    result => result?,
                };
                self.set_pointer(to, pointer);
            }
            KernelOp::Free(pointer) => self.device_free(self.pointer(pointer))?,
            KernelOp::Copy { towards, args: [to, from, bytes] } => {
                self.copy_across(module, towards, self.pointer(to), self.pointer(from), self.get(bytes))?;
            }
            KernelOp::Query { to, query, axis } => {
                let answer = self.grid(query.word())?.query(query)[axis as usize];
                self.set(to, answer);
            }
            KernelOp::State { to, ty } => {
                let object = self.kernel_state(module, ty)?;
                self.set_pointer(to, object);
            }
            KernelOp::Barrier => {
                self.grid("barrier")?.status = Status::AtBarrier;
                return self.note_effect(None, 0).map(|()| Some(Pause::Waiting));
            }
            KernelOp::Fence(ordering) => {
                self.device.grid.iter_mut().for_each(|grid| grid.order.fence(ordering));
                self.note_effect(None, 0)?;
            }
            KernelOp::Exchange { exchange, to, value, operand } => {
                let (taint, pc) = (self.taint_of(value).or(self.taint_of(operand)), self.pc);
                let offer = warp::Offer { exchange, value: self.get(value), operand: self.get(operand), to, taint, pc };
                self.grid(exchange.word())?.status = Status::AtShuffle(offer);
                return self.note_effect(None, 0).map(|()| Some(Pause::Waiting));
            }
            KernelOp::DynamicShared(to) => {
                let size = self.grid("dynamic_shared")?.geometry.shared;
                let pointer = self.block_memory(Kind::DynamicShared, Layout { size, align: 16 })?;
                self.set_pointer(to, pointer);
            }
            KernelOp::Shared { to, global } => {
                let pointer = self.shared(module, global)?;
                self.set_pointer(to, pointer);
            }
        }
        Ok(None)
    }

    fn grid(&mut self, word: &str) -> Step<&mut Grid> {
        let grid = self.device.grid.as_deref_mut();
        grid.ok_or_else(|| StopKind::Undefined(format!("the host reaches `{word}`, which only device code can run")))
    }

    fn on_host(&mut self, word: &str) -> Step {
        match self.device.grid {
            Some(_) => undefined(format!("device code reaches `{word}`, which only the host can run")),
            None => self.note_effect(None, 0),
        }
    }

    fn device_alloc(&mut self, size: u64) -> Step<Pointer> {
        self.on_host("device_alloc")?;
        let layout = Some(Layout { size, align: DEVICE_ALIGN }).filter(|_| size <= self.memory.limit);
        let allocate = |layout| self.memory.on(Side::Device, |memory| memory.allocate(Kind::Buffer, layout).ok());
        layout.and_then(allocate).ok_or_else(|| StopKind::Threw("OutOfMemory".into()))
    }

    fn device_free(&mut self, pointer: Pointer) -> Step {
        self.on_host("device_free")?;
        match self.memory.allocation(pointer) {
            Some(at) if at.kind == Kind::Buffer && at.base == pointer.address => self.memory.release(pointer),
            None if pointer.address == 0 => {}
            None if pointer.origin != 0 => return undefined("`device_free` of memory after its end of life"),
            _ => return undefined("`device_free` of an address that `device_alloc` did not give"),
        }
        Ok(())
    }

    fn copy_across(&mut self, module: &Module, towards: Side, to: Pointer, from: Pointer, size: u64) -> Step {
        let (word, source_side) =
            if towards == Side::Device { ("to_device", Side::Host) } else { ("to_host", Side::Device) };
        self.on_host(word)?;
        if size == 0 {
            return Ok(());
        }
        let mut end = |role: &str, pointer: Pointer, side: Side| match self.memory.allocation(pointer) {
            Some(at) if at.side != side => {
                let (what, found) = (at.kind.describe(module), at.side);
                undefined(format!("the {role} of `{word}` must be {side} memory, but {what} is {found} memory"))
            }
            _ => self.memory.on(side, |memory| memory.check(module, pointer, size, 1)),
        };
        let (source, target) = (end("source", from, source_side)?, end("target", to, towards)?);
        if let Some(symbol) = self.symbol_of(to).filter(|&symbol| module.is_read_only(symbol)) {
            return undefined(format!("a write to {}, which is const", module.describe_symbol(symbol)));
        }
        self.memory.copy(&target, &source, size as usize);
        let traffic = &mut self.device.traffic;
        *if towards == Side::Device { &mut traffic.bytes_to_device } else { &mut traffic.bytes_to_host } += size;
        Ok(())
    }

    fn kernel_state(&mut self, module: &Module, wanted: Type) -> Step<Pointer> {
        match self.grid("kernel_state")?.state {
            Some((ty, object)) if ty == wanted => Ok(object),
            Some((ty, _)) => {
                let (wanted, given) = (module.type_text(wanted), module.type_text(ty));
                undefined(format!("`kernel_state` asks for a {wanted}, but the launch's state is a {given}"))
            }
            None => undefined("`kernel_state` in a launch that has no `state`"),
        }
    }

    fn shared(&mut self, module: &Module, global: GlobalId) -> Step<Pointer> {
        let symbol = Symbol::Global(global);
        if self.device.grid.is_none() {
            return Ok(self.memory.symbol(module, symbol));
        }
        self.block_memory(Kind::Symbol(symbol), module.extent(symbol).ok_or(StopKind::Instruction("extern global"))?)
    }

    /// Memory of which each block has its own, made when the block first asks for it.
    fn block_memory(&mut self, kind: Kind, layout: Layout) -> Step<Pointer> {
        if let Some(&(_, known)) = self.grid("shared")?.shared.iter().find(|entry| entry.0 == kind) {
            return Ok(known);
        }
        let pointer = self.memory.allocate(kind, layout)?;
        self.grid("shared")?.shared.push((kind, pointer));
        Ok(pointer)
    }
}
