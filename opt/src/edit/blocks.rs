//! Edits of the control-flow graph: splitting edges, making preheaders and duplicating blocks.

use irc_analysis::{LoopId, Loops};
use irc_ir::{
    Arena, Block, BlockData, Body, Cfg, Edge, EdgeRef, Exit, Inst, Loc, Math, Name, Op, SideTables, Type, Value,
    any_operand,
};
use rustc_hash::FxHashMap;

/// Puts a new block on some edges that all lead to one block. It passes their arguments on.
pub(crate) fn split_edges(body: &mut Body, edges: &[EdgeRef]) -> Block {
    let (middle, loc) = (body.add_block(Name::NONE), body[edges[0].from].exit.loc);
    let mut onward = body.edge(edges[0]).clone();
    if let [only] = edges {
        *body.edge_mut(*only) = middle.into();
    } else {
        let params = body[onward.target].params.clone();
        onward.args = params.iter().map(|&param| body.add_param(middle, body.ty(param), body.name(param))).collect();
        edges.iter().for_each(|&edge| body.edge_mut(edge).target = middle);
    }
    body[middle].exit = Exit::jump(onward, loc);
    middle
}

/// A block whose end is reached exactly when the edge is taken. It splits the edge if it has to.
pub(crate) fn block_on(body: &mut Body, edge: EdgeRef) -> Block {
    if body[edge.from].exit.edges.len() == 1 { edge.from } else { split_edges(body, &[edge]) }
}

/// The loop's preheader, which is made if the loop has none. Call it only once for each loop.
pub(crate) fn preheader(body: &mut Body, cfg: &Cfg, loops: &Loops, id: LoopId) -> Block {
    match loops.entries(cfg, id).collect::<Vec<_>>().as_slice() {
        &[only] => block_on(body, only),
        several => split_edges(body, several),
    }
}

/// A stack slot that is in no block yet; see [`place_slots`]. A pass that needs new block parameters stores to a slot
/// instead, and then promotes it.
pub(crate) fn new_slot(body: &mut Body, ty: Type, name: Name) -> Value {
    body.add(Inst::new(Op::Alloca(ty, 1), Type::PTR, &[], Loc::NONE), name)
}

/// Puts stack slots at the start of the function.
pub(crate) fn place_slots(body: &mut Body, slots: impl IntoIterator<Item = Value>) {
    body[Block::ENTRY].insts.splice(..0, slots);
}

pub(crate) fn store(slot: Value, value: Value) -> Inst {
    Inst::new(Op::Store, Type::VOID, &[slot, value], Loc::NONE)
}

/// Demotes to stack slots the values that these blocks define and other blocks use (reg2mem), so that the blocks can be
/// duplicated.
pub(crate) fn demote(body: &mut Body, blocks: &[Block]) {
    let mut homes = body.values.table(None);
    for &block in blocks {
        body[block].params.iter().chain(&body[block].insts).for_each(|&value| homes[value] = Some(block));
    }
    let mut slots: irc_ir::OrderedMap<Value, Value> = Default::default();
    for block in body.blocks.keys() {
        let is_foreign = |value: Value| homes.get(value).is_some_and(|home| home.is_some_and(|home| home != block));
        let data = &body[block];
        if !data.insts.iter().any(|&inst| any_operand(&body[inst].args, is_foreign))
            && !data.exit.uses().any(is_foreign)
        {
            continue;
        }
        let mut loaded: Vec<(Value, Value)> = Vec::new();
        let (insts, mut exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
        let mut route = |body: &mut Body, value: Value| {
            if !is_foreign(value) {
                return value;
            }
            let (ty, name) = (body.ty(value), body.name(value));
            let slot = *slots.entry(value).or_insert_with(|| new_slot(body, ty, name));
            loaded.iter().rev().take(16).find(|pair| pair.0 == value).map(|pair| pair.1).unwrap_or_else(|| {
                let load = body.append(block, Inst::new(Op::Load, ty, &[slot], Loc::NONE));
                loaded.push((value, load));
                load
            })
        };
        for &inst in &insts {
            for at in 0..body[inst].args.len() {
                if is_foreign(body[inst].args[at]) {
                    // Editing through `values` leaves the instruction settled, as it should be once SSA form is repaired.
                    body.values[inst].args[at] = route(body, body[inst].args[at]);
                }
            }
        }
        exit.map_uses(|value| route(body, value));
        if body[block].insts.is_empty() {
            body[block].insts = insts
        } else {
            body[block].insts.extend(insts)
        }
        body[block].exit = exit;
    }
    for (&value, &slot) in &slots {
        homes[value].into_iter().for_each(|home| _ = body.append(home, store(slot, value)));
    }
    place_slots(body, slots.into_values());
}

/// Copies a block whose values no other block uses.
pub(crate) fn copy_block(body: &mut Body, block: Block) -> Block {
    let (data, copy) = (body[block].clone(), body.add_block(body[block].name));
    let mut map: FxHashMap<Value, Value> =
        data.params.iter().map(|&p| (p, body.add_param(copy, body.ty(p), body.name(p)))).collect();
    for value in data.insts {
        let mut inst = body[value].clone();
        inst.args.iter_mut().for_each(|arg| *arg = map.get(arg).copied().unwrap_or(*arg));
        let new = body.add(inst, body.name(value));
        body[copy].insts.push(new);
        map.insert(value, new);
    }
    body[copy].exit = data.exit;
    body[copy].exit.map_uses(|value| map.get(&value).copied().unwrap_or(value));
    copy
}

/// For each block, whether copying it is allowed and costs at most so many instructions.
pub(crate) fn copyable_blocks(body: &Body, cfg: &Cfg, most: usize) -> Arena<Block, bool> {
    // After duplication, a value may need a parameter in every block between the copies and its last use.
    const FARTHEST_USE: u32 = 300;
    let is_free =
        |value: Value| matches!(body[value].op, Op::Field(..) | Op::Math(Math::Zext | Math::Sext | Math::Trunc));
    let is_cheap = |data: &BlockData| {
        data.insts.iter().filter(|&&value| !is_free(value)).count() <= most
            && data.insts.iter().all(|&value| !matches!(body[value].op, Op::Alloca(..)))
    };
    let (mut copyable, homes): (Arena<Block, bool>, _) = (body.blocks.values().map(is_cheap).collect(), body.homes());
    if body.blocks.len() > FARTHEST_USE as usize {
        body.for_each_use(|block, value| {
            copyable[homes[value]] &= cfg.rank(block) <= cfg.rank(homes[value]) + FARTHEST_USE
        });
    }
    copyable
}

/// Replaces the exit of a block by a jump.
pub(crate) fn jump(body: &mut Body, block: Block, edge: Edge) {
    body[block].exit = Exit::jump(edge, body[block].exit.loc);
}
