//! Copying the body of a callee into its caller.

use irc_ir::{Block, Body, Edge, Exit, ExitKind, Function, Inst, Loc, Name, Replacements, SideTables, Value};

/// Ends `block` with a copy of the callee, and returns the block in which the caller goes on.
pub fn splice(body: &mut Body, block: Block, call: Value, callee: &Function, replacements: &mut Replacements) -> Block {
    let (from, Inst { ty, loc: site, args, .. }) = (&callee.body, body[call].clone());
    let mut values = from.values.table(None);
    from.params().iter().zip(args).for_each(|(&param, arg)| values[param] = Some(arg));
    let blocks: irc_ir::Arena<Block, Block> = from
        .blocks
        .iter()
        .map(|(old, data)| if old == Block::ENTRY { block } else { body.add_block(data.name) })
        .collect();
    let after = body.add_block(Name::NONE);
    if ty.is_value() {
        let result = body.add_param(after, ty, body.name(call));
        replacements.insert(call, result);
    }
    let locate = |body: &mut Body, loc: Loc| body.inlined_loc(from, callee.instance.method, loc, site);
    // In a compact body, the parameters have the lowest numbers.
    let is_parameter = |value: Value| from.params().last().is_some_and(|&last| value <= last);
    // The callee is compact, so each value comes before its uses, and one that has not been seen is a constant.
    for (old, data) in from.blocks.iter() {
        for &param in data.params.iter().filter(|_| old != Block::ENTRY) {
            values[param] = Some(body.add_param(blocks[old], from.ty(param), from.name(param)));
        }
        for &value in &data.insts {
            let args = from[value]
                .args
                .iter()
                .map(|&arg| values[arg].unwrap_or_else(|| body.intern(from[arg].op, from.ty(arg))))
                .collect();
            let inst = Inst { args, loc: locate(body, from[value].loc), ..from[value] };
            let new = body.add(inst, from.name(value));
            // An argument may allow rewrites that the parameter did not.
            if from.is_settled(value) && !from[value].args.iter().any(|&arg| is_parameter(arg)) {
                body.settle(new);
            }
            body[blocks[old]].insts.push(new);
            values[value] = Some(new);
        }
        let mut exit = Exit { loc: locate(body, data.exit.loc), ..data.exit.clone() };
        exit.map_uses(|value| values[value].unwrap_or_else(|| body.intern(from[value].op, from.ty(value))));
        exit.edges.iter_mut().for_each(|edge| edge.target = blocks[edge.target]);
        if exit.kind == ExitKind::Return {
            exit = Exit::jump(Edge::new(after, exit.operand.as_slice()), exit.loc);
        }
        body[blocks[old]].exit = exit;
    }
    after
}
