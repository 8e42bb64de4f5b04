//! Vectorizes control flow, by partial linearization.
//!
//! As long as all lanes agree, they run an unmasked copy of the kernel that keeps its branches and loops. At a branch on which
//! they disagree they enter a masked copy of the code up to that branch's post-dominator, and from there they go on unmasked.
//!
//! A masked copy follows the [`Schedule`](irc_analysis::Schedule). Each step has a mask of the lanes that wait at it. Taking an
//! edge adds lanes to that mask and blends their arguments into the parameters, and the copy goes on at the earliest step at
//! which lanes may be waiting. A step at which none is waiting is skipped.

use super::state::{MaskedCopy, Variable, Vectorizer, Version};
use crate::legalize::plan::{Mapping, Obstacle};
use irc_analysis::{ScheduleStep as Step, StepId, Waiting};
use irc_ir::{
    Axis, Block, EdgeRef, Exit, ExitKind, Flags, Keyword, Loc, Math, Op, Reduction, ThreadQuery, Type, Value,
};

/// Each level of nested branches can need a masked copy of its own.
const MOST_VALUES: usize = 600_000;

impl Vectorizer<'_> {
    pub(super) fn function(&mut self) -> Result<(), Obstacle> {
        let (schedule, entry) = (&self.uniformity.schedule, &self.source[Block::ENTRY]);
        entry.insts.iter().for_each(|&value| self.inst(value));
        let (home, begin) = (self.home, self.b.new_block());
        self.b.enter(home, &[]);
        self.b.enter(begin, &[]);
        let edge = EdgeRef { from: Block::ENTRY, position: 0 };
        let Some(start) = schedule.target(self.source, edge) else {
            return Err(Obstacle::new("always throws", entry.exit.loc));
        };
        self.plan_copies(start);
        if self.mapping != Mapping::WholeRows {
            self.enter_partial_vector(start);
        }
        self.go(Version::Unmasked, start);
        let mut written = 0;
        while let Some((&(copy, step), &block)) = self.blocks.get_index(written) {
            if self.b.body.values.len() > MOST_VALUES {
                return Err(Obstacle::new("has branches that are nested too deeply", Loc::NONE));
            }
            (self.b.block, written) = (block, written + 1);
            self.step(copy, step);
        }
        Ok(())
    }

    fn plan_copies(&mut self, start: StepId) {
        let (uniformity, schedule) = (self.uniformity, &self.uniformity.schedule);
        let mut starts = irc_ir::OrderedMap::<StepId, Vec<StepId>>::default();
        schedule
            .steps
            .keys()
            .filter(|&step| uniformity.diverges(step))
            .for_each(|step| starts.entry(schedule.join(step)).or_default().push(step));
        if self.mapping != Mapping::WholeRows {
            starts.entry(schedule.exit()).or_default().push(start);
        }
        for (join, starts) in starts {
            let waiting = schedule.waiting(starts, join, |step| uniformity.diverges(step));
            let chosen =
                waiting.keys().filter(|&&step| uniformity.diverges(step)).flat_map(|&step| schedule.successors(step));
            let may_be_empty = waiting.values().flatten().chain(chosen).copied().collect();
            self.copies.insert(join, MaskedCopy { waiting, may_be_empty });
        }
    }

    /// The last vector of a row, or of the block, may have fewer threads than lanes.
    fn enter_partial_vector(&mut self, start: StepId) {
        let axes = &Axis::ALL[..if self.mapping == Mapping::Linear { 3 } else { 1 }];
        let sizes: Vec<Value> =
            axes.iter().map(|&axis| self.b.inst(Op::Thread(ThreadQuery::BlockDim, axis), Type::I64, &[])).collect();
        let size = sizes[1..].iter().fold(sizes[0], |product, &size| self.b.math(Math::Mul, &[product, size]));
        let first = self.b.inst(Op::Thread(ThreadQuery::ThreadId, Axis::X), Type::I64, &[]);
        let left = self.b.flagged(Op::Math(Math::Sub), Flags::NSW | Flags::NUW, Type::I64, &[size, first]);
        // LLVM takes a test for a negative number to be unlikely, and so keeps the masked copy out of the way of the loop.
        let beyond = self.b.math_with(Math::Sub, left, self.width.into());
        let is_partial = self.b.math_with(Math::Slt, beyond, 0);
        self.divert_if(is_partial, |it| {
            let left = it.b.cast(Math::Trunc, left, Type::I32);
            let args = [it.steps(Type::I32, 1), it.splat(left)];
            let (mask, variable) = (it.b.math(Math::Slt, &args), it.variable(Variable::Mask(start)));
            it.b.store(variable, mask);
            it.go(Version::Masked(it.uniformity.schedule.exit()), start);
        });
    }

    /// Like [`Builder::divert_if`](super::Builder::divert_if).
    pub(super) fn divert_if(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let diverted = self.b.new_block();
        self.b.leave_if(condition, diverted);
        let next = std::mem::replace(&mut self.b.block, diverted);
        write(self);
        self.b.block = next;
    }

    /// Ends the current block with a jump to a step of the schedule.
    fn go(&mut self, copy: Version, step: StepId) {
        let copy = if copy == Version::Masked(step) { Version::Unmasked } else { copy };
        let target = *self.blocks.entry((copy, step)).or_insert_with(|| self.b.new_block());
        self.b.jump(target, &[]);
    }

    fn waiting(&self, copy: Version, step: StepId) -> Waiting {
        let Version::Masked(join) = copy else { return Waiting::new() };
        self.copies[&join].waiting.get(&step).cloned().unwrap_or_default()
    }

    fn step(&mut self, copy: Version, step: StepId) {
        let (schedule, waiting) = (&self.uniformity.schedule, self.waiting(copy, step));
        (self.mask, self.b.loc) = (None, Loc::NONE);
        self.local.clear();
        if let Version::Masked(join) = copy {
            let mask = self.take(Variable::Mask(step), self.vector_type(Type::BOOL));
            if let Some(&next) = waiting.first().filter(|_| self.copies[&join].may_be_empty.contains(&step)) {
                let is_occupied = self.b.any(mask);
                let is_empty = self.b.not(is_occupied);
                self.divert_if(is_empty, |it| it.go(copy, next));
            }
            self.mask = Some(mask);
        }
        match schedule.steps[step] {
            Step::Exit => self.b.end(Exit::ret(None, Loc::NONE)),
            Step::Latch(_) => {
                let header = schedule.successors(step)[0];
                self.send(copy, header, self.mask, false);
                self.go(copy, header);
            }
            Step::Block(block) => {
                (self.current, self.b.body[self.b.block].name) = (block, self.source[block].name);
                for &param in &self.source[block].params {
                    let held = self.take(Variable::Incoming(param), self.held_type(param));
                    self.define(param, held);
                }
                self.source[block].insts.iter().for_each(|&value| self.inst(value));
                self.b.loc = self.source[block].exit.loc;
                self.exit(copy, step, &waiting);
            }
        }
    }

    /// Reads a variable. A vector is then cleared, so that the next iteration of a loop does not depend on it.
    fn take(&mut self, variable: Variable, ty: Type) -> Value {
        let variable = self.variable(variable);
        let held = self.b.load(ty, variable);
        if ty.is_vector() {
            let zeros = self.b.constant(ty, 0);
            self.b.store(variable, zeros);
        }
        held
    }

    /// Adds lanes to the mask of those that wait at a step.
    fn send(&mut self, copy: Version, step: StepId, lanes: Option<Value>, is_occupied: bool) {
        // All lanes reach the end of a masked copy, so it needs no mask.
        let Some(mut lanes) = lanes.filter(|_| copy != Version::Masked(step)) else { return };
        let variable = self.variable(Variable::Mask(step));
        if is_occupied {
            let others = self.b.load(self.b.ty(lanes), variable);
            lanes = self.b.math(Math::Or, &[others, lanes]);
        }
        self.b.store(variable, lanes);
    }

    /// Sends lanes along an edge, and adds its target to the steps at which lanes may be waiting.
    fn take_edge(&mut self, copy: Version, edge: EdgeRef, lanes: Option<Value>, waiting: &mut Waiting) {
        let (source, Some(target)) = (self.source, self.uniformity.schedule.target(self.source, edge)) else { return };
        let is_occupied = waiting.contains(&target);
        for (&param, &arg) in source[source.edge(edge).target].params.iter().zip(&source.edge(edge).args) {
            let variable = self.variable(Variable::Incoming(param));
            let mut passed = if self.stride(param).is_some() { self.held(arg) } else { self.vector(arg) };
            if let (Some(lanes), true, None) = (lanes, is_occupied, self.stride(param)) {
                let others = self.b.load(self.b.ty(passed), variable);
                passed = self.b.select(lanes, passed, others);
            }
            self.b.store(variable, passed);
        }
        self.send(copy, target, lanes, is_occupied);
        waiting.push(target);
    }

    fn go_to_earliest(&mut self, copy: Version, waiting: &[StepId]) {
        self.go(copy, waiting.iter().copied().min().unwrap_or(self.uniformity.schedule.exit()));
    }

    /// Sends all the running lanes along one edge, and ends the current block.
    fn follow(&mut self, copy: Version, edge: EdgeRef, waiting: &Waiting) {
        if self.uniformity.schedule.target(self.source, edge).is_none() {
            let running = self.running();
            return self.fail(edge, running);
        }
        let mut waiting = waiting.clone();
        self.take_edge(copy, edge, self.mask, &mut waiting);
        self.go_to_earliest(copy, &waiting);
    }

    fn exit(&mut self, copy: Version, step: StepId, waiting: &Waiting) {
        let (source, schedule, exit) = (self.source, &self.uniformity.schedule, &self.source[self.current].exit);
        let edges: Vec<EdgeRef> = source.edges_from(self.current).collect();
        match (&exit.kind, exit.operand) {
            (ExitKind::Return, _) => self.go_to_earliest(copy, waiting),
            _ if edges.is_empty() => {
                let running = self.running();
                let lane = self.first_lane(running);
                let operand = exit.operand.map(|payload| self.lane_of(payload, lane));
                self.end_alone(&irc_ir::Exit { operand, ..exit.clone() }, lane);
            }
            (_, Some(operand)) if !self.is_uniform(operand) => {
                let (onward, failing): (Vec<EdgeRef>, _) =
                    edges.iter().partition(|&&edge| schedule.target(source, edge).is_some());
                failing.into_iter().for_each(|edge| self.fail_if_taken(edge, operand));
                match onward[..] {
                    [] => self.b.end(Exit::unreachable(exit.loc)),
                    [only] => self.follow(copy, only, waiting),
                    _ => self.part(copy, step, &onward, operand, waiting),
                }
            }
            (_, operand) => {
                let (operand, mut kept) = (operand.map(|operand| self.held(operand)), exit.clone());
                kept.edges.iter_mut().for_each(|edge| *edge = self.b.new_block().into());
                self.b.end(Exit { operand, ..kept.clone() });
                for (edge, kept) in edges.into_iter().zip(kept.edges) {
                    self.b.block = kept.target;
                    self.follow(copy, edge, waiting);
                }
            }
        }
    }

    /// The running lanes that take an edge of a branch or a switch.
    fn lanes_on(&mut self, edge: EdgeRef, operand: Value) -> Value {
        let operand = self.vector(operand);
        let taking = match (&self.source[edge.from].exit.kind, edge.position as usize) {
            (ExitKind::Switch(cases), 0) => {
                cases.iter().fold(self.b.constant(self.vector_type(Type::BOOL), 1), |left, &case| {
                    let differs = self.b.math_with(Math::Ne, operand, case as u64);
                    self.b.math(Math::And, &[left, differs])
                })
            }
            (ExitKind::Switch(cases), position) => self.b.math_with(Math::Eq, operand, cases[position - 1] as u64),
            (_, 0) => operand,
            _ => self.b.not(operand),
        };
        self.mask.map_or(taking, |mask| self.b.math(Math::And, &[mask, taking]))
    }

    /// Handles an edge that leads to a throw. A throw ends the launch, so the first lane that takes the edge continues
    /// alone.
    fn fail_if_taken(&mut self, edge: EdgeRef, operand: Value) {
        let next = self.b.new_block();
        if self.source[edge.from].exit.kind == ExitKind::Branch && self.mask.is_none() {
            let is_avoided = self.all_are(operand, edge.position != 0, 4);
            self.b.leave_if(is_avoided, next);
        }
        let lanes = self.lanes_on(edge, operand);
        let is_taken = self.b.any(lanes);
        self.divert_if(is_taken, |it| it.fail(edge, lanes));
        self.b.enter(next, &[]);
    }

    fn part(&mut self, copy: Version, step: StepId, edges: &[EdgeRef], operand: Value, waiting: &Waiting) {
        let is_unmasked = copy == Version::Unmasked;
        for &edge in edges.iter().filter(|edge| is_unmasked && self.source[edge.from].exit.kind == ExitKind::Branch) {
            let is_taken_by_all = self.all_are(operand, edge.position == 0, 4);
            self.divert_if(is_taken_by_all, |it| it.follow(copy, edge, waiting));
        }
        let copy = if is_unmasked { Version::Masked(self.uniformity.schedule.join(step)) } else { copy };
        let mut waiting = waiting.clone();
        for &edge in edges {
            let lanes = self.lanes_on(edge, operand);
            self.take_edge(copy, edge, Some(lanes), &mut waiting);
        }
        self.go_to_earliest(copy, &waiting);
    }

    /// A scalar that is true only if the condition has the given value in every lane. It is conservative, and may be
    /// false even then.
    fn all_are(&mut self, condition: Value, truth: bool, depth: u32) -> Value {
        let is_scalar = |value: &Value| self.stride(*value).is_some() && self.source.ty(*value).is_int();
        let holds = match self.source.as_math(condition) {
            _ if self.is_uniform(condition) => self.held(condition),
            Some((math, &[a, b])) if math == if truth { Math::And } else { Math::Or } && depth > 0 => {
                let both = [a, b].map(|part| self.all_are(part, truth, depth - 1));
                return self.b.math(Math::And, &both);
            }
            Some((math, args @ &[a, b]))
                if args.iter().all(is_scalar)
                    && let Some(negated) = math.negated() =>
            {
                return self.all_compare(if truth { math } else { negated }, a, b);
            }
            _ => {
                let lanes = self.vector(condition);
                self.b.reduce(if truth { Reduction::And } else { Reduction::Or }, lanes)
            }
        };
        if truth { holds } else { self.b.not(holds) }
    }

    /// Compares strided integers in all lanes, by testing that they do not wrap around between the first lane and the last, and
    /// then the end at which the comparison would fail first.
    fn all_compare(&mut self, comparison: Math, a: Value, b: Value) -> Value {
        let (ty, is_signed) = (self.source.ty(a), matches!(comparison, Math::Slt | Math::Sle | Math::Sgt | Math::Sge));
        let (mut tests, mut ends, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for value in [a, b] {
            let (first, span) =
                (self.held(value), i128::from(self.stride(value).unwrap_or(0)) * i128::from(self.width - 1));
            let last = if span == 0 { first } else { self.b.math_with(Math::Add, first, span as u64) };
            if span.unsigned_abs() >= ty.sign_bit().into() {
                tests.push(self.b.constant(Type::BOOL, 0));
            } else if !self.uniformity.never_wraps(value, self.current, is_signed) {
                let order = if is_signed { Math::Sle } else { Math::Ule };
                tests.push(self.b.math(order, &if span > 0 { [first, last] } else { [last, first] }));
            }
            ends.push([first, last]);
            spans.push(span);
        }
        let mut at = |end: usize, comparison: Math| self.b.math(comparison, &[ends[0][end], ends[1][end]]);
        // `a - b` is monotonic across the lanes. These are the ends at which it is highest and lowest.
        let (highest, lowest) = if spans[0] > spans[1] { (1, 0) } else { (0, 1) };
        let holds = match comparison {
            Math::Slt | Math::Sle | Math::Ult | Math::Ule => at(highest, comparison),
            Math::Sgt | Math::Sge | Math::Ugt | Math::Uge => at(lowest, comparison),
            Math::Ne => {
                let either = [at(highest, Math::Ult), at(lowest, Math::Ugt)];
                self.b.math(Math::Or, &either)
            }
            _ => {
                let both = [0, 1].map(|end| at(end, comparison));
                self.b.math(Math::And, &both)
            }
        };
        tests.into_iter().fold(holds, |all, test| self.b.math(Math::And, &[all, test]))
    }
}
