//! Reports what the host, the device or the chosen target cannot do.

use super::names::is_identifier;
use super::split::Split;
use super::{chain, externs, frames};
use crate::Target;
use crate::device::Needs;
use crate::reach::{for_each_mention, owner};
use irc_ir::{
    Atomic, Body, Code, Diagnostic, ExitKind, FuncId, Inst, Linkage, Loc, Op, OrderedSet, Scope, Side, Storage, Symbol,
    Type, Types, Value,
};

/// The most operands that CUDA's `printf` takes.
const MAX_CUDA_PRINT: usize = 32;

pub(super) fn errors(split: &Split) -> Vec<Diagnostic> {
    let mut checker = Checker { split, errors: Vec::new() };
    for side in [Side::Host, Side::Device] {
        split.reach(side).symbols().for_each(|symbol| checker.mentions(side, symbol));
        split.reach(side).functions.iter().for_each(|&id| checker.instructions(side, id));
    }
    split.device.functions.iter().for_each(|&id| checker.device_function(id));
    checker.errors.extend([frames::too_large(split), externs::unsupported_intrinsics(split)].concat());
    checker.errors.dedup();
    checker.errors
}

struct Checker<'s> {
    split: &'s Split<'s>,
    errors: Vec<Diagnostic>,
}

impl Checker<'_> {
    fn refuse(&mut self, side: Side, culprit: (Symbol, Loc), action: &str, advice: &str) {
        let error = chain::report(self.split.module, self.split.reach(side), Code::Unsupported, culprit, action);
        self.errors.push(error.note(advice));
    }

    /// Reports, once each, the symbols that `by` refers to but may not use on this side.
    fn mentions(&mut self, side: Side, by: Symbol) {
        let (module, mut reported) = (self.split.module, OrderedSet::default());
        if self.split.reach(side).foreign.is_empty() && side == Side::Host {
            return;
        }
        for_each_mention(module, by, side, |symbol, mention| {
            let is_foreign = owner(module, symbol).is_some_and(|owner| owner != side);
            let is_shared = matches!(symbol, Symbol::Global(id) if module.globals[id].storage == Storage::Shared);
            let (what, advice) = match symbol {
                Symbol::Function(id) if module.functions[id].kernel && !mention.is_call => {
                    ("a kernel, as an address", "a kernel can only be launched")
                }
                Symbol::Function(id) if is_foreign && !module.functions[id].kernel => {
                    ("a function of the device, on the host", "call it from a kernel")
                }
                Symbol::Global(_) if is_foreign && side == Side::Device => (
                    "a global of the host, on the device",
                    "make it a `device global`, or pass its value to the kernel",
                ),
                Symbol::Global(_) if is_foreign && is_shared => {
                    ("a `shared` global, on the host", "it exists only while a block runs")
                }
                Symbol::Global(_) if is_shared && matches!(by, Symbol::Global(_)) => {
                    ("a `shared` global, in its initial value", "each block has its own, so it has no fixed address")
                }
                _ => return,
            };
            if reported.insert(symbol) {
                self.refuse(
                    side,
                    (by, mention.loc),
                    &format!("uses {}, {what}", module.describe_symbol(symbol)),
                    advice,
                );
            }
        });
    }

    fn instructions(&mut self, side: Side, id: FuncId) {
        let body = &self.split.module.functions[id].body;
        for value in body.insts() {
            let inst = &body[value];
            let problem = match inst.op.side() {
                Some(Side::Host) if side == Side::Device => {
                    Some((format!("runs `{}` on the device", inst.op.word()), "only the host can"))
                }
                Some(Side::Device) if side == Side::Host => {
                    Some((format!("runs `{}` on the host", inst.op.word()), "only a kernel, and what it calls, can"))
                }
                _ if side == Side::Host => self.host_problem(body, inst),
                _ => self.device_problem(id, value),
            };
            if let Some((action, advice)) = problem {
                self.refuse(side, (Symbol::Function(id), inst.loc), &action, advice);
            }
            if let (Op::Launch(kernel, has_state), Side::Host) = (inst.op, side) {
                let state = has_state.then(|| body.ty(inst.args[Op::LAUNCH_SIZES]));
                self.launch_state(kernel, state, (id, inst.loc));
            }
        }
        let throws =
            body.blocks.values().map(|block| &block.exit).filter(|exit| matches!(exit.kind, ExitKind::Throw(_)));
        for exit in throws.filter(|_| side == Side::Device) {
            let module = self.split.module;
            if let Some(ty) = exit.operand.map(|it| body.ty(it)).filter(|&ty| module.types.holds_reference(ty)) {
                let action = format!("throws a payload of type {}, which holds a reference", module.type_text(ty));
                self.refuse(side, (Symbol::Function(id), exit.loc), &action, "a kernel's objects end with its launch");
            }
        }
    }

    fn host_problem(&self, body: &Body, inst: &Inst) -> Option<(String, &'static str)> {
        let accessed = match inst.op {
            _ if self.split.host.foreign.is_empty() => return None,
            Op::Load | Op::Store | Op::MaskedLoad | Op::MaskedStore | Op::Memset | Op::ToHost => &inst.args[..1],
            Op::Atomic(_) | Op::AtomicLoad(..) | Op::AtomicStore(..) => &inst.args[..1],
            Op::Memcpy | Op::Memmove => &inst.args[..2],
            Op::ToDevice => &inst.args[1..2],
            _ => return None,
        };
        let module = self.split.module;
        let is_device_variable =
            |&symbol: &Symbol| matches!(symbol, Symbol::Global(id) if module.globals[id].storage == Storage::Device);
        let variable =
            accessed.iter().filter_map(|&address| body.as_symbol(body.base_of(address))).find(is_device_variable)?;
        let action = format!("treats {}, a `device` global, as the host's memory", module.describe_symbol(variable));
        Some((action, "the host reaches it only as the device's end of `to_device` or `to_host`"))
    }

    fn device_problem(&self, id: FuncId, value: Value) -> Option<(String, &'static str)> {
        let Split { module, target, .. } = *self.split;
        let inst = &module.functions[id].body[value];
        match inst.op {
            Op::New if target.is_gpu() && !self.split.local_objects[id].contains(&value) => Some((
                format!("lets a new {} escape, but {target} has no allocator", module.type_text(inst.ty)),
                "keep the object within the function that makes it, or make it on the host and pass it in",
            )),
            Op::Print if matches!(target, Target::Nvptx64(_)) && inst.args.len() > MAX_CUDA_PRINT => {
                Some((format!("prints more than {MAX_CUDA_PRINT} values at once"), "that is the limit on nvptx64"))
            }
            Op::Atomic(Atomic { scope: Scope::System, .. })
                if matches!(target, Target::Nvptx64(_)) && (inst.ty.bits() < 32 || !target.is_sm_70_or_later()) =>
            {
                Some((
                    format!("has a `system` atomic on {}", module.type_text(inst.ty)),
                    "nvptx64 has those for 32 and 64 bits, from sm_70 on",
                ))
            }
            Op::TryCall | Op::ThrowSaved => {
                Some((format!("runs `{}` on the device", inst.op.word()), "only the host can"))
            }
            Op::CallIndirect(abi) if abi.fixed.is_some() && target.is_gpu() => {
                Some(("makes a variadic call".into(), "a GPU has no variadic functions"))
            }
            Op::Call(callee) if module.functions[callee].signature.variadic && target.is_gpu() => {
                Some((format!("calls the variadic {}", module.describe(callee)), "a GPU has no variadic functions"))
            }
            _ => None,
        }
    }

    fn launch_state(&mut self, kernel: FuncId, given: Option<Type>, (launcher, loc): (FuncId, Loc)) {
        let module = self.split.module;
        let place = module.place_in(&module.functions[launcher].body, loc);
        if let Some(state) = given.filter(|&state| has_reference_inside(&module.types, state)) {
            let message = format!("the launch's state, of type {}, has a reference inside", module.type_text(state));
            self.errors.push(Code::Unsupported.error(place.clone(), message).note(REFERENCE_ADVICE));
        }
        let mut states = self.split.kernels.get(&kernel).into_iter().flat_map(|uses| &uses.states);
        let Some(&(wanted, user, state)) = states.find(|&&(wanted, ..)| Some(wanted) != given) else { return };
        let action = format!("needs a `kernel_state` of type {}", module.type_text(wanted));
        let culprit = (Symbol::Function(user), module.functions[user].body[state].loc);
        let error = chain::report(module, &self.split.reach_of(kernel), Code::Unsupported, culprit, &action);
        let given = given.map_or("no `state`".into(), |ty| format!("a `state` of type {}", module.type_text(ty)));
        self.errors.push(error.note_at(place, format!("but this launch gives it {given}")));
    }

    fn device_function(&mut self, id: FuncId) {
        let Split { module, target, .. } = *self.split;
        let function = &module.functions[id];
        if function.kernel {
            return self.kernel(id);
        }
        let (name, hidden) = (&module.names[function.name], self.split.needs[id] & Needs::HIDDEN);
        let mut refuse = |problem: &str, advice: &str| {
            self.errors.push(
                module
                    .error(Code::Unsupported, function.loc, format!("{} {problem}", module.describe(id)))
                    .note(advice),
            );
        };
        let is_visible = function.linkage != Linkage::Internal && !target.is_host();
        if !hidden.is_empty() && (is_visible || function.signature.variadic) {
            refuse(
                "needs hidden parameters, but its signature is fixed",
                "a function needs them if it may throw or uses `kernel_state`, and on `cpu` and `ve` if it uses \
                 thread ids, barriers or shared memory",
            );
        }
        let is_called_indirectly = function.is_extern() && self.split.device.address_taken.contains(&id);
        if is_called_indirectly && target.is_gpu() && self.split.indirect_needs.intersects(Needs::HIDDEN) {
            refuse(
                "cannot have its address taken: calls through an address pass hidden parameters in this module",
                "take the address of a function that calls it instead",
            );
        }
        if is_visible && matches!(target, Target::Nvptx64(_)) && !is_identifier(name) && !name.starts_with("llvm.") {
            refuse("cannot be a symbol in PTX", "such a name has only letters, digits, `_` and `$`");
        }
    }

    fn kernel(&mut self, id: FuncId) {
        let Split { module, target, .. } = *self.split;
        let (function, Some(kernel)) = (&module.functions[id], self.split.kernel(id)) else { return };
        let error = |problem: String| {
            module.error(Code::Unsupported, function.loc, format!("kernel {} {problem}", module.describe(id)))
        };
        for (number, ty) in (1..).zip(function.signature.param_types()) {
            if has_reference_inside(&module.types, ty) {
                let problem = format!("has a reference inside argument {number}, of type {}", module.type_text(ty));
                self.errors.push(error(problem).note(REFERENCE_ADVICE));
            }
        }
        let size = kernel.parameter_layout().size;
        if let Some(limit) = target.parameter_limit().filter(|&limit| size > limit) {
            let problem = format!("has {size} bytes of parameters, but the limit on {} is {limit}", target.processor());
            self.errors.push(error(problem).note("pass a large value in device memory, or as a `mutable struct`"));
        }
        if let Some(limit) = target.shared_limit().filter(|&limit| kernel.shared_bytes > limit) {
            let bytes = kernel.shared_bytes;
            let mut error = error(format!("uses {bytes} bytes of shared memory, but the limit on {target} is {limit}"));
            for &id in &self.split.kernels[&id].shared_globals {
                let (global, name) = (&module.globals[id], module.describe_symbol(Symbol::Global(id)));
                let note = format!("{name} has {} bytes", module.types.size(global.ty));
                error = error.note_at(module.sources.place(global.loc), note);
            }
            self.errors.push(error);
        }
    }
}

const REFERENCE_ADVICE: &str = "only a `mutable struct` that is itself an argument is copied to the device";

fn has_reference_inside(types: &Types, ty: Type) -> bool {
    match types.as_array(ty) {
        Some((element, _)) => types.holds_reference(element),
        None => types.fields(ty).iter().any(|field| types.holds_reference(field.ty)),
    }
}
