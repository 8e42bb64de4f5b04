//! The machine's state, and the loop around its fast path.

use super::code::{Code, Entry, FIRST_PARAM, Reg};
use super::evaluate::Externs;
use super::execute::Pause;
use super::kernel::Device;
use super::library::{Environment, Process};
use super::memory::{Memory, Pointer};
use super::stop::{StackEntry, Stop, StopKind};
use super::throws::Throws;
use super::values::width;
use super::watch::Watches;
use irc_ir::{Body, FuncId, Module, SideTables};
use rustc_hash::{FxHashMap, FxHashSet};

/// How much one run may use.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Instructions.
    pub fuel: u64,
    /// Calls in progress.
    pub depth: usize,
    /// Slots, objects and globals; and as much again for registers.
    pub bytes: u64,
}

impl Limits {
    /// For a whole program.
    pub const RUN: Limits = Limits { fuel: i64::MAX as u64, depth: 2_000_000, bytes: 2 << 30 };
    /// For one call at compile time.
    pub const EVALUATION: Limits = Limits { fuel: 50_000_000, depth: 200_000, bytes: 64 << 20 };
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Mode {
    /// Runs everything, and checks promises.
    Run,
    /// As `Run`, but promises are not checked and device code sees a launch of one thread.
    Trial,
    /// Gives up at whatever could differ at run time.
    Evaluate,
}

/// The record of a call in progress.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Frame {
    pub return_to: u32,
    pub base: u32,
    /// Where the result goes, counted from the start of the stack.
    pub result: u32,
}

/// What a run reads and writes outside the machine.
pub(super) struct World<'a> {
    pub module: &'a Module,
    /// The bodies to run, where they are not those in the module.
    pub bodies: &'a FxHashMap<FuncId, Body>,
    pub externs: &'a Externs,
    pub environment: &'a Environment,
    pub output: &'a mut dyn std::io::Write,
}

pub(super) struct State {
    pub mode: Mode,
    pub limits: Limits,
    pub registers: Vec<u64>,
    pub frames: Vec<Frame>,
    pub pc: u32,
    pub base: u32,
    pub fuel: i64,
    /// The fuel that slow instructions have used beyond one each.
    pub surcharge: u64,
    pub memory: Memory,
    /// The slots of the calls in progress, each with the depth of its call.
    pub slots: Vec<(usize, Pointer)>,
    /// The objects that an evaluation has made, which end with it.
    pub objects: Vec<Pointer>,
    pub watches: Watches,
    /// The instructions that have read unwritten memory, in the order in which they first did.
    pub unwritten_reads: Vec<u32>,
    pub warned: FxHashSet<u32>,
    pub device: Device,
    pub process: Process,
    pub throws: Throws,
}

pub(super) struct Machine {
    pub code: Code,
    pub state: State,
}

impl State {
    #[inline]
    pub fn get(&self, register: Reg) -> u64 {
        self.registers[(self.base + register) as usize]
    }

    #[inline]
    pub fn set(&mut self, register: Reg, bits: u64) {
        self.registers[(self.base + register) as usize] = bits;
    }

    #[inline]
    pub fn pointer(&self, register: Reg) -> Pointer {
        Pointer { address: self.get(register), origin: self.get(register + 1) }
    }

    #[inline]
    pub fn set_pointer(&mut self, register: Reg, pointer: Pointer) {
        self.set(register, pointer.address);
        self.set(register + 1, pointer.origin);
    }

    pub fn window(&self, first: Reg, count: u32) -> &[u64] {
        &self.registers[(self.base + first) as usize..][..count as usize]
    }

    /// Ends the life of the slots of every call that is at least so deep.
    pub fn release_slots(&mut self, depth: usize) {
        while let Some((_, slot)) = self.slots.pop_if(|slot| slot.0 >= depth) {
            self.memory.release(slot);
        }
    }

    /// Charges an evaluation for moving many bytes in one instruction.
    pub fn charge_bytes(&mut self, bytes: u64) {
        if self.mode != Mode::Run {
            self.charge(bytes / 16);
        }
    }

    pub fn charge(&mut self, extra: u64) {
        (self.fuel, self.surcharge) = (self.fuel - extra as i64, self.surcharge + extra);
    }
}

impl Machine {
    pub fn new(mode: Mode, limits: Limits) -> Self {
        let state = State {
            mode,
            limits,
            registers: Vec::new(),
            frames: Vec::new(),
            pc: 0,
            base: 0,
            fuel: 0,
            surcharge: 0,
            memory: Memory::new(limits.bytes, mode == Mode::Run),
            slots: Vec::new(),
            objects: Vec::new(),
            watches: Watches::default(),
            unwritten_reads: Vec::new(),
            warned: FxHashSet::default(),
            device: Device::default(),
            process: Process::default(),
            throws: Throws::default(),
        };
        Self { code: Code::default(), state }
    }

    /// Runs a function on arguments laid out as registers, and gives the registers of its result.
    pub fn call(&mut self, world: &mut World, id: FuncId, args: &[u64], fuel: u64) -> Result<Vec<u64>, Stop> {
        let state = &mut self.state;
        state.release_slots(0);
        state.objects.drain(..).for_each(|object| state.memory.release(object));
        state.frames.clear();
        state.watches.clear();
        state.throws.payload = None;
        (state.base, state.surcharge, state.fuel) = (0, 0, fuel.min(i64::MAX as u64) as i64);
        // The result comes back at the start of the stack, so the first frame starts past it.
        let count = width(&world.module.types, world.module.functions[id].result()) as usize;
        let outcome = self.prepare(world, id, count as u64).and_then(|entry| {
            let state = &mut self.state;
            state.registers[count] = 0;
            state.registers[count + FIRST_PARAM as usize..][..args.len()].copy_from_slice(args);
            state.frames.push(Frame { return_to: 0, base: 0, result: 0 });
            (state.base, state.pc) = (count as u32, entry.start);
            self.resume(world)
        });
        outcome.map(|()| self.state.registers[..count].to_vec()).map_err(|kind| self.stop(kind))
    }

    /// Compiles a function if need be, and makes room for a call of it whose frame starts at `base`.
    pub fn prepare(&mut self, world: &World, id: FuncId, base: u64) -> Result<Entry, StopKind> {
        let State { mode, limits, memory, registers, frames, .. } = &mut self.state;
        self.code.entries.grow(world.module.functions.len(), None);
        let too_large = || StopKind::Limit(format!("{} bytes of values in calls in progress", limits.bytes));
        let most = (limits.bytes / 8).min(u64::from(u32::MAX) / 4);
        if self.code.entries[id].is_none() {
            let entry =
                super::compile::compile(&mut self.code, memory, world, *mode, id, most).ok_or_else(too_large)?;
            self.code.entries[id] = Some(entry);
        }
        let entry = self.code.entries[id].ok_or_else(too_large)?;
        let needed = base + u64::from(entry.registers);
        if needed > most {
            return Err(too_large());
        }
        if frames.len() >= limits.depth {
            return Err(StopKind::Limit(format!("{} calls in progress, the greatest depth", limits.depth)));
        }
        if needed > registers.len() as u64 {
            registers.resize((2 * needed).min(most) as usize, 0);
        }
        Ok(entry)
    }

    pub fn resume(&mut self, world: &mut World) -> Result<(), StopKind> {
        loop {
            let result = match super::execute::execute(&self.code, &mut self.state, world) {
                Ok(Pause::Finished | Pause::Waiting) => return Ok(()),
                Ok(Pause::Launch) => self.launch(world),
                Ok(Pause::Call { callee, frame, to }) => self.enter(world, callee, frame, to),
                Err(kind) => Err(kind),
            };
            match result {
                Err(StopKind::Threw(name)) if self.catch(world.module, &name)? => {}
                Err(kind) => self.recover(world, kind)?,
                Ok(()) => {}
            }
        }
    }

    fn enter(&mut self, world: &World, callee: FuncId, frame: Reg, to: Reg) -> Result<(), StopKind> {
        let entry = self.prepare(world, callee, u64::from(self.state.base) + u64::from(frame))?;
        let state = &mut self.state;
        state.frames.push(Frame { return_to: state.pc, base: state.base, result: state.base + to });
        (state.base, state.pc) = (state.base + frame, entry.start);
        state.set(super::code::ZERO, 0);
        Ok(())
    }

    /// The instruction that is running, as `pc` has already moved past it.
    pub fn site(&self, pc: u32) -> Option<StackEntry> {
        self.code.sites.get((pc as usize).checked_sub(1)?).copied()
    }

    fn stop(&mut self, kind: StopKind) -> Stop {
        let (kernel, mut stack) =
            self.state.device.failure.take().map(|(what, stack)| (Some(what), stack)).unwrap_or_default();
        let frames = &self.state.frames;
        let pcs = [self.state.pc].into_iter().chain(frames.iter().rev().map(|frame| frame.return_to));
        stack.extend(pcs.take(frames.len()).filter_map(|pc| self.site(pc)));
        let omitted = stack.len().saturating_sub(2 * Stop::KEPT_AT_EACH_END);
        if omitted > 0 {
            stack.drain(Stop::KEPT_AT_EACH_END..Stop::KEPT_AT_EACH_END + omitted);
            stack.shrink_to_fit();
        }
        Stop { kind, stack, omitted, kernel }
    }

    /// The instructions that have read memory that was never written.
    pub fn unwritten_reads(&self) -> Vec<StackEntry> {
        self.state.unwritten_reads.iter().filter_map(|&pc| self.site(pc)).collect()
    }
}
