//! Uniformity (divergence) analysis: how each value differs among the threads of a group, and which branches diverge.
//!
//! The caller says what the group is (a launch, a block, or the lanes of a vector) by giving the [`Variation`] of thread
//! ids and of parameters. A value then varies if an operand does, if threads bring it to a block by different edges, or if
//! they leave the loop that defines it in different iterations.
//!
//! ```text
//! %t = thread_id x        strided by 1
//! %p = offset %a, f32, %t strided by 4, so a load of it is contiguous
//! %v = load %p            varying
//! ```

mod schedule;
mod strides;

pub use schedule::{Schedule, Step, StepId, Waiting};
pub use strides::{Extension, Variation};

use crate::{Facts, Loops};
use irc_ir::{Arena, Behaviour, Block, Body, Cfg, Dominators, EdgeRef, Module, Op, Value};
use rustc_hash::FxHashMap;

/// The threads whose values are compared.
pub struct Group<'a> {
    /// The number of consecutive threads, if the group is the lanes of a vector. Knowing it lets more strides be
    /// proved.
    pub lanes: Option<u32>,
    /// The variation of the values that do not follow from their operands, such as thread ids, parameters and slots. A
    /// parameter of the function or a query is uniform by default, and a slot or a call varies.
    pub given: &'a dyn Fn(Value) -> Option<Variation>,
    /// The ranges of the function's values, which show that narrow indices do not wrap around.
    pub facts: Option<&'a Facts<'a>>,
    /// Whether a call gives all threads the same result if they give it the same arguments. `given` can name exceptions.
    pub trusts_calls: bool,
}

/// What is known of one function for one kind of group.
pub struct Uniformity<'a> {
    module: &'a Module,
    body: &'a Body,
    group: Group<'a>,
    loops: &'a Loops,
    homes: Arena<Value, Block>,
    /// The order in which the group runs the blocks.
    pub schedule: Schedule,
    /// `None` until a definition has been analysed, and always for a value on a path to a throw.
    variations: Arena<Value, Option<Variation>>,
    waiting: FxHashMap<StepId, Waiting>,
}

impl<'a> Uniformity<'a> {
    /// Gives `None` if the control flow is irreducible.
    pub fn new(
        module: &'a Module,
        body: &'a Body,
        (cfg, dominators, loops): (&Cfg, &Dominators, &'a Loops),
        group: Group<'a>,
    ) -> Option<Self> {
        if loops.irreducible {
            return None;
        }
        let is_convergent = |block: Block| {
            body[block].insts.iter().any(|&value| match body[value].op {
                Op::Call(callee) => module.functions[callee].attributes.convergent,
                op => op.row().is_convergent,
            })
        };
        let schedule = Schedule::new(body, cfg, dominators, loops, is_convergent);
        let is_given = |value: Value| body[value].op.is_constant() || body.params().contains(&value);
        let given =
            |value| is_given(value).then(|| (group.given)(value).unwrap_or(Variation::of_constant(body, value)));
        let (variations, homes) = (body.values.keys().map(given).collect(), body.homes());
        let mut found = Self { module, body, group, loops, homes, schedule, variations, waiting: FxHashMap::default() };
        // Variations only ever get worse, and the sets of waiting threads only grow.
        loop {
            while found.sweep(cfg) {}
            let waiting = found
                .schedule
                .waiting(found.schedule.start(Block::ENTRY), found.schedule.exit(), |at| found.diverges(at));
            if waiting == found.waiting {
                return Some(found);
            }
            found.waiting = waiting;
        }
    }

    /// How a value differs among the threads that compute it together.
    pub fn of(&self, value: Value) -> Variation {
        self.variations[value].unwrap_or(Variation::Varying)
    }

    /// How it differs among those that use it together in a block.
    pub fn at(&self, value: Value, block: Block) -> Variation {
        let around = std::iter::successors(self.loops.innermost(self.homes[value]), |&id| self.loops[id].parent);
        let mut left = around.take_while(|&id| !self.loops.contains(id, block));
        // Threads wait after a loop during one of its iterations only if its exit is divergent.
        let is_left_apart = |id| {
            let header = self.schedule.start(self.loops[id].header);
            let waiting = header.map_or(&[][..], |header| self.waiting(header));
            let mut exits =
                self.loops.exits(self.body, id).into_iter().filter_map(|it| self.schedule.target(self.body, it));
            !waiting.is_empty() && exits.any(|exit| waiting.contains(&exit))
        };
        if left.any(is_left_apart) { Variation::Varying } else { self.of(value) }
    }

    /// Whether the exit of a step is divergent, so that threads which run it together may go to different steps.
    pub fn diverges(&self, step: StepId) -> bool {
        let Step::Block(block) = self.schedule.steps[step] else { return false };
        let onward = || self.body.edges_from(block).filter_map(|edge| self.schedule.target(self.body, edge));
        let varies = |operand| self.variations[operand].is_some() && !self.at(operand, block).is_uniform();
        self.body[block].exit.operand.is_some_and(varies) && onward().nth(1).is_some()
    }

    /// The steps at which other threads of the group may be waiting while this one runs.
    pub fn waiting(&self, step: StepId) -> &[StepId] {
        self.waiting.get(&step).map_or(&[], |waiting| waiting)
    }

    /// A block with a divergent exit that decides whether threads run `block` together.
    pub fn divergent_branch_before(&self, block: Block) -> Option<Block> {
        let step = self.schedule.start(block)?;
        // A loop's exit also decides whether the blocks before it run again.
        let around = std::iter::successors(self.loops.innermost(block), |&id| self.loops[id].parent);
        let decides = |at: StepId, from: Block| {
            let join = self.schedule.join(at);
            let latch = |id| {
                self.loops.contains(id, from)
                    && self.schedule.target(self.body, self.loops[id].back_edges[0]) < Some(join)
            };
            join > step && (at < step || around.clone().any(latch))
        };
        let candidates = self.schedule.steps.iter().filter(|_| !self.waiting(step).is_empty());
        candidates.rev().find_map(|(at, step)| match *step {
            Step::Block(from) if self.diverges(at) && decides(at, from) => Some(from),
            _ => None,
        })
    }

    /// Returns whether anything has changed.
    fn sweep(&mut self, cfg: &Cfg) -> bool {
        let (body, mut changed) = (self.body, false);
        for step in self.schedule.steps.keys() {
            let Step::Block(block) = self.schedule.steps[step] else { continue };
            for (position, &param) in body[block].params.iter().enumerate().filter(|_| block != Block::ENTRY) {
                let found = (self.group.given)(param).or_else(|| self.of_param(cfg, block, position));
                changed |= self.worsen(param, found);
            }
            for &value in &body[block].insts {
                let found = (self.group.given)(value).unwrap_or_else(|| self.of_inst(value, block));
                changed |= self.worsen(value, Some(found));
            }
        }
        changed
    }

    fn worsen(&mut self, value: Value, found: Option<Variation>) -> bool {
        let old = self.variations[value];
        self.variations[value] = old.into_iter().chain(found).reduce(Variation::meet);
        self.variations[value] != old
    }

    fn of_param(&self, cfg: &Cfg, block: Block, position: usize) -> Option<Variation> {
        let (body, edges) = (self.body, cfg.incoming(block));
        let arg = |edge: EdgeRef| body.edge(edge).args[position];
        let of_edge = |&edge: &EdgeRef| {
            self.variations[arg(edge)]?;
            let (from, target) = (self.schedule.start(edge.from)?, self.schedule.target(body, edge));
            let alongside = || edges.iter().copied().filter(|&other| self.schedule.target(body, other) == target);
            let comes_late = target.is_some_and(|target| self.waiting(from).contains(&target))
                || (self.diverges(from) && alongside().any(|other| other != edge && other.from == edge.from));
            // The parameter stays uniform if every edge passes the same value, unless that value comes from different
            // iterations.
            let is_current =
                self.loops.innermost(self.homes[arg(edge)]).is_none_or(|id| self.loops.contains(id, block));
            let differs = comes_late && !(is_current && alongside().all(|other| arg(other) == arg(edge)));
            Some(if differs { Variation::Varying } else { self.at(arg(edge), edge.from) })
        };
        edges.iter().filter_map(of_edge).reduce(Variation::meet)
    }

    fn of_inst(&self, value: Value, block: Block) -> Variation {
        use Behaviour::*;
        let inst = &self.body[value];
        let is_uniform = inst.args.iter().all(|&arg| self.at(arg, block).is_uniform());
        match inst.op.row().behaviour {
            Pure | Checked(_) => self.strided(value, block).unwrap_or(Variation::uniform_if(is_uniform)),
            // Threads that read one address at one time see one value, since they do not race.
            Accesses => Variation::uniform_if(is_uniform && !inst.is_volatile()),
            Queries => Variation::UNIFORM,
            Allocates => Variation::uniform_if(is_uniform && inst.op == Op::Spill),
            Exchanges => {
                let is_broadcast =
                    inst.op == Op::Shuffle(irc_ir::ShuffleKind::Index) && self.at(inst.args[1], block).is_uniform();
                Variation::uniform_if(self.group.lanes.is_some() && (is_broadcast || matches!(inst.op, Op::Vote(_))))
            }
            Calls => Variation::uniform_if(is_uniform && self.group.trusts_calls),
            Leaf | Atomic | Synchronizes | Prints | Opaque => Variation::Varying,
        }
    }
}
