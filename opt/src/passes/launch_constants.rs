//! Kernel specialisation.
//!
//! Makes a copy of a kernel for the constant arguments, grid sizes and block sizes of a launch. Later passes fold those
//! constants inside the kernel, and know the ranges of its thread ids. Integers that the host passes twice, such as the
//! lengths of two arrays, become one value too, so that a guard on one decides a bounds check on the other.
//!
//! ```text
//! launch @scale(%p, 4) grid %g block 256   =>   in the copy, %k is 4 and block_dim.x is 256
//! ```

use crate::host_device::{Decision, Launch, Obstacle, launches_by_kernel};
use crate::protocol::{Context, ModuleUnit};
use crate::records::RemarkKind;
use irc_ir::{
    Arena, Block, Body, FuncId, Inst, Module, Op, OrderedMap, Replacements, SideTables, Storage, Symbol, ThreadQuery,
    Type, Value,
};

/// A kernel whose launches differ in more ways than this is compiled only for what they share.
const MOST_FORMS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LaunchConstant {
    /// A value of the kernel is this constant.
    Argument(Value, Op),
    /// The first value of the kernel is equal to the second, which is a parameter or a field of one.
    Equal(Value, Value),
    /// The size at this position among the launch's operands.
    Size(usize, u64),
}

pub(super) fn run(unit: &mut ModuleUnit) -> bool {
    let mut changed = false;
    for (kernel, launches) in launches_by_kernel(unit) {
        let mut forms = OrderedMap::<Vec<LaunchConstant>, Vec<(FuncId, Launch)>>::default();
        for (host, launch) in launches {
            forms.entry(constants_of(unit, host, &launch)).or_default().push((host, launch));
        }
        let is_affordable = forms.len() <= MOST_FORMS && (1..forms.len()).all(|_| unit.afford_variant(kernel));
        if !is_affordable {
            let mut common = forms.keys().next().cloned().unwrap_or_default();
            common.retain(|constant| forms.keys().all(|constants| constants.contains(constant)));
            let launches: Vec<_> = forms.into_values().flatten().collect();
            for (host, launch) in &launches {
                let reason = Obstacle::plain("the kernel's launches differ in more ways than the budget allows");
                let decision = Decision::refused(launch.value, "not specialised for its own constants", reason);
                unit.announce(*host, decision);
            }
            forms = [(common, launches)].into_iter().collect();
        }
        for (constants, launches) in forms.into_iter().filter(|(constants, _)| !constants.is_empty()) {
            let (copy, reason) = (compile_for(unit, kernel, &constants), describe(&constants));
            for (host, launch) in launches {
                let decision = Decision::done(launch.value, RemarkKind::Specialised, "specialised", &reason);
                unit.announce(host, decision);
                unit.relaunch(host, &Launch { kernel: copy, ..launch });
            }
            changed = true;
        }
    }
    changed
}

fn describe(constants: &[LaunchConstant]) -> String {
    let arguments = constants.iter().filter(|constant| matches!(constant, LaunchConstant::Argument(..))).count();
    let sizes = constants.iter().filter(|constant| matches!(constant, LaunchConstant::Size(..))).count();
    let equal = match constants.len() - arguments - sizes {
        0 => String::new(),
        count => format!("; equal to another: {count}"),
    };
    format!("constant arguments and fields: {arguments}; constant sizes: {sizes}{equal}")
}

/// Whether a constant means on the device what it does on the host.
fn can_cross(module: &Module, op: Op) -> bool {
    match op {
        Op::Address(Symbol::Global(id)) => {
            module.globals[id].storage == Storage::Device && !module.globals[id].constant
        }
        op => matches!(op, Op::Const(_)),
    }
}

/// The value that the host has put in a field.
fn member(body: &Body, mut aggregate: Value, index: u32) -> Option<Value> {
    loop {
        match body[aggregate].op {
            Op::Make => return Some(body[aggregate].args[index as usize]),
            Op::With(changed) if changed == index => return Some(body[aggregate].args[1]),
            Op::With(_) => aggregate = body[aggregate].args[0],
            _ => return None,
        }
    }
}

/// The parameter that a value is or is a field of, and the `get`s that lead to it from the last to the first.
fn path(body: &Body, mut value: Value) -> (Value, Vec<(Op, Type)>) {
    let mut steps = Vec::new();
    while let op @ Op::Get(_) = body[value].op {
        steps.push((op, body.ty(value)));
        value = body[value].args[0];
    }
    (value, steps)
}

/// Computes a field of a parameter at the start of the kernel, where it dominates every use.
fn at_entry(body: &mut Body, value: Value) -> Value {
    let ((mut whole, steps), loc) = (path(body, value), body[value].loc);
    for (position, (op, ty)) in steps.into_iter().rev().enumerate() {
        whole = body.add(Inst::new(op, ty, &[whole], loc), body.name(value));
        body[Block::ENTRY].insts.insert(position, whole);
    }
    whole
}

/// The constants of a launch that its kernel uses and has not yet been specialised for.
fn constants_of(context: &Context, host: FuncId, launch: &Launch) -> Vec<LaunchConstant> {
    let module = &context.module;
    let (host, body) = (&module.functions[host].body, &module.functions[launch.kernel].body);
    let mut passed: Arena<Value, Option<Value>> = body.values.table(None);
    body.params().iter().zip(&launch.args).for_each(|(&param, &arg)| passed[param] = Some(arg));
    let (mut is_asked, uses) = ([false; 6], body.use_counts());
    let known = context.facts[launch.kernel].launch_sizes;
    for value in body.insts() {
        match body[value].op {
            Op::Get(index) => passed[value] = passed[body[value].args[0]].and_then(|whole| member(host, whole, index)),
            Op::Thread(query, axis) => {
                let at = query.size_position(axis);
                is_asked[at] |= known[at].is_none() || query.is_size();
            }
            _ => {}
        }
    }
    let arguments = passed.iter().filter(|(value, _)| uses[*value] > 0).filter_map(|(value, arg)| {
        Some(host[(*arg)?].op).filter(|&op| can_cross(module, op)).map(|op| LaunchConstant::Argument(value, op))
    });
    let mut first_with = OrderedMap::default();
    let numbers = passed.iter().filter(|&(value, _)| uses[value] > 0 && body.ty(value).is_int());
    let equal = numbers.filter_map(|(value, &arg)| {
        let first = *first_with.entry(arg.filter(|&arg| !host[arg].op.is_constant())?).or_insert(value);
        (path(body, first) != path(body, value)).then_some(LaunchConstant::Equal(value, first))
    });
    let size = |at: usize| host.as_bits(launch.sizes[at]).filter(|&size| is_asked[at] && (1..1 << 31).contains(&size));
    arguments.chain(equal).chain((0..6).filter_map(|at| Some(LaunchConstant::Size(at, size(at)?)))).collect()
}

fn compile_for(unit: &mut ModuleUnit, kernel: FuncId, constants: &[LaunchConstant]) -> FuncId {
    let mut function = unit.module.functions[kernel].clone();
    let (body, mut replacements) = (&mut function.body, Replacements::default());
    let mut sizes = unit.facts[kernel].launch_sizes;
    for &constant in constants {
        match constant {
            LaunchConstant::Argument(value, op) => replacements.insert(value, body.intern(op, body.ty(value))),
            LaunchConstant::Equal(value, other) => replacements.insert(value, at_entry(body, other)),
            LaunchConstant::Size(at, size) => sizes[at] = Some(size),
        }
    }
    for value in body.insts().collect::<Vec<_>>() {
        let Op::Thread(query, axis) = body[value].op else { continue };
        let answer = match (query, sizes[query.size_position(axis)]) {
            (ThreadQuery::BlockDim | ThreadQuery::GridDim, Some(size)) => size,
            (_, Some(1)) => 0,
            _ => continue,
        };
        replacements.insert(value, body.constant(body.ty(value), answer));
    }
    body.apply(replacements);
    let copy = unit.derive(kernel, function);
    unit.facts_mut(copy).launch_sizes = sizes;
    copy
}
