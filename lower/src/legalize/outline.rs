//! Cuts a very long function of the host into parts, each of which is a function of its own.
//!
//! Many of LLVM's passes take time that is quadratic in the length of a block, or in the number of branches that dominate an
//! instruction. A part is long enough that its call costs next to nothing, and is optimized as fully as any function.
//!
//! ```text
//! a; b; c    =>    store %frame, what b needs of a
//!                  %way = call @f.part(%frame)    (b)
//!                  switch %way, …                 (c loads what it needs of b)
//! ```
//!
//! A part is a run of blocks in reverse postorder that is entered only at its first.

use super::Unit;
use super::build::{Builder, Outcome};
use crate::layout::is_large;
use crate::reserved::calls_returning_twice;
use irc_ir::{
    Arena, Block, Body, Cfg, Dominators, Edge, EntityRef, Exit, ExitKind, FuncId, Function, Inlining, Inst, Layout, Op,
    OrderedMap, SideTables, Signature, Type, Types, Value,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A function is outlined if it has a longer block than this, or a deeper dominator tree.
const LONGEST_BLOCK: usize = 2000;
const DEEPEST_DOMINATOR: usize = 500;
/// The target size of a part, and the least size that is worth a call.
const PART: usize = 500;
const LEAST_PART: usize = 100;
/// The size that a call of the runtime counts for, since LLVM inlines it.
const RUNTIME_CALL: usize = 10;

pub(super) fn cut_long_functions(unit: &mut Unit) {
    for id in unit.functions.clone().into_keys().filter(|_| unit.target.is_host()).collect::<Vec<_>>() {
        if is_too_long(unit, &unit.module.functions[id].body) {
            unit.edit(id, |unit, b| split_blocks(unit, b));
            let parts = find_parts(unit, &unit.module.functions[id].body);
            if !parts.is_empty() {
                outline(unit, id, &parts);
            }
        }
    }
}

fn weight(unit: &Unit, inst: &Inst) -> usize {
    if matches!(inst.op, Op::Call(callee) if !unit.functions.contains_key(&callee)) { RUNTIME_CALL } else { 1 }
}

fn block_weight(unit: &Unit, body: &Body, block: Block) -> usize {
    1 + body[block].insts.iter().map(|&value| weight(unit, &body[value])).sum::<usize>()
}

fn is_too_long(unit: &Unit, body: &Body) -> bool {
    let is_deep = || {
        let (dominators, mut depths) = (Dominators::new(body, &Cfg::new(body)), body.blocks.table(0));
        body.blocks.keys().any(|block| {
            depths[block] = dominators.parent(block).map_or(0, |parent| depths[parent] + 1);
            depths[block] > DEEPEST_DOMINATOR
        })
    };
    let is_long = body.blocks.keys().any(|block| block_weight(unit, body, block) > LONGEST_BLOCK);
    // After a `longjmp`, a value must still be where it was when `setjmp` was called.
    (is_long || (body.blocks.len() > DEEPEST_DOMINATOR && is_deep())) && !calls_returning_twice(&unit.module, body)
}

/// Whether an instruction must stay in the original function because it uses that function's frame, as a large value
/// does.
fn must_stay(types: &Types, body: &Body, inst: &Inst) -> bool {
    matches!(inst.op, Op::Spill | Op::VaStart)
        || is_large(types, inst.ty)
        || inst.args.iter().any(|&arg| is_large(types, body.ty(arg)))
}

/// Moves the slots to the entry block, and splits blocks at the size of a part and around the instructions that must
/// stay.
fn split_blocks(unit: &Unit, b: &mut Builder) {
    b.split_entry();
    let (mut current, mut filled, mut stays) = (Block::ENTRY, 0, false);
    b.rewrite(|b, value| {
        if let Op::Alloca(..) = b.body[value].op {
            b.body[Block::ENTRY].insts.push(value);
            return Outcome::Remove;
        }
        let was_staying = std::mem::replace(&mut stays, must_stay(&unit.module.types, &b.body, &b.body[value]));
        if b.block == current && (stays != was_staying || (filled >= PART && !stays)) {
            let next = b.new_block();
            b.enter(next, &[]);
        }
        filled = weight(unit, &b.body[value]) + if b.block == current { filled } else { 0 };
        current = b.block;
        Outcome::Keep
    });
    // A `ret` must stay in the original function too, so it gets a block of its own.
    for block in b.body.blocks.keys() {
        let exit = &b.body[block].exit;
        if exit.kind == ExitKind::Return && exit.operand.is_none_or(|value| !is_large(&unit.module.types, b.ty(value)))
        {
            let (last, loc) = (b.new_block(), b.body[block].exit.loc);
            b.body[last].exit = std::mem::replace(&mut b.body[block].exit, Exit::jump(last.into(), loc));
        }
    }
}

fn find_parts(unit: &Unit, body: &Body) -> Vec<Range<usize>> {
    let (cfg, mut parts, mut start) = (Cfg::new(body), Vec::new(), 1);
    let can_move = |block: Block| {
        body[block].exit.kind != ExitKind::Return
            && !body[block].insts.iter().any(|&value| must_stay(&unit.module.types, body, &body[value]))
    };
    while start < body.blocks.len() {
        // A part must have one entry, so it cannot end before `needed`, the last block with an edge into its interior.
        let (mut total, mut needed, mut end) = (0, start, None);
        for at in (start..body.blocks.len()).take_while(|&at| can_move(Block::new(at))) {
            let sources = || cfg.incoming(Block::new(at)).iter().map(|edge| edge.from.index()).filter(|_| at > start);
            if total >= PART || cfg.incoming(Block::new(at)).len() > PART || sources().any(|from| from < start) {
                break;
            }
            (total, needed) = (total + block_weight(unit, body, Block::new(at)), sources().fold(needed, usize::max));
            end = (needed <= at && total >= LEAST_PART).then_some(at + 1).or(end);
        }
        parts.extend(end.map(|end| start..end));
        start = end.unwrap_or(start + 1);
    }
    parts
}

/// The memory through which the function and its parts exchange values.
struct Frame {
    layout: Layout,
    /// The offset of each value that is used beyond its own part.
    values: FxHashMap<Value, u64>,
    /// The offset at which an edge from another part passes each block argument. It differs from the parameter's own
    /// offset, whose old value may still be needed.
    arguments: FxHashMap<Value, u64>,
}

impl Frame {
    fn new(types: &Types, body: &Body, owners: &Arena<Block, Option<usize>>) -> Self {
        let (mut layout, homes) = (Layout { size: 0, align: 8 }, body.homes());
        let mut reserve = |value: Value| {
            let Layout { size, align } = types.layout(body.ty(value));
            let offset = layout.size.next_multiple_of(align.into());
            layout = Layout { size: offset + size, align: layout.align.max(align) };
            offset
        };
        let (mut values, mut arguments) = (FxHashMap::default(), FxHashMap::default());
        body.for_each_use(|block, value| {
            if owners[block] != owners[homes[value]] && !body[value].op.is_constant() {
                values.entry(value).or_insert_with(|| reserve(value));
            }
        });
        for (block, data) in body.blocks.iter() {
            let foreign = data.exit.successors().filter(|&target| owners[target] != owners[block]);
            for &param in foreign.flat_map(|target| &body[target].params) {
                arguments.entry(param).or_insert_with(|| reserve(param));
            }
        }
        Self { layout, values, arguments }
    }
}

/// Copies blocks of the old body into the function's new one, or into a part's.
struct Writer<'w> {
    old: &'w Body,
    frame: &'w Frame,
    b: Builder,
    base: Value,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Writer<'_> {
    fn declare(&mut self, block: Block) {
        let (copy, params) = self.b.block_with(self.old[block].params.iter().map(|&param| self.old.ty(param)));
        self.values.extend(self.old[block].params.iter().copied().zip(params));
        self.blocks.insert(block, copy);
    }

    fn load(&mut self, value: Value, offset: u64) -> Value {
        let address = self.b.inside(self.base, offset);
        self.b.load(self.old.ty(value), address)
    }

    fn store(&mut self, offset: u64, value: Value) {
        let address = self.b.inside(self.base, offset);
        self.b.store(address, value);
    }

    fn operand(&mut self, value: Value) -> Value {
        match self.values.get(&value) {
            Some(&own) => own,
            None if self.old[value].op.is_constant() => self.b.body.intern(self.old[value].op, self.old.ty(value)),
            None => self.load(value, self.frame.values[&value]),
        }
    }

    fn share(&mut self, value: Value) {
        if let Some(&offset) = self.frame.values.get(&value) {
            self.store(offset, self.values[&value]);
        }
    }

    /// Ends the current block with a jump to one of this body's own, with the arguments that are in the frame.
    fn resume_at(&mut self, block: Block) {
        let args: Vec<Value> =
            self.old[block].params.iter().map(|&it| self.load(it, self.frame.arguments[&it])).collect();
        self.b.jump(self.blocks[&block], &args);
    }

    /// Copies a block. `leave` ends the current block with an exit to a block that is not in this body.
    fn copy(&mut self, block: Block, mut leave: impl FnMut(&mut Builder, Block)) {
        let old = self.old;
        self.b.block = self.blocks[&block];
        old[block].params.iter().for_each(|&param| self.share(param));
        for &value in &old[block].insts {
            self.b.loc = old[value].loc;
            let args = old[value].args.iter().map(|&arg| self.operand(arg)).collect();
            let copy = self.b.body.add(Inst { args, ..old[value] }, old.name(value));
            self.b.place(copy);
            self.values.insert(value, copy);
            self.share(value);
        }
        let (mut exit, here) = (old[block].exit.clone(), self.b.block);
        exit.map_uses(|value| self.operand(value));
        for edge in &mut exit.edges {
            *edge = match self.blocks.get(&edge.target) {
                Some(&target) => Edge::new(target, &edge.args),
                None => {
                    self.b.block = self.b.new_block();
                    let params = old[edge.target].params.iter().zip(&edge.args);
                    params.for_each(|(param, &arg)| self.store(self.frame.arguments[param], arg));
                    leave(&mut self.b, edge.target);
                    self.b.block.into()
                }
            };
        }
        self.b.body[here].exit = exit;
    }
}

fn outline(unit: &mut Unit, id: FuncId, parts: &[Range<usize>]) {
    let old = std::mem::take(&mut unit.module.functions[id].body);
    let mut owners = old.blocks.table(None);
    (0..).zip(parts).for_each(|(number, part)| part.clone().for_each(|at| owners[Block::new(at)] = Some(number)));
    let frame = Frame::new(&unit.module.types, &old, &owners);
    let (mut b, params) = Builder::with_params(old.params().iter().map(|&param| old.ty(param)));
    b.body.inherit_inline_sites(&old);
    let (base, values) =
        (b.aligned_slot(unit.bytes(frame.layout.size), frame.layout.align), old.params().iter().copied().zip(params));
    let blocks = FxHashMap::from_iter([(Block::ENTRY, Block::ENTRY)]);
    let mut rest = Writer { old: &old, frame: &frame, b, base, values: values.collect(), blocks };
    let calls: FxHashMap<Block, Block> =
        parts.iter().map(|part| (Block::new(part.start), rest.b.new_block())).collect();
    let own = || old.blocks.keys().filter(|&block| owners[block].is_none());
    own().skip(1).for_each(|block| rest.declare(block));
    own().for_each(|block| rest.copy(block, |b, target| b.jump(calls[&target], &[])));
    for part in parts {
        let (function, targets) = add_part(unit, id, &old, &frame, part.clone());
        let mut edge_to = |&target: &Block| -> Edge {
            calls
                .get(&target)
                .copied()
                .unwrap_or_else(|| {
                    rest.b.block = rest.b.new_block();
                    rest.resume_at(target);
                    rest.b.block
                })
                .into()
        };
        let edges: Vec<Edge> = targets.iter().map(&mut edge_to).collect();
        let (first, b) = (Block::new(part.start), &mut rest.b);
        (b.block, b.loc) = (calls[&first], old[first].exit.loc);
        let (way, mut edges) = (b.inst(Op::Call(function), Type::I64, &[base]), edges.into_iter());
        b.end(edges.next().map_or(Exit::unreachable(b.loc), |first| {
            Exit::switch(way, first, (1..).zip(edges).collect::<Vec<_>>(), b.loc)
        }));
    }
    unit.module.functions[id].body = rest.b.finish();
}

/// Adds a part's function. Also gives the blocks to continue at, indexed by that function's result.
fn add_part(unit: &mut Unit, id: FuncId, old: &Body, frame: &Frame, part: Range<usize>) -> (FuncId, Vec<Block>) {
    let ((mut b, params), mut targets) = (Builder::with_params([Type::PTR]), OrderedMap::<Block, ()>::default());
    // Only line tables need the calls that were inlined, and each part would have a copy of all of them.
    let has_lines = unit.split.options.line_tables;
    if has_lines {
        b.body.inherit_inline_sites(old);
    }
    let (values, blocks) = Default::default();
    let mut writer = Writer { old, frame, b, base: params[0], values, blocks };
    part.clone().for_each(|at| writer.declare(Block::new(at)));
    writer.resume_at(Block::new(part.start));
    for at in part.clone() {
        writer.copy(Block::new(at), |b, target| {
            let way = b.int(targets.insert_full(target, ()).0 as u64);
            b.end(Exit::ret(Some(way), b.loc));
        });
    }
    let (mut body, original) = (writer.b.finish(), &unit.module.functions[id]);
    if !has_lines {
        body.values.values_mut().for_each(|inst| inst.loc = irc_ir::Loc::NONE);
        body.blocks.values_mut().for_each(|block| block.exit.loc = irc_ir::Loc::NONE);
    }
    let mut function = Function {
        loc: original.loc,
        body,
        ..Function::new(original.instance.method, Signature::new([Type::PTR], Type::I64))
    };
    (function.attributes.inlining, function.signature.params[0].noalias) = (Some(Inlining::Never), true);
    let name = format!("{}.part{}", &unit.module.names[original.name], part.start);
    (unit.add_function(&name, function), targets.into_keys().collect())
}
