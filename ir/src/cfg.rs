//! The control-flow graph and its dominator tree. They live here because the verifier needs them.

use crate::{Arena, Block, BlockData, Body, Edge, EntityRef, SideTables};

/// One edge of a block's exit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct EdgeRef {
    /// The block that it leaves.
    pub from: Block,
    /// Its position in [`crate::Exit::edges`].
    pub position: u32,
}

impl Body {
    /// The target and arguments of an edge.
    pub fn edge(&self, edge: EdgeRef) -> &Edge {
        &self[edge.from].exit.edges[edge.position as usize]
    }

    /// The same, to change.
    pub fn edge_mut(&mut self, edge: EdgeRef) -> &mut Edge {
        &mut self[edge.from].exit.edges[edge.position as usize]
    }

    /// The edges that leave a block.
    pub fn edges_from(&self, from: Block) -> impl Iterator<Item = EdgeRef> + use<> {
        (0..self[from].exit.edges.len() as u32).map(move |position| EdgeRef { from, position })
    }
}

const UNREACHABLE: u32 = u32::MAX;

/// The successors of every block in one packed array, which is faster to search than the blocks themselves.
struct Successors {
    starts: Vec<u32>,
    targets: Vec<Block>,
}

impl Successors {
    fn new(body: &Body) -> Self {
        let (mut starts, mut targets) =
            (Vec::with_capacity(body.blocks.len() + 1), Vec::with_capacity(2 * body.blocks.len()));
        starts.push(0);
        for data in body.blocks.values() {
            data.exit.edges.iter().for_each(|edge| targets.push(edge.target));
            starts.push(targets.len() as u32);
        }
        Self { starts, targets }
    }

    fn of(&self, block: Block) -> &[Block] {
        &self.targets[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    fn reverse_postorder(&self) -> Vec<Block> {
        let count = self.starts.len() - 1;
        let (mut order, mut stack, mut seen) =
            (Vec::with_capacity(count), Vec::with_capacity(count), vec![false; count]);
        if let Some(entry) = seen.first_mut() {
            *entry = true;
            stack.push((Block::ENTRY, self.of(Block::ENTRY).iter()));
        }
        while let Some((block, targets)) = stack.last_mut() {
            // The last edge is explored first, so that the first comes first in the result.
            match targets.next_back() {
                Some(target) if std::mem::replace(&mut seen[target.index()], true) => {}
                Some(&target) => stack.push((target, self.of(target).iter())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

/// The reachable blocks of a body, with the edges into each.
pub struct Cfg {
    /// Reverse postorder: a block comes after its predecessors, except those that reach it by a back edge.
    pub order: Vec<Block>,
    successors: Successors,
    rank: Arena<Block, u32>,
    starts: Vec<u32>,
    incoming: Vec<EdgeRef>,
    has_cycle: bool,
}

impl Cfg {
    /// Walks the body from its entry. The result is stale once an exit changes.
    pub fn new(body: &Body) -> Self {
        let successors = Successors::new(body);
        Self::with_order(body, successors.reverse_postorder(), successors)
    }

    /// The same, for a body that has just been [compacted](Body::compact).
    pub fn of_compact(body: &Body) -> Self {
        Self::with_order(body, body.blocks.keys().collect(), Successors::new(body))
    }

    fn with_order(body: &Body, order: Vec<Block>, successors: Successors) -> Self {
        let mut rank = body.blocks.table(UNREACHABLE);
        let mut starts = vec![0u32; body.blocks.len() + 2];
        let mut has_cycle = false;
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position as u32;
            for &target in successors.of(block) {
                starts[target.index() + 2] += 1;
                has_cycle |= rank[target] != UNREACHABLE;
            }
        }
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut incoming = vec![EdgeRef { from: Block::ENTRY, position: 0 }; starts[starts.len() - 1] as usize];
        for &from in &order {
            for (position, target) in (0..).zip(successors.of(from)) {
                let next = &mut starts[target.index() + 1];
                incoming[*next as usize] = EdgeRef { from, position };
                *next += 1;
            }
        }
        Self { order, successors, rank, starts, incoming, has_cycle }
    }

    /// Whether the body still has the edges that this graph was made from. That is much quicker to tell than to make it again.
    pub fn describes(&self, body: &Body) -> bool {
        let is_same = |(block, data): (Block, &BlockData)| {
            let (known, edges) = (self.successors.of(block), data.exit.edges.as_slice());
            known.len() == edges.len() && known.iter().zip(edges).all(|(&target, edge)| target == edge.target)
        };
        self.rank.len() == body.blocks.len() && body.blocks.iter().all(is_same)
    }

    /// Just [`Cfg::order`], for a caller that needs no incoming edges.
    pub fn reverse_postorder(body: &Body) -> Vec<Block> {
        Successors::new(body).reverse_postorder()
    }

    /// The edges into a block from reachable ones, in the order of those.
    pub fn incoming(&self, block: Block) -> &[EdgeRef] {
        &self.incoming[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Whether some path from the entry leads to the block.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// The block's position in [`Cfg::order`].
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// Whether the graph has a cycle, with one way in or with several.
    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// Whether an edge between these blocks closes a cycle.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }
}

/// The dominator tree, numbered so that a query takes constant time.
pub struct Dominators {
    /// The reachable blocks, each before the subtree that it dominates, and siblings in reverse postorder.
    pub preorder: Vec<Block>,
    parent: Arena<Block, Block>,
    /// The position in `preorder`, and the size of the subtree.
    span: Arena<Block, (u32, u32)>,
}

impl Dominators {
    /// Uses the iteration of Cooper, Harvey and Kennedy.
    pub fn new(body: &Body, cfg: &Cfg) -> Self {
        let mut idom = vec![UNREACHABLE; cfg.order.len()];
        idom.iter_mut().take(1).for_each(|entry| *entry = 0);
        Self::sweep(cfg, &mut idom);
        let tree = Self::numbered(body, cfg, &idom);
        // The first sweep ignores back edges. They matter only if the graph is irreducible, and a second sweep takes
        // time in proportion to the depth of the loops.
        let is_reducible = cfg.order.iter().all(|&block| {
            let mut latches = cfg.incoming(block).iter().rev().take_while(|edge| cfg.is_retreating(edge.from, block));
            latches.all(|edge| tree.dominates(block, edge.from))
        });
        if is_reducible {
            return tree;
        }
        while Self::sweep(cfg, &mut idom) {}
        Self::numbered(body, cfg, &idom)
    }

    /// Improves the immediate dominators, which are by rank. Returns whether any changed.
    fn sweep(cfg: &Cfg, idom: &mut [u32]) -> bool {
        let mut changed = false;
        for (rank, &block) in cfg.order.iter().enumerate().skip(1) {
            // Taking the deepest first keeps this linear when a long chain of blocks shares one exit.
            let known = cfg.incoming(block).iter().rev().map(|edge| cfg.rank(edge.from));
            let common = known.filter(|&from| idom[from as usize] != UNREACHABLE).reduce(|mut a, mut b| {
                while a != b {
                    let deeper = if a > b { &mut a } else { &mut b };
                    *deeper = idom[*deeper as usize];
                }
                a
            });
            let common = common.unwrap_or(0);
            changed |= std::mem::replace(&mut idom[rank], common) != common;
        }
        changed
    }

    fn numbered(body: &Body, cfg: &Cfg, idom: &[u32]) -> Self {
        let count = idom.len();
        let mut sizes = vec![1u32; count];
        (1..count).rev().for_each(|rank| sizes[idom[rank] as usize] += sizes[rank]);
        let mut tree = Self {
            preorder: vec![Block::ENTRY; count],
            parent: body.blocks.table(Block::ENTRY),
            span: body.blocks.table((UNREACHABLE, 0)),
        };
        let mut next_child = vec![0u32; count];
        for (rank, &block) in cfg.order.iter().enumerate() {
            let parent = idom[rank] as usize;
            let start = next_child[parent];
            next_child[parent] += sizes[rank];
            next_child[rank] = start + 1;
            tree.preorder[start as usize] = block;
            (tree.parent[block], tree.span[block]) = (cfg.order[parent], (start, sizes[rank]));
        }
        tree
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.parent[block])
    }

    /// Whether every path to `inner` passes `outer`. A reachable block dominates itself.
    #[inline]
    pub fn dominates(&self, outer: Block, inner: Block) -> bool {
        self.span[inner].0.wrapping_sub(self.span[outer].0) < self.span[outer].1
    }

    /// The positions in [`Dominators::preorder`] of the block, which is first, and of all that it dominates.
    #[inline]
    pub fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        let (start, size) = self.span[block];
        start..start + size
    }
}
