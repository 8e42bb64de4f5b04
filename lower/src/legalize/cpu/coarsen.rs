//! Thread coarsening along y, which is unroll-and-jam of the loop over a block's rows.
//!
//! One thread does the work of its counterparts in the next rows too, in lockstep. What does not depend on the row is done once.
//! That pays where a loop loads the same vector for each row, as that of a matrix product does.
//!
//! ```text
//! loop:  %b = load B[k][x]                 loop:  %b = load B[k][x]
//!        %s += A[y][k] * %b        =>             %s0 += A[y][k] * %b
//!                                                 %s1 += A[y + 1][k] * %b
//! ```
//!
//! The rows may disagree only at guards, which are branches that come before the loop and before the first store. If they do, or
//! if the block has too few rows left, the thread starts again and runs the original code for each row in turn.

use super::prepare::only_computes;
use crate::legalize::build::Builder;
use irc_analysis::{LoopId, Loops};
use irc_ir::{
    Arena, Axis, Block, Body, Cfg, Dominators, Edge, Exit, ExitKind, Flags, Inst, Loc, Math, Op, SideTables,
    ThreadQuery, Type, Types, Value,
};
use smallvec::{SmallVec, smallvec};

/// The most instructions of a kernel that is coarsened, which about triples its code.
const LARGEST: usize = 200;
const MOST_ROWS: u32 = 4;
/// The vector registers that the rows' accumulators may take together. That is half of what SSE2 and AVX2 have.
const ACCUMULATOR_REGISTERS: u32 = 8;

/// A kernel that runs several rows.
pub(super) struct Coarsened {
    pub body: Body,
    pub rows: u32,
    /// A load that the rows share.
    pub shared: Loc,
}

/// `registers` is the number of registers that one vector of 32-bit lanes takes. `heights` has each launch's block size along y, if
/// all of those are known.
pub(super) fn coarsen(types: &Types, body: &Body, registers: u32, heights: Option<&[u64]>) -> Option<Coarsened> {
    let ends_plainly = |exit: &Exit| matches!(exit.kind, ExitKind::Return | ExitKind::Jump | ExitKind::Branch);
    if body.size() > LARGEST
        || !body.blocks.values().skip(1).flat_map(|block| &block.insts).all(|&value| can_interleave(&body[value]))
        || !body.blocks.values().all(|block| ends_plainly(&block.exit))
    {
        return None;
    }
    let cfg = Cfg::new(body);
    let loops = Loops::new(body, &cfg, &Dominators::new(body, &cfg));
    let [by_column, by_row] = [Axis::X, Axis::Y].map(|axis| dependents(body, axis));
    let (header, shared) = loops.loops.iter().find_map(|(id, found)| {
        Some((found.header, shared_load(body, &loops, id, |load| by_column[load] && !by_row[load])?))
    })?;
    let accumulators = body[header].params.iter().filter(|&&param| by_row[param]);
    let words: u64 = accumulators.map(|&param| types.size(body.ty(param)).div_ceil(4)).sum();
    let rows = u64::from(ACCUMULATOR_REGISTERS / registers).checked_div(words)?.min(MOST_ROWS.into());
    let rows = rows.min(heights.and_then(|all| all.iter().copied().max()).unwrap_or(rows));
    let guards = guards(body, &cfg, &by_row, header).filter(|_| rows > 1 && !loops.irreducible)?;
    let is_whole = heights.is_some_and(|all| all.iter().all(|height| height.is_multiple_of(rows)));
    let mut builder = Builder::new(body.clone());
    Lockstep { source: body, by_row, guards, rows, copies: body.values.table(SmallVec::new()) }
        .write(&mut builder, is_whole);
    Some(Coarsened { body: builder.finish(), rows: rows as u32, shared: body[shared].loc })
}

fn can_interleave(inst: &Inst) -> bool {
    only_computes(inst) || (matches!(inst.op, Op::Load | Op::Store) && !inst.is_volatile())
}

/// The values that are computed from the thread's id along an axis.
fn dependents(body: &Body, axis: Axis) -> Arena<Value, bool> {
    let mut depends = body.values.table(false);
    loop {
        let mut has_grown = false;
        for data in body.blocks.values() {
            for &value in &data.insts {
                let inst = &body[value];
                depends[value] =
                    inst.op == Op::Thread(ThreadQuery::ThreadId, axis) || inst.args.iter().any(|&arg| depends[arg]);
            }
            for (&param, &arg) in
                data.exit.edges.iter().flat_map(|edge| body[edge.target].params.iter().zip(&edge.args))
            {
                has_grown |= depends[arg] && !std::mem::replace(&mut depends[param], true);
            }
        }
        if !has_grown {
            return depends;
        }
    }
}

/// A load that rows could share. The loop must be innermost and must not store, since each row would still make its own stores.
fn shared_load(body: &Body, loops: &Loops, id: LoopId, is_shared: impl Fn(Value) -> bool) -> Option<Value> {
    let insts = || loops.blocks(id).iter().flat_map(|&block| &body[block].insts).copied();
    let suits = loops[id].is_innermost && insts().all(|value| body[value].op != Op::Store);
    suits.then(|| insts().find(|&value| body[value].op == Op::Load && is_shared(value)))?
}

/// For each branch that depends on the row, the position of its edge that leads to the loop. Gives `None` if the thread could not
/// start again at such a branch, because it has stored something or has done the loop's work.
fn guards(body: &Body, cfg: &Cfg, by_row: &Arena<Value, bool>, header: Block) -> Option<Arena<Block, Option<usize>>> {
    let closure = |mut pending: Vec<Block>, next: &dyn Fn(Block) -> Vec<Block>| {
        let mut seen = body.blocks.table(false);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut seen[block], true) {
                pending.extend(next(block));
            }
        }
        seen
    };
    let stores = |&block: &Block| body[block].insts.iter().any(|&value| body[value].op == Op::Store);
    let acting = body.blocks.keys().filter(stores).chain([header]).collect();
    let is_late = closure(acting, &|block| body[block].exit.successors().collect());
    let leads_to_loop = closure(vec![header], &|block| cfg.incoming(block).iter().map(|edge| edge.from).collect());
    let guard = |(block, data): (Block, &irc_ir::BlockData)| match data.exit.operand {
        Some(condition) if by_row[condition] && is_late[block] => None,
        Some(condition) if by_row[condition] => Some(Some(usize::from(!leads_to_loop[data.exit.edges[0].target]))),
        _ => Some(None),
    };
    body.blocks.iter().map(guard).collect()
}

/// Writes the copy of a kernel that runs its rows together.
struct Lockstep<'a> {
    source: &'a Body,
    by_row: Arena<Value, bool>,
    guards: Arena<Block, Option<usize>>,
    rows: u64,
    /// One for each row, or one for all. Constants and the entry block's values have none, since they stay as they are.
    copies: Arena<Value, SmallVec<[Value; MOST_ROWS as usize]>>,
}

impl Lockstep<'_> {
    fn count(&self, value: Value) -> usize {
        if self.by_row[value] { self.rows as usize } else { 1 }
    }

    fn copy(&self, value: Value, row: usize) -> Value {
        self.copies[value].get(row).or(self.copies[value].first()).copied().unwrap_or(value)
    }

    fn edge(&self, edge: &Edge, blocks: &Arena<Block, Block>) -> Edge {
        let pairs = self.source[edge.target].params.iter().zip(&edge.args);
        let args = pairs.flat_map(|(&param, &arg)| (0..self.count(param)).map(move |row| self.copy(arg, row)));
        Edge { target: blocks[edge.target], args: args.collect() }
    }

    /// The builder starts with the source. `is_whole` says that no block has rows left over.
    fn write(mut self, b: &mut Builder, is_whole: bool) {
        let (source, mut blocks) = (self.source, self.source.blocks.table(Block::ENTRY));
        for (block, data) in source.blocks.iter().skip(1) {
            blocks[block] = b.body.add_block(data.name);
            for &param in &data.params {
                let add = |_| b.body.add_param(blocks[block], source.ty(param), source.name(param));
                self.copies[param] = (0..self.count(param)).map(add).collect();
            }
        }
        let start = b.new_block();
        b.enter(start, &[]);
        let first = b.inst(Op::Thread(ThreadQuery::ThreadId, Axis::Y), Type::I64, &[]);
        let ids: Vec<Value> = (0..=self.rows).map(|row| further(b, first, row)).collect();
        let (height, end) = (b.inst(Op::Thread(ThreadQuery::BlockDim, Axis::Y), Type::I64, &[]), ids[ids.len() - 1]);
        let (is_short, last) = (b.math(Math::Ult, &[height, end]), b.math(Math::Umin, &[height, end]));
        let restart = Edge::new(row_by_row(b, source, last), &[first]);
        b.block = start;
        if !is_whole {
            b.leave_if(is_short, restart.clone());
        }
        b.end(Exit::jump(self.edge(&source[Block::ENTRY].exit.edges[0], &blocks), Loc::NONE));

        for (block, data) in source.blocks.iter().skip(1) {
            b.block = blocks[block];
            for &value in &data.insts {
                let (inst, mut copies) = (&source[value], smallvec![]);
                for (row, &id) in ids.iter().enumerate().take(self.count(value)) {
                    let args = inst.args.iter().map(|&arg| self.copy(arg, row)).collect();
                    let is_id = inst.op == Op::Thread(ThreadQuery::ThreadId, Axis::Y);
                    copies.push(if is_id { id } else { b.body.append(b.block, Inst { args, ..*inst }) });
                }
                self.copies[value] = copies;
            }
            b.loc = data.exit.loc;
            let mut edges: SmallVec<_> = data.exit.edges.iter().map(|edge| self.edge(edge, &blocks)).collect();
            let mut operand = data.exit.operand.map(|condition| self.copy(condition, 0));
            if let (Some(onward), Some(condition)) = (self.guards[block], data.exit.operand) {
                let all = if onward == 0 { Math::And } else { Math::Or };
                operand = self.copies[condition].iter().copied().reduce(|first, next| b.math(all, &[first, next]));
                edges[1 - onward] = restart.clone();
            }
            b.end(Exit { operand, edges, ..data.exit.clone() });
        }
    }
}

fn further(b: &mut Builder, id: Value, rows: u64) -> Value {
    let rows = b.int(rows);
    b.flagged(Op::Math(Math::Add), Flags::NSW | Flags::NUW, Type::I64, &[id, rows])
}

/// Wraps the source's own blocks in a loop over the rows before `end`. Returns its header, which takes the first row.
fn row_by_row(b: &mut Builder, source: &Body, end: Value) -> Block {
    let ((header, row), latch) = (b.block_with([Type::I64]), b.new_block());
    b.body[header].exit = source[Block::ENTRY].exit.clone();
    for block in source.blocks.keys().filter(|&block| source[block].exit.kind == ExitKind::Return) {
        b.body[block].exit = Exit::jump(latch.into(), source[block].exit.loc);
    }
    let ids = source.insts().filter(|&value| source[value].op == Op::Thread(ThreadQuery::ThreadId, Axis::Y));
    ids.for_each(|id| b.replace(id, row[0]));
    b.block = latch;
    let next = further(b, row[0], 1);
    let more = b.math(Math::Ult, &[next, end]);
    b.leave_if(more, Edge::new(header, &[next]));
    b.end(Exit::ret(None, Loc::NONE));
    header
}
