//! Puts a copy of a kernel into the form that the vectorizer takes.

use super::scalarize::scalarize;
use crate::layout::is_large;
use crate::legalize::build::{Builder, Outcome};
use crate::legalize::plan::Obstacle;
use crate::legalize::unit::Unit;
use irc_analysis::Loops;
use irc_ir::{
    Arena, Behaviour, Block, Body, Cfg, Dominators, Edge, Exit, Flags, FuncId, Inst, Loc, Module, Op, OrderedMap,
    SideTables, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The vectorizer takes time in proportion to a kernel's size times the depth of its branches.
const LARGEST: usize = 30_000;
/// The most bytes that the slots of one vector's threads may take together.
const MOST_SLOT_BYTES: u64 = 256 << 10;

/// The kernel with its aggregates taken apart.
pub(super) fn with_scalars(unit: &Unit, id: FuncId) -> Result<Body, Obstacle> {
    let (module, kernel) = (&unit.module, &unit.module.functions[id]);
    if kernel.body.size() > LARGEST {
        return Err(Obstacle::new(format!("has more than {LARGEST} instructions"), kernel.loc));
    }
    let mut builder = Builder::new(kernel.body.clone());
    scalarize(&mut builder, &module.types);
    Ok(promoted(module, builder))
}

/// The kernel in [loop-closed SSA form](close_loops).
pub(super) fn with_closed_loops(module: &Module, body: Body) -> Body {
    let mut builder = Builder::new(body);
    close_loops(&mut builder);
    promoted(module, builder)
}

/// Whether an instruction only computes a value. Checks have become branches by now, so one that had a check cannot throw.
pub(super) fn only_computes(inst: &Inst) -> bool {
    matches!(inst.op.row().behaviour, Behaviour::Pure | Behaviour::Checked(_) | Behaviour::Queries)
}

/// Finishes a body, and promotes its variables to SSA values. Large values stay in memory.
pub(super) fn promoted(module: &Module, builder: Builder) -> Body {
    let mut body = builder.finish();
    irc_opt::editing::promote_slots_of(module, &mut body, &|ty| !is_large(&module.types, ty));
    body.compact();
    body
}

/// Removes the instructions and parameters that nothing with an effect depends on.
pub(super) fn drop_unused_values(body: &mut Body) {
    let (cfg, homes, mut is_used) = (Cfg::new(body), body.homes(), body.values.table(false));
    let has_effect = |value: &Value| match body[*value].op.row().behaviour {
        Behaviour::Pure | Behaviour::Checked(_) | Behaviour::Queries | Behaviour::Allocates => false,
        Behaviour::Accesses => body[*value].op.row().writes() || body[*value].is_volatile(),
        _ => true,
    };
    let operands = body.blocks.values().filter_map(|block| block.exit.operand);
    let mut pending: Vec<Value> =
        body.insts().filter(has_effect).chain(operands).chain(body.params().iter().copied()).collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_used[value], true) {
            pending.extend(body[value].args.iter().copied());
            if let Some(position) = body[homes[value]].params.iter().position(|&param| param == value) {
                pending.extend(cfg.incoming(homes[value]).iter().map(|&edge| body.edge(edge).args[position]));
            }
        }
    }
    body.retain_insts(|value| is_used[value]);
    body.retain_params(|param| is_used[param]);
    body.compact();
}

/// Puts loops in loop-closed SSA form (LCSSA): a value leaves its loop only as the argument of an edge. Lanes leave a
/// loop in different iterations, and that edge is where each keeps the value that it had then.
fn close_loops(builder: &mut Builder) {
    let (body, cfg) = (&builder.body, Cfg::new(&builder.body));
    let dominators = Dominators::new(body, &cfg);
    let (loops, homes) = (Loops::new(body, &cfg, &dominators), body.homes());
    let mut escaping = loops.loops.table(irc_ir::OrderedSet::default());
    body.for_each_use(|block, value| {
        let around = std::iter::successors(loops.innermost(homes[value]), |&id| loops[id].parent);
        around.take_while(|&id| !loops.contains(id, block)).for_each(|id| _ = escaping[id].insert(value));
    });
    let mut exits = OrderedMap::<_, Vec<Value>>::default();
    for (id, edge) in loops.loops.keys().flat_map(|id| loops.exits(body, id).into_iter().map(move |edge| (id, edge))) {
        let leaving = escaping[id].iter().filter(|&&value| dominators.dominates(homes[value], edge.from));
        exits.entry(edge).or_default().extend(leaving);
    }
    // The variables get a block of their own after the entry, because the entry holds only what all threads of a block
    // share.
    let (home, mut variables) = (builder.new_block(), OrderedMap::default());
    builder.body[home].exit =
        std::mem::replace(&mut builder.body[Block::ENTRY].exit, Exit::jump(home.into(), Loc::NONE));
    for &value in exits.values().flatten() {
        variables.entry(value).or_insert_with(|| builder.variable(home, builder.ty(value), builder.body.name(value)));
    }
    builder.demote(&variables);
    for (edge, leaving) in exits.into_iter().filter(|(_, leaving)| !leaving.is_empty()) {
        let Edge { target, mut args } = builder.body.edge(edge).clone();
        (builder.block, builder.loc) = (edge.from, builder.body[edge.from].exit.loc);
        let passed = args.len();
        args.extend(leaving.iter().map(|value| builder.load(builder.ty(*value), variables[value])));
        let (exit, params) = builder.block_with(args.iter().map(|&arg| builder.ty(arg)).collect::<Vec<_>>());
        (*builder.body.edge_mut(edge), builder.block) = (Edge { target: exit, args }, exit);
        leaving.iter().zip(&params[passed..]).for_each(|(value, &param)| builder.store(variables[value], param));
        builder.jump(target, &params[..passed]);
    }
}

/// How a thread's slot is used.
#[derive(Clone, Copy, PartialEq)]
enum Accesses {
    None,
    /// Only as scalars of this size.
    Scalars(u64),
    Other,
}

/// Gives each slot room for all the lanes of a vector. Returns how far apart two neighbouring lanes' addresses in each are.
///
/// A slot that holds scalars of one size is interleaved, so that an index which is the same in all lanes gives a
/// contiguous access. Any other slot is replicated, with one whole copy for each lane.
pub(super) fn widen_slots(
    unit: &mut Unit,
    builder: &mut Builder,
    width: u32,
) -> Result<FxHashMap<Value, u64>, Obstacle> {
    let (roots, accesses) = find_accesses(&unit.module, &builder.body);
    let (width, mut strides, mut total) = (u64::from(width), FxHashMap::default(), 0u64);
    let interleaved: FxHashSet<Value> =
        accesses.iter().filter(|it| matches!(it.1, Accesses::Scalars(_))).map(|it| *it.0).collect();
    for (&slot, &accesses) in &accesses {
        let Op::Alloca(ty, align) = builder.body[slot].op else { continue };
        let layout = unit.module.types.layout(ty);
        let align = layout.align.max(align);
        let size = layout.size.max(1).next_multiple_of(align.into());
        total += size * width;
        if total > MOST_SLOT_BYTES {
            return Err(Obstacle::new(
                "has stack slots that are too large to have for several threads at once",
                builder.body[slot].loc,
            ));
        }
        builder.body[slot].op = Op::Alloca(unit.bytes(size * width), align);
        strides.insert(slot, if let Accesses::Scalars(scalar) = accesses { scalar } else { size });
    }
    let types = &unit.module.types;
    builder.rewrite(|builder, value| {
        if roots[value].is_some_and(|root| root != value && interleaved.contains(&root)) {
            let (base, index) = (builder.body[value].args[0], builder.body[value].args.get(1).copied());
            let bytes = match (builder.body[value].op, index) {
                (Op::Offset(element), Some(index)) => {
                    builder.math_with(irc_ir::Math::Mul, index, types.size(element) * width)
                }
                (Op::Field(owner, field), _) => builder.int(types.member(owner, field.into()).1 * width),
                _ => return Outcome::Keep,
            };
            let inst = &mut builder.body[value];
            (inst.op, inst.flags, inst.args) = (Op::Offset(Type::I8), Flags::empty(), [base, bytes][..].into());
        }
        Outcome::Keep
    });
    Ok(strides)
}

/// The slot that each address lies in, and how each slot is used.
fn find_accesses(module: &Module, body: &Body) -> (Arena<Value, Option<Value>>, OrderedMap<Value, Accesses>) {
    let (types, mut roots, mut found) =
        (&module.types, body.values.table(None::<Value>), OrderedMap::<Value, Accesses>::default());
    for data in body.blocks.values() {
        for &value in &data.insts {
            let inst = &body[value];
            for (position, root) in inst.args.iter().enumerate().filter_map(|(at, &arg)| Some((at, roots[arg]?))) {
                let scalar = match (inst.op, position) {
                    (Op::Offset(_) | Op::Field(..), 0) => continue,
                    (Op::Load, 0) => inst.ty,
                    (Op::Store, 0) => body.ty(inst.args[1]),
                    _ => Type::VOID,
                };
                let Op::Alloca(whole, align) = body[root].op else { continue };
                let (size, align) = (types.size(scalar), types.layout(whole).align.max(align));
                let is_plain =
                    scalar.is_value() && !types.is_aggregate(scalar) && inst.flags.is_empty() && size <= align.into();
                let fits = is_plain && [Accesses::None, Accesses::Scalars(size)].contains(&found[&root]);
                found[&root] = if fits { Accesses::Scalars(size) } else { Accesses::Other };
            }
            roots[value] = match inst.op {
                Op::Alloca(..) => (found.insert(value, Accesses::None), Some(value)).1,
                Op::Offset(_) | Op::Field(..) => roots[inst.args[0]],
                _ => None,
            };
        }
        data.exit.uses().filter_map(|value| roots[value]).for_each(|root| found[&root] = Accesses::Other);
    }
    (roots, found)
}
