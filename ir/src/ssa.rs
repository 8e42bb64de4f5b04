//! SSA construction, after Cytron et al., for the builder's variables and for the `mem2reg` pass.
//!
//! It has two steps. [`place_parameters`] does phi placement: a variable gets a block parameter on the iterated dominance
//! frontier of its writes, wherever it is live. [`rename`] then walks the dominator tree, and tells the client which value
//! each variable holds in each block.

use crate::{Arena, Block, Body, Cfg, Dominators, EntityRef, SideTables, Value};
use smallvec::SmallVec;

type Blocks = SmallVec<[Block; 4]>;

/// For each block, the variables that need a parameter there.
pub type Placement<V> = Arena<Block, Vec<V>>;

/// Where one variable is written and read.
#[derive(Clone, Default)]
pub struct Usage {
    /// The blocks that write it.
    pub writers: Blocks,
    /// The blocks that read the value which it has on entry to them.
    pub readers: Blocks,
}

impl Usage {
    /// The last write that dominates every read. The variable is dead outside the blocks that this write dominates.
    fn scope(&self, dominators: &Dominators) -> Option<Block> {
        let positions = || self.readers.iter().map(|&block| dominators.subtree(block).start);
        let (first, last) = (positions().min()?, positions().max()?);
        let is_above = |&block: &Block| dominators.subtree(block).start < first && last < dominators.subtree(block).end;
        self.writers.iter().rev().copied().find(is_above)
    }
}

/// How exactly liveness is computed. It can take time that is quadratic in the size of the function.
#[derive(Clone, Copy, PartialEq)]
pub enum Liveness {
    /// No variable gets a parameter where it is dead, so an undefined value always means a read before any write.
    Exact,
    /// The time is linear. Variables may get parameters that nothing uses, which dead-code elimination removes.
    Bounded,
}

/// How many steps the frontiers and bounded liveness may each take, for each value and block of the function.
const EFFORT: usize = 40;
/// How many steps the liveness of one variable may take even when all of that is spent.
const LEAST_STEPS: usize = 40;

/// Decides which blocks need a parameter for which variables. All blocks in `usages` must be reachable.
///
/// Very deep loop nests have dominance frontiers of quadratic size. For those, bounded liveness gives `None`, and exact
/// liveness places a parameter at every join where the variable is live.
pub fn place_parameters<V: EntityRef>(
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    usages: &Arena<V, Usage>,
    liveness: Liveness,
) -> Option<Placement<V>> {
    let effort = EFFORT * (body.values.len() + body.blocks.len());
    let frontiers = dominance_frontiers(body, cfg, dominators, effort);
    let mut steps = match liveness {
        Liveness::Exact => usize::MAX,
        Liveness::Bounded => frontiers.as_ref().map(|_| effort)?,
    };
    let mut placement = body.blocks.table(Vec::new());
    // These hold the last variable for which a block was marked, so that they need no clearing between variables.
    let (mut writes, mut live, mut stack) = (body.blocks.table(None), body.blocks.table(None), Vec::new());
    for (variable, usage) in usages.iter() {
        let scope = usage.scope(dominators);
        if usage.readers.is_empty() || (usage.writers.len() == 1 && scope.is_some()) {
            continue;
        }
        usage.writers.iter().for_each(|&block| writes[block] = Some(variable));
        stack.extend_from_slice(&usage.readers);
        steps = steps.max(LEAST_STEPS);
        while let Some(block) = stack.pop_if(|&mut block| steps > cfg.incoming(block).len()) {
            if live[block].replace(variable) != Some(variable) {
                let incoming = cfg.incoming(block);
                stack.extend(incoming.iter().map(|edge| edge.from).filter(|&from| writes[from] != Some(variable)));
                steps = steps.saturating_sub(incoming.len());
                placement[block].extend((frontiers.is_none() && incoming.len() > 1).then_some(variable));
            }
        }
        let Some(frontiers) = &frontiers else { continue };
        let is_cut_short = !stack.is_empty();
        let is_in_scope = |join: Block| scope.is_none_or(|top| top != join && dominators.dominates(top, join));
        let may_be_live = |join: Block| if is_cut_short { is_in_scope(join) } else { live[join] == Some(variable) };
        stack.clear();
        stack.extend_from_slice(&usage.writers);
        while let Some(block) = stack.pop() {
            for &join in &frontiers[block] {
                if may_be_live(join) && placement[join].last() != Some(&variable) {
                    placement[join].push(variable);
                    stack.push(join);
                }
            }
        }
    }
    Some(placement)
}

/// The dominance frontier of each block, unless they have more than `most` members in all.
fn dominance_frontiers(
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    mut most: usize,
) -> Option<Arena<Block, Blocks>> {
    let mut frontiers = body.blocks.table(Blocks::new());
    for &join in cfg.order.iter().filter(|&&block| cfg.incoming(block).len() > 1) {
        for edge in cfg.incoming(join) {
            let mut block = Some(edge.from);
            while let Some(inner) =
                block.filter(|&b| Some(b) != dominators.parent(join) && frontiers[b].last() != Some(&join))
            {
                frontiers[inner].push(join);
                (block, most) = (dominators.parent(inner), most.checked_sub(1)?);
            }
        }
    }
    Some(frontiers)
}

/// The value that each variable holds at the point that [`rename`] has reached.
pub struct Definitions<V: EntityRef> {
    current: Arena<V, Option<Value>>,
    /// The values to restore when the walk leaves a subtree of the dominator tree.
    undo: Vec<(V, Option<Value>)>,
}

impl<V: EntityRef> Definitions<V> {
    /// `None` if no write reaches this point.
    pub fn get(&self, variable: V) -> Option<Value> {
        self.current[variable]
    }

    /// Records a write.
    pub fn set(&mut self, variable: V, value: Value) {
        self.undo.push((variable, self.current[variable].replace(value)));
    }
}

/// What [`rename`] needs to know about a kind of variable.
pub trait Variables<V: EntityRef> {
    /// Adds a parameter for the variable to a block.
    fn add_parameter(&mut self, body: &mut Body, block: Block, variable: V) -> Value;

    /// Replaces the reads in a block by what `definitions` holds, and records the block's writes there.
    fn rewrite_block(&mut self, body: &mut Body, block: Block, definitions: &mut Definitions<V>);

    /// The value to pass on an edge that no write of the variable reaches.
    fn undefined(&mut self, body: &mut Body, variable: V) -> Value;
}

/// Adds the parameters of `placement` and their arguments, and has `variables` rewrite each reachable block.
pub fn rename<V: EntityRef>(
    body: &mut Body,
    dominators: &Dominators,
    usages: &Arena<V, Usage>,
    placement: &Placement<V>,
    variables: &mut impl Variables<V>,
) {
    let mut definitions = Definitions { current: usages.table(None), undo: Vec::new() };
    let mut path: Vec<(Block, usize)> = Vec::new();
    for &block in &dominators.preorder {
        while let Some((_, mark)) = path.pop_if(|(outer, _)| !dominators.dominates(*outer, block)) {
            definitions.undo.drain(mark..).rev().for_each(|(variable, value)| definitions.current[variable] = value);
        }
        path.push((block, definitions.undo.len()));
        for &variable in &placement[block] {
            definitions.set(variable, variables.add_parameter(body, block, variable));
        }
        variables.rewrite_block(body, block, &mut definitions);
        for edge in body.edges_from(block) {
            for &variable in &placement[body.edge(edge).target] {
                let value = definitions.get(variable).unwrap_or_else(|| variables.undefined(body, variable));
                body.edge_mut(edge).args.push(value);
            }
        }
    }
}
