//! Edits of instructions and operands.

use super::Sites;
use super::flow::{drop_unreachable, return_zero};
use irc_ir::{
    Block, Body, Cfg, Dominators, Exit, Flags, Function, Global, Inst, Late, Literal, Loc, Module, Name, Op,
    Replacements, SideTables, Signature, Symbol, Type, Types, Value,
};

/// A value with this number in each scalar. An aggregate is made at the start of the function, unless it is large.
pub(super) fn constant(types: &Types, body: &mut Body, ty: Type, number: u8) -> Option<Value> {
    const MOST_SCALARS: u64 = 32;
    if types.is_generic(ty) {
        let literal = Op::Late(body.late.push(Late::Literal(Literal::Integer(number.into()))));
        return Some(body.add(Inst::new(literal, Type::UNKNOWN, &[], Loc::NONE), Name::NONE));
    }
    if !types.is_aggregate(ty) {
        let bits = if ty.is_float() { ty.float_bits(number.into()) } else { number.into() };
        return ty.is_value().then(|| body.constant(ty, if types.is_address(ty) { 0 } else { bits }));
    }
    if types.leaf_count(ty) > MOST_SCALARS {
        return None;
    }
    let before = body[Block::ENTRY].insts.len();
    let members: Vec<_> =
        types.members(ty).map(|member| constant(types, body, member.0, number)).collect::<Option<_>>()?;
    let after_members = body[Block::ENTRY].insts.len() - before;
    let made = body.add(Inst::new(Op::Make, ty, &members, Loc::NONE), Name::NONE);
    body[Block::ENTRY].insts.insert(after_members, made);
    Some(made)
}

/// Replaces instructions and the parameters of blocks.
pub(super) fn replace(body: &mut Body, replacements: Replacements) {
    body.retain_params(|param| !replacements.contains(param));
    body.apply(replacements);
}

/// The values that instructions and blocks define, but for the function's own parameters.
fn defined(body: &Body) -> Vec<Value> {
    let of_blocks = body.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts));
    of_blocks.skip(body.params().len()).copied().filter(|&value| body.ty(value).is_value()).collect()
}

/// Drops instructions whose results, if they have any, are not used.
pub(super) fn drop_statements(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let (uses, mut is_kept) = (body.use_counts(), body.values.table(true));
        body.insts().filter(|&inst| uses[inst] == 0 && !is_idle(body, inst)).for_each(|at| is_kept[at] = !sites.take());
        body.retain_insts(|inst| is_kept[inst]);
    }
}

/// Whether it is there for its result alone.
fn is_idle(body: &Body, value: Value) -> bool {
    let op = body[value].op;
    op.is_pure() || matches!(op, Op::Param | Op::Load | Op::Alloca(..) | Op::New | Op::GetField(_))
}

/// Drops all of a function's values that nothing else depends on, even where they feed each other round a loop.
pub(super) fn drop_unused(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut().filter(|_| sites.take()) {
        let mut inputs: irc_ir::Arena<Value, _> = body.values.values().map(|inst| inst.args.clone()).collect();
        for edge in body.blocks.values().flat_map(|block| &block.exit.edges) {
            body[edge.target].params.iter().zip(&edge.args).for_each(|(&param, &arg)| inputs[param].push(arg));
        }
        let mut pending: Vec<Value> = body.insts().filter(|&inst| !is_idle(body, inst)).collect();
        pending.extend(body.blocks.values().filter_map(|block| block.exit.operand));
        let mut is_used = body.values.table(false);
        while let Some(value) = pending.pop() {
            is_used[value] = true;
            pending.extend(std::mem::take(&mut inputs[value]));
        }
        body.retain_insts(|inst| is_used[inst]);
        body.retain_params(|param| is_used[param]);
    }
}

pub(super) fn replace_by_constant<const NUMBER: u8>(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let mut replacements = Replacements::default();
        for value in defined(body).into_iter().filter(|_| sites.take()) {
            if let Some(constant) = constant(&module.types, body, body.ty(value), NUMBER) {
                replacements.insert(value, constant);
            }
        }
        replace(body, replacements);
    }
}

pub(super) fn replace_by_operand(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let mut replacements = Replacements::default();
        for inst in body.insts() {
            let alike = body[inst].args.iter().filter(|&&arg| body.ty(arg) == body.ty(inst));
            if let Some(&arg) = alike.min_by_key(|&&arg| body.as_bits(arg).is_some()).filter(|_| sites.take()) {
                replacements.insert(inst, arg);
            }
        }
        body.apply(replacements);
    }
}

/// Replaces a value by one of the nearest of its type that the code above it mentions, such as what a store stored.
pub(super) fn replace_by_earlier(module: &mut Module, sites: &mut Sites) {
    const MOST_TRIED: usize = 12;
    for Function { body, .. } in module.functions.values_mut().filter(|function| !function.is_extern()) {
        let cfg = Cfg::new(body);
        let (dominators, homes) = (Dominators::new(body, &cfg), body.homes());
        let mut replacements = Replacements::default();
        for value in defined(body).into_iter().filter(|&value| cfg.is_reachable(homes[value])) {
            let above = std::iter::successors(Some(homes[value]), |&block| dominators.parent(block));
            let earlier = above.flat_map(|block| body[block].params.iter().chain(&body[block].insts).rev().copied());
            let earlier = earlier.skip_while(|&other| other != value);
            let mentioned = earlier.flat_map(|other| body[other].args.iter().copied().chain([other]));
            let mut seen = irc_ir::OrderedSet::from_iter([value]);
            let alike = mentioned.filter(|&other| body.ty(other) == body.ty(value) && seen.insert(other));
            alike.take(MOST_TRIED).filter(|_| sites.take()).for_each(|other| replacements.insert(value, other));
        }
        replace(body, replacements);
    }
}

/// Ends the function at a value, which it returns or else prints. That removes all the code that carried the value to
/// the output.
pub(super) fn stop_at_value(module: &mut Module, sites: &mut Sites) {
    for function in module.functions.values_mut() {
        let (body, result) = (&function.body, function.result());
        let can_show = |ty: Type| ty.is_value() && (ty == result || ty.is_int_or_bool() || ty.is_float());
        let shown = body.insts().filter(|&inst| can_show(body.ty(inst)));
        let Some(value) = shown.filter(|_| sites.take()).last() else { continue };
        let (block, body) = (body.homes()[value], &mut function.body);
        while body[block].insts.pop_if(|last| *last != value).is_some() {}
        if body.ty(value) == result {
            body[block].exit = Exit::ret(Some(value), Loc::NONE);
        } else {
            body.append(block, Inst::new(Op::Print, Type::VOID, &[value], Loc::NONE));
            return_zero(&module.types, function, block);
        }
        drop_unreachable(&mut function.body);
    }
}

/// Leaves only a `@main` that prints the result of one instruction, whose operands are loaded from a variable that
/// holds `NUMBER`. That removes all the code that only hid the operands from the optimizer.
pub(super) fn isolate<const NUMBER: u8>(module: &mut Module, sites: &mut Sites) {
    let is_number = |ty: Type| ty.is_int_or_bool() || ty.is_float();
    let can_stand_alone = |body: &Body, value: Value| {
        let is_on_numbers = body[value].args.iter().chain([&value]).all(|&part| is_number(body.ty(part)));
        matches!(body[value].op, Op::Math(_)) && is_on_numbers
    };
    let all = module.functions.iter().flat_map(|(id, function)| function.body.insts().map(move |value| (id, value)));
    let fit = all.filter(|&(id, value)| can_stand_alone(&module.functions[id].body, value));
    let Some((id, value)) = fit.filter(|_| sites.take()).last() else { return };
    let old = std::mem::take(&mut module.functions[id].body);
    (module.functions, module.globals) = Default::default();
    let mut variable = Global::new(module.names.intern("unknown"), Type::I64);
    variable.init.append_bytes(0, &[NUMBER]);
    let address = Inst::new(Op::Address(Symbol::Global(module.globals.push(variable))), Type::PTR, &[], Loc::NONE);
    let mut body = Body::default();
    let (entry, address) = (body.add_block(Name::NONE), body.add(address, Name::NONE));
    let operand = |&arg: &Value| match old.as_bits(arg) {
        Some(bits) => body.constant(old.ty(arg), bits),
        None => body
            .append(entry, Inst { flags: Flags::VOLATILE, ..Inst::new(Op::Load, old.ty(arg), &[address], Loc::NONE) }),
    };
    let args = old[value].args.iter().map(operand).collect();
    let result = body.append(entry, Inst { args, ..old[value].clone() });
    body.append(entry, Inst::new(Op::Print, Type::VOID, &[result], Loc::NONE));
    body[entry].exit = Exit::ret(None, Loc::NONE);
    module
        .functions
        .push(Function { body, ..Function::new(module.names.intern("main"), Signature::new([], Type::VOID)) });
}

pub(super) fn operands_to_constant<const NUMBER: u8>(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let mut constants = body.values.table(None);
        for value in body.values.keys() {
            let (ty, is_least) = (body.ty(value), body.as_bits(value).is_some_and(|bits| bits <= NUMBER.into()));
            if !is_least && !module.types.is_aggregate(ty) {
                constants[value] = constant(&module.types, body, ty, NUMBER);
            }
        }
        body.map_uses(|value| constants[value].filter(|_| sites.take()).unwrap_or(value));
    }
}

pub(super) fn drop_printed(module: &mut Module, sites: &mut Sites) {
    let insts = module.functions.values_mut().flat_map(|function| function.body.values.values_mut());
    insts.filter(|inst| inst.op == Op::Print).for_each(|inst| inst.args.retain(|_| !sites.take()));
}

pub(super) fn drop_flags(module: &mut Module, sites: &mut Sites) {
    for inst in module.functions.values_mut().flat_map(|function| function.body.values.values_mut()) {
        inst.flags = inst.flags.iter().filter(|_| !sites.take()).collect::<Flags>();
    }
}
