//! Questions and changes that several passes need.

use crate::context::Context;
use irc_analysis::{LoopId, Loops};
use irc_ir::{
    Arena, Behaviour, Block, BlockData, Body, Cfg, Dominators, Edge, EdgeRef, Exit, Flags, Handle, Inst, Loc, Math,
    Name, Op, Type, Types, Value,
};
use rustc_hash::FxHashMap;

/// Whether a division or the indexing of an array plainly cannot fail, wherever it stands.
fn cannot_fail(context: &Context, body: &Body, inst: &Inst) -> bool {
    body.as_bits(inst.args[1]).is_some_and(|bits| match inst.op {
        Op::Math(math) => bits != 0 && (bits != inst.ty.mask() || matches!(math, Math::Udiv | Math::Urem)),
        _ => bits < context.module.types.member_count(body.ty(inst.args[0])),
    })
}

/// Whether an instruction may run where it would not have, once it has lost its [`Flags::ASSUMPTIONS`].
pub(crate) fn is_speculatable(context: &Context, body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match inst.op {
        Op::Call(callee) => context.summaries[callee].speculatable,
        Op::Thread(..) => true,
        op => op.is_pure() || (op.is_checked() && cannot_fail(context, body, inst)),
    }
}

/// Whether the instruction after this one is certain to run.
pub(crate) fn always_continues(context: &Context, body: &Body, value: Value) -> bool {
    use Behaviour::*;
    let inst = &body[value];
    match inst.op.row().behaviour {
        Pure | Allocates | Atomic | Prints | Queries => true,
        Checked(_) => inst.flags.contains(Flags::UNCHECKED) || cannot_fail(context, body, inst),
        Accesses => !inst.is_volatile(),
        Calls => {
            matches!(inst.op, Op::Call(to) if context.summaries[to].always_returns() && !context.summaries[to].convergent)
        }
        Leaf | Synchronizes | Exchanges | Opaque => false,
    }
}

/// Whether an instruction can go when nothing uses its result.
pub(crate) fn is_removable(context: &Context, body: &Body, value: Value) -> bool {
    let (op, row) = (body[value].op, body[value].op.row());
    match (op, row.behaviour) {
        (_, Behaviour::Pure) => true,
        (Op::Call(callee), _) => context.summaries[callee].is_removable(),
        (_, Behaviour::Atomic | Behaviour::Prints) => false,
        _ => !row.writes() && always_continues(context, body, value),
    }
}

/// The loops of a body, with what they were found from. `None` if it has none.
pub(crate) fn find_loops(body: &Body) -> Option<(Cfg, Dominators, Loops)> {
    // The blocks of a compact body are in reverse postorder.
    body.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block)).then(|| {
        let cfg = Cfg::new(body);
        let dominators = Dominators::new(body, &cfg);
        let loops = Loops::new(body, &cfg, &dominators);
        (cfg, dominators, loops)
    })
}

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

/// A block whose end is passed just when an edge is taken.
pub(crate) fn block_on(body: &mut Body, edge: EdgeRef) -> Block {
    if body[edge.from].exit.edges.len() == 1 { edge.from } else { split_edges(body, &[edge]) }
}

/// A block whose end is passed just when a loop is entered. Call it once for each loop.
pub(crate) fn preheader(body: &mut Body, cfg: &Cfg, loops: &Loops, id: LoopId) -> Block {
    match loops.entries(cfg, id).collect::<Vec<_>>().as_slice() {
        &[only] => block_on(body, only),
        several => split_edges(body, several),
    }
}

/// A variable, for [`place_slots`]. Passes that would otherwise have to place block parameters use these, and then run
/// promotion.
pub(crate) fn new_slot(body: &mut Body, ty: Type, name: Name) -> Value {
    body.add(Inst::new(Op::Alloca(ty, 1), Type::PTR, &[], Loc::NONE), name)
}

pub(crate) fn place_slots(body: &mut Body, slots: impl IntoIterator<Item = Value>) {
    body[Block::ENTRY].insts.splice(..0, slots);
}

pub(crate) fn store(slot: Value, value: Value) -> Inst {
    Inst::new(Op::Store, Type::VOID, &[slot, value], Loc::NONE)
}

/// Routes through slots the values that these blocks define and other blocks use, so that the blocks can be copied.
pub(crate) fn demote(body: &mut Body, blocks: &[Block]) {
    let mut homes = body.values.table(None);
    for &block in blocks {
        body[block].params.iter().chain(&body[block].insts).for_each(|&value| homes[value] = Some(block));
    }
    let mut slots: irc_ir::OrderedMap<Value, Value> = Default::default();
    for block in body.blocks.keys() {
        let mut loaded: Vec<(Value, Value)> = Vec::new();
        let (insts, mut exit) = (std::mem::take(&mut body[block].insts), std::mem::take(&mut body[block].exit));
        let mut route = |body: &mut Body, value: Value| {
            if homes.get(value).is_none_or(|home| home.is_none_or(|home| home == block)) {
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
            (0..body[inst].args.len()).for_each(|at| body[inst].args[at] = route(body, body[inst].args[at]));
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
pub(crate) fn copyable_blocks(body: &Body, most: usize) -> Arena<Block, bool> {
    // A value that two copies define may need a parameter in every block between them and its last use.
    const FARTHEST_USE: usize = 300;
    let is_free =
        |value: Value| matches!(body[value].op, Op::Field(..) | Op::Math(Math::Zext | Math::Sext | Math::Trunc));
    let is_cheap = |data: &BlockData| {
        data.insts.iter().filter(|&&value| !is_free(value)).count() <= most
            && data.insts.iter().all(|&value| !matches!(body[value].op, Op::Alloca(..)))
    };
    let (mut copyable, homes): (Arena<Block, bool>, _) = (body.blocks.values().map(is_cheap).collect(), body.homes());
    if body.blocks.len() > FARTHEST_USE {
        body.for_each_use(|block, value| {
            copyable[homes[value]] &= block.index() <= homes[value].index() + FARTHEST_USE
        });
    }
    copyable
}

pub(crate) fn jump(body: &mut Body, block: Block, edge: Edge) {
    body[block].exit = Exit::jump(edge, body[block].exit.loc);
}

/// Makes instructions, for the caller to put in a block.
pub(crate) struct Emitter<'a> {
    pub body: &'a mut Body,
    pub module: &'a irc_ir::Module,
    pub out: &'a mut Vec<Value>,
    pub loc: Loc,
}

impl Emitter<'_> {
    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.body.add(Inst::new(op, ty, args, self.loc), Name::NONE);
        self.out.push(value);
        value
    }

    pub fn math(&mut self, math: Math, ty: Type, args: &[Value]) -> Value {
        self.inst(Op::Math(math), ty, args)
    }

    pub fn with_constant(&mut self, math: Math, value: Value, bits: u64) -> Value {
        let ty = self.body.ty(value);
        let constant = self.body.constant(ty, bits);
        self.math(math, if math.is_comparison() { Type::BOOL } else { ty }, &[value, constant])
    }

    pub fn member(&mut self, aggregate: Value, index: u64) -> Value {
        let ty = self.body.ty(aggregate);
        let member = self.module.types.member(ty, index).0;
        if self.module.types.as_array(ty).is_none() {
            return self.inst(Op::Get(index as u32), member, &[aggregate]);
        }
        let index = self.body.constant(Type::I64, index);
        self.inst(Op::GetElement, member, &[aggregate, index])
    }

    /// A value of all zeros. An aggregate must be small.
    pub fn zero(&mut self, ty: Type) -> Value {
        if !self.module.types.is_aggregate(ty) {
            return self.body.constant(ty, 0);
        }
        let members: Vec<Value> = self.module.types.members(ty).map(|(member, _)| self.zero(member)).collect();
        self.inst(Op::Make, ty, &members)
    }

    /// Widens an integer with zeros, or cuts it.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.body.ty(value).cmp(&ty) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.math(Math::Zext, ty, &[value]),
            std::cmp::Ordering::Greater => self.math(Math::Trunc, ty, &[value]),
        }
    }

    /// The bytes of a number or a `bool`, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.body.ty(value);
        let integer = Type::int(ty.bits().max(8)).unwrap_or(ty);
        if ty.is_float() { self.math(Math::Bitcast, integer, &[value]) } else { self.resize(value, integer) }
    }

    /// What a load of `ty` gives, `offset` bytes into a stored `value`. [`can_extract`] must have said yes.
    pub fn extract(&mut self, value: Value, offset: u64, ty: Type) -> Value {
        let from = self.body.ty(value);
        if from == ty {
            return value;
        }
        if let Some((index, start)) = member_at(&self.module.types, from, offset) {
            let member = self.member(value, index);
            return self.extract(member, offset - start, ty);
        }
        let bits = self.bits_of(value);
        let shifted = if offset == 0 { bits } else { self.with_constant(Math::Lshr, bits, 8 * offset) };
        let part = self.resize(shifted, Type::int(ty.bits().max(8)).unwrap_or(ty));
        match ty {
            Type::BOOL => self.with_constant(Math::Ne, part, 0),
            _ if ty.is_float() => self.math(Math::Bitcast, ty, &[part]),
            _ => part,
        }
    }
}

/// The member of an aggregate in which a byte lies, and where that starts.
fn member_at(types: &Types, ty: Type, offset: u64) -> Option<(u64, u64)> {
    let index = match types.as_array(ty) {
        _ if !types.is_aggregate(ty) => return None,
        Some((element, length)) => offset.checked_div(types.size(element)).filter(|&index| index < length)?,
        None => types.fields(ty).iter().rposition(|field| field.offset <= offset && types.size(field.ty) > 0)? as u64,
    };
    Some((index, types.member(ty, index).1))
}

pub(crate) fn is_number(ty: Type) -> bool {
    ty.is_int_or_bool() || ty.is_float()
}

/// Whether a load of `ty`, `offset` bytes into a stored value of type `from`, can be computed from that value.
pub(crate) fn can_extract(types: &Types, from: Type, offset: u64, ty: Type) -> bool {
    match member_at(types, from, offset) {
        _ if from == ty => offset == 0,
        Some((index, start)) => can_extract(types, types.member(from, index).0, offset - start, ty),
        None => is_number(from) && is_number(ty) && offset + types.size(ty) <= types.size(from),
    }
}
