//! The natural loops of a body, and how they nest.

use irc_ir::{Arena, Block, Body, Cfg, Dominators, EdgeRef, SideTables, Value, handle};

handle! {
    /// Inner loops have lower handles than the loops around them.
    pub LoopId
}

/// A natural loop: a cycle with a single entry.
pub struct Loop {
    /// The entry, which dominates the rest of the loop.
    pub header: Block,
    /// The smallest loop around it.
    pub parent: Option<LoopId>,
    /// The edges from inside the loop back to its header.
    pub back_edges: Vec<EdgeRef>,
    /// Whether it holds no other loop.
    pub is_innermost: bool,
    /// Where its blocks are in [`Loops::blocks`].
    span: std::ops::Range<u32>,
}

/// The loop forest of a body.
pub struct Loops {
    /// Inner loops come first.
    pub loops: Arena<LoopId, Loop>,
    /// Whether some cycle has more than one entry, and so is not among `loops`.
    pub irreducible: bool,
    innermost: Arena<Block, Option<LoopId>>,
    /// The blocks of all loops, arranged so that each loop's are together and every block follows its dominators.
    blocks: Vec<Block>,
    position: Arena<Block, u32>,
}

impl Loops {
    /// Finds a loop for each block that dominates one of its own predecessors.
    pub fn new(body: &Body, cfg: &Cfg, dominators: &Dominators) -> Self {
        let (innermost, position) = (body.blocks.table(None), body.blocks.table(u32::MAX));
        let mut found = Self { loops: Arena::default(), irreducible: false, innermost, blocks: Vec::new(), position };
        // The outermost loop known so far around each loop.
        let mut outermost: Arena<LoopId, LoopId> = Arena::default();
        for &header in cfg.order.iter().rev() {
            let retreating = cfg.incoming(header).iter().copied().filter(|edge| cfg.is_retreating(edge.from, header));
            let (back_edges, others): (Vec<_>, Vec<_>) = retreating.partition(|e| dominators.dominates(header, e.from));
            found.irreducible |= !others.is_empty();
            if !back_edges.is_empty() {
                found.discover(cfg, header, back_edges, &mut outermost);
            }
        }
        found.arrange(cfg);
        found
    }

    /// Walks backwards from the back edges, stepping over the inner loops that were found before.
    fn discover(&mut self, cfg: &Cfg, header: Block, back_edges: Vec<EdgeRef>, outermost: &mut Arena<LoopId, LoopId>) {
        let mut stack: Vec<Block> = back_edges.iter().map(|edge| edge.from).collect();
        let id = self.loops.push(Loop { header, parent: None, back_edges, is_innermost: true, span: 0..1 });
        outermost.push(id);
        self.innermost[header] = Some(id);
        while let Some(mut block) = stack.pop() {
            let mut size = 1;
            if let Some(mut inner) = self.innermost[block] {
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner == id {
                    continue;
                }
                (outermost[inner], self.loops[inner].parent, self.loops[id].is_innermost) = (id, Some(id), false);
                (block, size) = (self.loops[inner].header, self.loops[inner].span.end);
            } else {
                self.innermost[block] = Some(id);
            }
            self.loops[id].span.end += size;
            stack.extend(cfg.incoming(block).iter().map(|edge| edge.from));
        }
    }

    fn arrange(&mut self, cfg: &Cfg) {
        let mut next_free = self.loops.table(0);
        let mut total = 0;
        self.blocks = vec![Block::ENTRY; self.innermost.values().flatten().count()];
        for &block in &cfg.order {
            let Some(id) = self.innermost[block] else { continue };
            let Loop { header, parent, span, .. } = &mut self.loops[id];
            if block == *header {
                let free = parent.map_or(&mut total, |parent| &mut next_free[parent]);
                *span = *free..*free + span.end;
                *free = span.end;
                next_free[id] = span.start;
            }
            (self.blocks[next_free[id] as usize], self.position[block]) = (block, next_free[id]);
            next_free[id] += 1;
        }
    }

    /// The smallest loop that holds a block.
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost.get(block).copied().flatten()
    }

    /// Whether the block lies in the loop or one inside it. A block made since the analysis lies in none.
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.position.get(block).is_some_and(|position| self.loops[id].span.contains(position))
    }

    /// The blocks of a loop and those inside it. The header is first, and each block follows its dominators.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        let span = &self.loops[id].span;
        &self.blocks[span.start as usize..span.end as usize]
    }

    /// The edges that leave the loop.
    pub fn exits(&self, body: &Body, id: LoopId) -> Vec<EdgeRef> {
        let edges = self.blocks(id).iter().flat_map(|&block| body.edges_from(block));
        edges.filter(|&edge| !self.contains(id, body.edge(edge).target)).collect()
    }

    /// For each loop, whether a value that it defines is used outside it.
    pub fn are_used_outside(&self, body: &Body, homes: &Arena<Value, Block>) -> Arena<LoopId, bool> {
        // The first and the last position of a block with such a use.
        let mut reach: Arena<LoopId, _> =
            self.loops.values().map(|found| (found.span.start, found.span.start)).collect();
        let widen =
            |reach: &mut (u32, u32), (first, last): (u32, u32)| *reach = (first.min(reach.0), last.max(reach.1));
        body.for_each_use(|block, value| {
            let position = self.position[block];
            self.innermost(homes[value]).into_iter().for_each(|id| widen(&mut reach[id], (position, position)));
        });
        let is_used = |(id, found): (LoopId, &Loop)| {
            let (first, last) = reach[id];
            found.parent.into_iter().for_each(|parent| widen(&mut reach[parent], (first, last)));
            first < found.span.start || last >= found.span.end
        };
        self.loops.iter().map(is_used).collect()
    }

    /// The edges into the header from outside.
    pub fn entries(&self, cfg: &Cfg, id: LoopId) -> impl Iterator<Item = EdgeRef> {
        cfg.incoming(self.loops[id].header).iter().copied().filter(move |edge| !self.contains(id, edge.from))
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}
