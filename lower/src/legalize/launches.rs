//! Turns launches, copies and device allocations into calls of the runtime. Each call returns null, or the name to
//! throw.
//!
//! ```text
//! launch @k(%p) grid 4 block 64    =>    store %sizes, …    store %params, %p
//!                                        %failure = call @irc.launch(@k.kernel, %sizes, %params)
//! ```
//!
//! `@k.kernel` is a table that describes the kernel to the runtime. An accelerator's variables are looked up by their symbols.

use super::build::{Builder, Outcome};
use super::record::FAILURE_PAYLOAD;
use super::throws::place_of;
use super::{Unit, WorkLeft, cpu};
use crate::device::{Intent, Kernel, KernelParam, Needs, Role, ThrowSite};
use crate::{LaunchTable, Target};
use irc_ir::{
    Address, Constant, EntityRef, Exit, Flags, FuncId, Function, GlobalId, Image, Inst, Linkage, Math, Name, Op, Side,
    Signature, Storage, Symbol, Type, Value,
};
use rustc_hash::FxHashMap;

/// The stack of each thread of an NVIDIA GPU, where the driver cannot work out how much the kernels need. The driver
/// reserves it for every thread that the GPU can hold.
const CUDA_STACK_BYTES: u64 = 16 << 10;
/// The buffer in which an NVIDIA GPU keeps what one launch prints.
const CUDA_PRINT_BYTES: u64 = 256 << 20;

pub(super) fn word(symbol: Symbol) -> Constant {
    Constant::Address(Address { symbol, offset: 0 })
}

pub(super) fn call_runtime(unit: &mut Unit) {
    if unit.side == Side::Device {
        return;
    }
    let mut launcher = Launcher {
        unit,
        function: FuncId::new(0),
        may_queue: false,
        kernels: FxHashMap::default(),
        sites: None,
        slots: FxHashMap::default(),
    };
    for id in launcher.unit.functions_with(|_, inst| inst.op.side() == Some(Side::Host)) {
        let mut builder = Builder::new(std::mem::take(&mut launcher.unit.module.functions[id].body));
        launcher.function = id;
        launcher.may_queue = launcher.unit.has_queue() && !builder.body.has_handlers();
        launcher.slots.clear();
        builder.rewrite(|builder, value| launcher.inst(builder, value));
        launcher.unit.module.functions[id].body = builder.finish();
    }
    if launcher.unit.split.target.is_host() {
        launcher.join_sides();
    } else {
        locate_variables(unit);
        configure_cuda(unit);
    }
}

/// Throws what a function of the device has returned, unless that is null.
pub(super) fn throw_failure(unit: &mut Unit, function: FuncId, builder: &mut Builder, failure: Value) {
    let has_failed = builder.math_with(Math::Ne, failure, 0);
    builder.divert_if(has_failed, |builder| {
        if unit.has_queue() {
            unit.call(builder, "irc.cuda.drain", &[]);
        }
        if !unit.host_throws_return {
            unit.call(builder, "irc.throw_with_detail", &[failure]);
            return;
        }
        let site = ThrowSite::new(&unit.module, (function, &builder.body), b"", None, builder.loc);
        let place = place_of(unit, builder, &site);
        unit.call(builder, "irc.raise_failure", &[failure, place]);
        builder.end(Exit::rethrow(None, builder.loc));
    });
}

struct Launcher<'l, 's> {
    unit: &'l mut Unit<'s>,
    /// The function that is being rewritten.
    function: FuncId,
    /// Whether the pass `waits` has seen to that function.
    may_queue: bool,
    /// The `irc.Kernel` of each kernel.
    kernels: FxHashMap<FuncId, Symbol>,
    sites: Option<Symbol>,
    /// The function's slots, by their purpose, size and alignment. Each call of the runtime is done with them when it returns.
    slots: FxHashMap<(&'static str, u64, u32), Value>,
}

impl Launcher<'_, '_> {
    fn slot(&mut self, builder: &mut Builder, purpose: &'static str, size: u64, align: u32) -> Value {
        *self.slots.entry((purpose, size, align)).or_insert_with(|| builder.aligned_slot(self.unit.bytes(size), align))
    }

    fn inst(&mut self, builder: &mut Builder, value: Value) -> Outcome {
        let inst = builder.body[value].clone();
        if inst.op.side() != Some(Side::Host) {
            return Outcome::Keep;
        }
        if let Op::Launch(kernel, has_state) = inst.op {
            return self.launch(builder, &inst, kernel, has_state);
        }
        let generic =
            |&arg: &Value| if builder.ty(arg).is_pointer() { builder.cast(Math::Ptrcast, arg, Type::PTR) } else { arg };
        let args: Vec<Value> = inst.args.iter().map(generic).collect();
        let failure = match (inst.op, self.unit.split.target.is_host()) {
            (Op::DeviceAlloc, _) => {
                let result = self.slot(builder, "result", 8, 8);
                let failure = self.unit.call(builder, "irc.allocate", &[result, args[0]]);
                if inst.flags.contains(Flags::OR_NULL) {
                    let has_failed = builder.math_with(Math::Ne, failure, 0);
                    let (null, memory) = (builder.body.constant(Type::PTR, 0), builder.load(Type::PTR, result));
                    return Outcome::Replace(builder.inst(
                        Op::Math(Math::Select),
                        Type::PTR,
                        &[has_failed, null, memory],
                    ));
                }
                throw_failure(self.unit, self.function, builder, failure);
                return Outcome::Replace(builder.load(Type::PTR, result));
            }
            (Op::DeviceFree, true) => return Outcome::Replace(self.unit.call(builder, "free", &args)),
            (_, true) => return Outcome::Replace(builder.inst(Op::Memcpy, Type::VOID, &args)),
            (Op::ToDevice, false) if self.may_queue => self.unit.call(builder, "irc.cuda.queue_upload", &args),
            (op, false) => self.unit.call(builder, &format!("irc_{}", op.word()), &args),
        };
        throw_failure(self.unit, self.function, builder, failure);
        Outcome::Remove
    }

    fn launch(&mut self, builder: &mut Builder, inst: &Inst, id: FuncId, has_state: bool) -> Outcome {
        let Some(kernel) = self.unit.split.kernel(id) else { return Outcome::Keep };
        let layout = kernel.parameter_layout();
        let sizes = self.slot(builder, "sizes", 8 * Op::LAUNCH_SIZES as u64, 8);
        let params = self.slot(builder, "params", layout.size, layout.align);
        let sized = (0..).zip(&inst.args[..Op::LAUNCH_SIZES]).map(|(position, &size)| (sizes, 8 * position, size));
        let operand = |param: &KernelParam| match param.role {
            Role::Argument(position) => Some(inst.args[Op::LAUNCH_SIZES + usize::from(has_state) + position]),
            Role::State => has_state.then(|| inst.args[Op::LAUNCH_SIZES]),
            Role::Failure | Role::Thread => None,
        };
        for (buffer, offset, value) in
            sized.chain(kernel.params.iter().filter_map(|it| Some((params, it.offset, operand(it)?))))
        {
            let place = builder.inside(buffer, offset);
            builder.store(place, value);
        }
        let described = builder.address(self.describe(kernel));
        let mut failure = self.unit.call(builder, "irc.launch", &[described, sizes, params]);
        if self.unit.has_queue() && !self.may_queue {
            failure = self.unit.call(builder, "irc.cuda.finish", &[failure]);
        }
        if inst.ty != Type::BOOL {
            throw_failure(self.unit, self.function, builder, failure);
            return Outcome::Remove;
        }
        let (exception, null) = (builder.address(self.unit.text("KernelException")), builder.constant(Type::PTR, 0));
        let is_caught = builder.math(Math::Eq, &[failure, exception]);
        let uncaught = builder.select(is_caught, null, failure);
        throw_failure(self.unit, self.function, builder, uncaught);
        Outcome::Replace(builder.not(is_caught))
    }

    fn describe(&mut self, kernel: &Kernel) -> Symbol {
        if let Some(&known) = self.kernels.get(&kernel.function) {
            return known;
        }
        let unit = &mut *self.unit;
        let sites = *self.sites.get_or_insert_with(|| describe_sites(unit));
        let plan =
            if unit.split.target.is_host() { cpu::describe(unit, kernel) } else { describe_remote(unit, kernel) };
        let plan = unit.add_table(&format!("{}.plan", kernel.name), &plan);
        let name = unit.text(&unit.split.module.describe(kernel.function));
        let described = unit.add_table(&format!("{}.kernel", kernel.name), &[name, sites, plan].map(word));
        *self.kernels.entry(kernel.function).or_insert(described)
    }

    /// Merges the `cpu` device's code and variables into the host's. An exported kernel's name passes to a function
    /// that launches it, unless a [`LaunchTable`] can stand in for that.
    fn join_sides(&mut self) {
        let split = self.unit.split;
        for kernel in split.manifest.kernels.iter().filter(|kernel| split.module.is_root(kernel.function)) {
            let (described, name) = (self.describe(kernel), self.unit.vacate(kernel.function, "thread"));
            match self.unit.work_left == WorkLeft::Nothing && split.options.allows_launch_table {
                true => add_launch_table(self.unit, described, name),
                false => add_launcher(self.unit, kernel, described, name),
            }
        }
        for id in self.unit.functions_on(Side::Device) {
            let function = &mut self.unit.module.functions[id];
            (function.linkage, function.kernel, function.device) = (Linkage::Internal, false, false);
            function.instance.side = Side::Host;
        }
        for global in self.unit.module.globals.values_mut() {
            global.linkage = if global.storage == Storage::Shared { Linkage::Internal } else { global.linkage };
            global.storage = Storage::Host;
        }
        self.unit.plans.clear();
    }
}

fn add_launcher(unit: &mut Unit, kernel: &Kernel, described: Symbol, name: Name) {
    let (mut builder, params) = Builder::with_params([Type::PTR; 2]);
    let described = builder.address(described);
    let failure = unit.call(&mut builder, "irc.launch", &[described, params[0], params[1]]);
    builder.end(Exit::ret(Some(failure), builder.loc));
    let header = Function::new(name, Signature::new([Type::PTR; 2], Type::PTR));
    let (loc, body) = (unit.split.module.functions[kernel.function].loc, builder.finish());
    let id = unit.module.functions.push(Function { loc, linkage: Linkage::Export, body, ..header });
    unit.rename(Symbol::Function(id), name);
}

/// The table is not exported, because a JIT never frees the data that parts share.
fn add_launch_table(unit: &mut Unit, described: Symbol, launcher: Name) {
    let words = [unit.link("irc.launch"), described].map(word);
    let table = unit.add_table(&LaunchTable::symbol(&unit.module.names[launcher]), &words);
    unit.roots.insert(table);
}

/// The table of `irc.Site`s.
fn describe_sites(unit: &mut Unit) -> Symbol {
    let mut words = Vec::new();
    for site @ ThrowSite { name, function, place, payload, .. } in &unit.split.throws {
        let place = place.as_ref().map_or(String::new(), |place| format!(" ({place})"));
        let mut text = |text: Option<&str>| text.map_or(Constant::Bits(0), |text| word(unit.text(text)));
        let (id, size) = payload.as_ref().map_or((0, 0), |payload| (payload.id, payload.size));
        words.extend(
            [Some(&*format!("{name} in {function}{place}")), Some(name), site.place_list().as_deref()].map(&mut text),
        );
        words.extend([Constant::Bits(id), text(payload.as_ref().map(|payload| &*payload.name)), Constant::Bits(size)]);
    }
    unit.add_table("irc.throw_sites", &words)
}

/// The `irc.Plan` of an accelerator's kernel.
fn describe_remote(unit: &mut Unit, kernel: &Kernel) -> Vec<Constant> {
    let payloads = unit.split.throws.iter().filter_map(|site| site.payload.as_ref());
    let failure_bytes = FAILURE_PAYLOAD + payloads.map(|payload| payload.size.next_multiple_of(8)).max().unwrap_or(0);
    let row = |param: &KernelParam| match (param.role, param.object) {
        (Role::Failure | Role::Thread, _) => [param.offset, 3, failure_bytes, 8],
        (_, Some(object)) => {
            [param.offset, 1 + u64::from(param.intent == Intent::InOut), object.size, object.align.into()]
        }
        (_, None) => [param.offset, 0, 0, 0],
    };
    let rows: Vec<Constant> = kernel.params.iter().flat_map(row).map(Constant::Bits).collect();
    let rows = unit.add_table(&format!("{}.params", kernel.name), &rows);
    vec![word(unit.text(&kernel.symbol)), word(rows), Constant::Bits(kernel.params.len() as u64)]
}

/// Asks the accelerator for a variable's address. If that fails, any use of the address fails too.
fn look_up(unit: &mut Unit, builder: &mut Builder, symbol: Symbol) -> Option<Value> {
    let Symbol::Global(id) = symbol else { return None };
    let name = builder.address(unit.text(&unit.split.variable(id)?.symbol));
    Some(unit.call(builder, "irc_device_variable", &[name]))
}

fn locate_variables(unit: &mut Unit) {
    if unit.split.manifest.variables.is_empty() {
        return;
    }
    let patch = patch_globals(unit);
    for id in unit.functions_on(Side::Host) {
        unit.edit(id, |unit, builder| {
            builder.split_entry();
            if let Some(patch) = patch.filter(|_| unit.module.is_root(id)) {
                let patch = builder.address(Symbol::Function(patch));
                unit.call(builder, "irc.patch_once", &[patch]);
            }
            for value in builder.body.values.keys() {
                if let Op::Address(symbol) = builder.body[value].op
                    && let Some(address) = look_up(unit, builder, symbol)
                {
                    builder.replace(value, address);
                }
            }
        });
    }
}

/// Makes a function that writes the addresses of device variables into the host's globals whose initial values hold them.
fn patch_globals(unit: &mut Unit) -> Option<FuncId> {
    let (split, (mut builder, _)) = (unit.split, Builder::with_params([]));
    let is_remote = |address: &Address| split.host.foreign.contains_key(&address.symbol);
    let is_patched = |id: &&GlobalId| split.module.globals[**id].init.addresses().iter().any(|(_, to)| is_remote(to));
    let mut patched = split.host.globals.iter().filter(is_patched).peekable();
    patched.peek()?;
    for &id in patched {
        let global = &mut unit.module.globals[id];
        global.constant = false;
        for (at, to) in Image::take_addresses(&mut global.init, is_remote) {
            let (base, offset) = (look_up(unit, &mut builder, to.symbol)?, builder.int(to.offset as u64));
            let (address, holder) = (builder.offset(base, Type::I8, offset), builder.address(Symbol::Global(id)));
            let place = builder.inside(holder, at);
            builder.flagged(Op::Store, irc_ir::Flags::UNALIGNED, Type::VOID, &[place, address]);
        }
    }
    builder.end(Exit::ret(None, builder.loc));
    let function = Function { body: builder.finish(), ..Function::new(Name::NONE, Signature::new([], Type::VOID)) };
    Some(unit.add_function("irc.patch_globals", function))
}

/// Fills in the kernels' PTX, and what they need of the driver's limits.
fn configure_cuda(unit: &mut Unit) {
    let (Target::Nvptx64(_), Some(Symbol::Global(limits))) = (unit.split.target, unit.linked("irc.cuda.limits")) else {
        return;
    };
    let any_needs = |needs: Needs| unit.split.kernels.keys().any(|&id| unit.split.needs[id].contains(needs));
    let wanted = [(Needs::RECURSES, CUDA_STACK_BYTES), (Needs::PRINTS, CUDA_PRINT_BYTES)];
    let bytes = wanted.map(|(needs, bytes)| if any_needs(needs) { bytes } else { 0 }.to_le_bytes());
    unit.module.globals[limits].init.append_bytes(0, bytes.as_flattened());
    if let (Some(image), Some(Symbol::Global(id))) = (&unit.split.options.device_image, unit.linked("irc_device_image"))
    {
        let ty = unit.bytes(image.len() as u64 + 1);
        let global = &mut unit.module.globals[id];
        (global.ty, global.linkage) = (ty, Linkage::Internal);
        global.init.append_bytes(0, image);
    }
}
