//! Edits of blocks and edges.

use super::Sites;
use super::values::constant;
use irc_ir::{Block, Body, Cfg, Edge, Exit, ExitKind, Function, Loc, Module, Replacements, Type, Types};

/// Unlike [`Body::compact`], this takes any body: a generic one, or one that an edit has broken.
pub(super) fn drop_unreachable(body: &mut Body) {
    let mut kept = Cfg::reverse_postorder(body);
    kept.sort();
    body.keep_blocks(&kept);
}

pub(super) fn return_zero(types: &Types, function: &mut Function, block: Block) {
    let result = function.result();
    let value = constant(types, &mut function.body, result, 0);
    let can_return = value.is_some() || result == Type::VOID;
    function.body[block].exit = if can_return { Exit::ret(value, Loc::NONE) } else { Exit::unreachable(Loc::NONE) };
}

pub(super) fn return_early(module: &mut Module, sites: &mut Sites) {
    for function in module.functions.values_mut() {
        for block in function.body.blocks.keys() {
            if function.body[block].exit.kind != ExitKind::Return && sites.take() {
                return_zero(&module.types, function, block);
            }
        }
        drop_unreachable(&mut function.body);
    }
}

pub(super) fn take_first_edge(module: &mut Module, sites: &mut Sites) {
    take_edge(module, sites, <[Edge]>::first);
}

pub(super) fn take_last_edge(module: &mut Module, sites: &mut Sites) {
    take_edge(module, sites, <[Edge]>::last);
}

/// Never takes the edge that closes a loop, which would most often make it endless.
fn take_edge(module: &mut Module, sites: &mut Sites, pick: fn(&[Edge]) -> Option<&Edge>) {
    for Function { body, .. } in module.functions.values_mut() {
        let cfg = Cfg::new(body);
        for &block in &cfg.order {
            let exit = &mut body[block].exit;
            if let Some(edge) = pick(&exit.edges)
                && exit.kind != ExitKind::Jump
                && !cfg.is_retreating(block, edge.target)
                && sites.take()
            {
                *exit = Exit::jump(edge.clone(), exit.loc);
            }
        }
        drop_unreachable(body);
    }
}

pub(super) fn drop_cases(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        for exit in body.blocks.values_mut().map(|block| &mut block.exit) {
            if let (ExitKind::Switch(cases), Some(operand)) = (&exit.kind, exit.operand) {
                let kept = cases.iter().copied().zip(exit.edges[1..].iter().cloned()).filter(|_| !sites.take());
                *exit = Exit::switch(operand, exit.edges[0].clone(), kept, exit.loc);
            }
        }
        drop_unreachable(body);
    }
}

pub(super) fn merge_blocks(module: &mut Module, sites: &mut Sites) {
    module.functions.values_mut().for_each(|function| merge(&mut function.body, || sites.take()));
}

/// Appends each block that only one jump leads to, if it is chosen, to the block that jumps.
pub(super) fn merge(body: &mut Body, mut is_chosen: impl FnMut() -> bool) {
    let (cfg, mut replacements) = (Cfg::new(body), Replacements::default());
    for &block in cfg.order.iter().rev() {
        if let &[edge] = cfg.incoming(block)
            && body[edge.from].exit.kind == ExitKind::Jump
            && is_chosen()
        {
            let merged = std::mem::take(&mut body[block]);
            merged.params.iter().zip(&body.edge(edge).args).for_each(|(&param, &arg)| replacements.insert(param, arg));
            body[edge.from].insts.extend(merged.insts);
            body[edge.from].exit = merged.exit;
        }
    }
    body.apply(replacements);
    drop_unreachable(body);
}

/// Leads the edges into a block that only jumps to where it jumps.
pub(super) fn skip_empty_blocks(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let cfg = Cfg::new(body);
        for &block in cfg.order.iter().skip(1).rev() {
            if body[block].insts.is_empty() && body[block].exit.kind == ExitKind::Jump && sites.take() {
                let (params, onward) = (body[block].params.clone(), body[block].exit.edges[0].clone());
                for &edge in cfg.incoming(block) {
                    let given = &body.edge(edge).args;
                    let passed = |&arg| params.iter().position(|&param| param == arg).map_or(arg, |at| given[at]);
                    *body.edge_mut(edge) = Edge { args: onward.args.iter().map(passed).collect(), ..onward };
                }
            }
        }
        drop_unreachable(body);
    }
}

/// Replaces a block parameter by the argument of its first edge, which for a loop is its initial value.
pub(super) fn drop_params(module: &mut Module, sites: &mut Sites) {
    for Function { body, .. } in module.functions.values_mut() {
        let (cfg, mut replacements) = (Cfg::new(body), Replacements::default());
        for &block in cfg.order.iter().skip(1) {
            let pairs = body[block].params.iter().zip(&body.edge(cfg.incoming(block)[0]).args);
            pairs.filter(|_| sites.take()).for_each(|(&param, &arg)| replacements.insert(param, arg));
        }
        super::values::replace(body, replacements);
    }
}
