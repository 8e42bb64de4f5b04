//! Edits that change a function together with its calls. The methods of one name change together.

use super::Sites;
use super::flow::merge;
use super::values::{constant, replace};
use irc_ir::{
    Arena, Block, Body, Edge, Exit, ExitKind, Function, Inst, Late, Linkage, Module, Name, Op, OrderedSet,
    Replacements, Type, Value,
};

/// Each call or launch of a name, with the position of its first argument.
fn calls_of(body: &Body, name: Name) -> Vec<(Value, usize)> {
    let call = |value: Value| {
        let Op::Late(id) = body[value].op else { return None };
        let first = if let Late::Launch(_, state) = body.late[id] { Op::LAUNCH_SIZES + usize::from(state) } else { 0 };
        (body.late[id].callee()?.name == name).then_some((value, first))
    };
    body.insts().filter_map(call).collect()
}

/// Puts zero in place of each use of a value, if its type has one.
fn zero_uses(types: &irc_ir::Types, body: &mut Body, value: Value) {
    if body.use_counts()[value] > 0
        && let Some(zero) = constant(types, body, body.ty(value), 0)
    {
        body.map_uses(|used| if used == value { zero } else { used });
    }
}

pub(super) fn drop_params(module: &mut Module, sites: &mut Sites) {
    let params = |function: &Function| {
        let (name, count) = (function.name, function.signature.params.len());
        (0..count).map(move |position| (name, count, position))
    };
    let all: OrderedSet<_> = module.functions.values().flat_map(params).collect();
    let Some((name, count, position)) = all.into_iter().filter(|_| sites.take()).last() else { return };
    for Function { name: own, signature, body, .. } in module.functions.values_mut() {
        for (call, first) in calls_of(body, name) {
            if body[call].args.len() == first + count {
                body[call].args.remove(first + position);
            }
        }
        if *own == name && signature.params.len() == count {
            signature.params.remove(position);
            if let Some(&param) = body.params().get(position) {
                zero_uses(&module.types, body, param);
                body[Block::ENTRY].params.remove(position);
            }
        }
    }
}

pub(super) fn drop_results(module: &mut Module, sites: &mut Sites) {
    let with_result = module.functions.values().filter(|function| function.result() != Type::VOID);
    let names: OrderedSet<Name> = with_result.map(|function| function.name).collect();
    for name in names.into_iter().filter(|_| sites.take()) {
        for Function { name: own, signature, body, .. } in module.functions.values_mut() {
            for (call, _) in calls_of(body, name) {
                zero_uses(&module.types, body, call);
                body[call].ty = Type::UNKNOWN;
            }
            if *own == name {
                signature.result = Type::VOID.into();
                let returns = body.blocks.values_mut().filter(|block| block.exit.kind == ExitKind::Return);
                returns.for_each(|block| block.exit.operand = None);
            }
        }
    }
}

/// Moves a function's body to its only call, and leaves a declaration that nothing uses.
pub(super) fn inline(module: &mut Module, sites: &mut Sites) {
    let is_movable = |function: &Function| !function.is_extern() && !function.kernel && function.type_params.is_empty();
    let movable = module.functions.keys().filter(|&id| is_movable(&module.functions[id]) && !module.is_root(id));
    let Some(id) = movable.filter(|_| sites.take()).last() else { return };
    let callee = module.functions[id].clone();
    let in_function = |(caller, function): (_, &Function)| {
        calls_of(&function.body, callee.name).into_iter().map(move |(call, _)| (caller, call))
    };
    let calls: Vec<_> = module.functions.iter().flat_map(in_function).collect();
    if let [(caller, call)] = calls[..]
        && let body = &mut module.functions[caller].body
        && body[call].args.iter().map(|&arg| body.ty(arg)).eq(callee.signature.param_types())
    {
        splice(body, call, &callee);
        (module.functions[id].linkage, module.functions[id].body) = (Linkage::Extern, Body::default());
    }
}

fn splice(body: &mut Body, call: Value, callee: &Function) {
    let (from, source) = (body.homes()[call], &callee.body);
    let values: Arena<Value, Value> =
        source.values.iter().map(|(value, inst)| body.add(inst.clone(), source.name(value))).collect();
    for &value in values.values() {
        let Inst { op, args, .. } = &mut body.values[value];
        args.iter_mut().for_each(|arg| *arg = values[*arg]);
        if let Op::Late(id) = op {
            *id = body.late.push(source.late[*id].clone());
        }
    }
    let blocks: Arena<Block, Block> = source.blocks.values().map(|block| body.blocks.push(block.clone())).collect();
    let rest = body.add_block(Name::NONE);
    for &block in blocks.values() {
        let data = &mut body[block];
        data.params.iter_mut().chain(&mut data.insts).for_each(|value| *value = values[*value]);
        data.exit.map_uses(|value| values[value]);
        data.exit.edges.iter_mut().for_each(|edge| edge.target = blocks[edge.target]);
        if data.exit.kind == ExitKind::Return {
            data.exit = Exit::jump(Edge::new(rest, data.exit.operand.as_slice()), data.exit.loc);
        }
    }
    let position = body[from].insts.iter().take_while(|&&inst| inst != call).count();
    body[rest].insts = body[from].insts.drain(position..).skip(1).collect();
    let enter = Exit::jump(Edge::new(blocks[Block::ENTRY], &body[call].args), body[call].loc);
    body[rest].exit = std::mem::replace(&mut body[from].exit, enter);
    let mut replacements = Replacements::default();
    if callee.result().is_value() {
        replacements.insert(call, body.add_param(rest, callee.result(), body.name(call)));
    }
    replace(body, replacements);
    merge(body, || true);
}
