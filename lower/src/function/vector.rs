//! Runs most trips of a simple loop several at a time, so that its speed does not depend on LLVM's own vectorizer.
//!
//! The loop itself is written as it stands. This goes on the edge into it, and leaves it at least its last trip, so that
//! whatever follows the loop sees nothing different.

use super::Writer;
use super::control::Label;
use crate::syntax::{Operand, put};
use irc_analysis::{Direction, LaneLoop, Variation, data_type};
use irc_ir::{Block, Edge, Flags, FuncId, Handle, Math, Module, Op, Shape, Side, Type, Value};
use rustc_hash::FxHashMap;
use std::fmt;
use std::rc::Rc;

/// Above the numbers of the module's own metadata.
const FIRST_METADATA: usize = 1 << 24;

pub(super) struct VectorLoops<'m> {
    loops: FxHashMap<Block, Rc<LaneLoop>>,
    /// The number of the first of two pieces of metadata, which tell LLVM that these loops are already vectorized.
    metadata: usize,
    /// The arguments that a loop starts with, where it is entered from the end of its vector form.
    resumed: FxHashMap<Label, Vec<Operand<'m>>>,
}

impl VectorLoops<'_> {
    pub fn find(module: &Module, id: FuncId) -> Self {
        let function = &module.functions[id];
        let blocks = function.body.blocks.keys().filter(|_| function.instance.side == Side::Host);
        let loops =
            blocks.filter_map(|block| Some((block, Rc::new(LaneLoop::find(&module.types, &function.body, block)?))));
        Self { loops: loops.collect(), metadata: FIRST_METADATA + 2 * id.index(), resumed: FxHashMap::default() }
    }

    /// What follows the branch that ends a block. A loop that may well make all its trips itself is worth unrolling.
    pub fn annotation(&self, block: Block) -> impl fmt::Display + use<> {
        let number = self.loops.get(&block).map(|plan| self.metadata + usize::from(plan.may_well_overlap()));
        fmt::from_fn(move |f| number.map_or(Ok(()), |number| write!(f, ", !llvm.loop !{number}")))
    }

    pub fn write_metadata(&self, mut out: &mut String) {
        const VECTORIZED: &str = r#"!{!"llvm.loop.isvectorized", i32 1}"#;
        const NOT_UNROLLED: &str = r#"!{!"llvm.loop.unroll.runtime.disable"}"#;
        // LLVM does not unroll by itself where the first trip is not a constant one.
        const UNROLLED: &str = r#"!{!"llvm.loop.unroll.count", i32 2}"#;
        if !self.loops.is_empty() {
            put!(out, "!{0} = distinct !{{!{0}, {VECTORIZED}, {NOT_UNROLLED}}}\n", self.metadata);
            put!(out, "!{0} = distinct !{{!{0}, {VECTORIZED}, {UNROLLED}}}\n", self.metadata + 1);
        }
    }
}

impl<'m> Writer<'m> {
    pub(super) fn enters_vector_loop(&self, edge: &Edge) -> bool {
        edge.target != self.block && self.vector_loops.loops.contains_key(&edge.target)
    }

    /// What a block's parameter is given by an edge from `from` that passes `arg`.
    pub(super) fn resumed(&self, from: Label, position: usize, arg: Value) -> Operand<'m> {
        self.vector_loops.resumed.get(&from).map_or(self.operands[arg], |args| args[position])
    }

    pub(super) fn run_vector_loop(&mut self, edge: &'m Edge) {
        if !self.enters_vector_loop(edge) {
            return;
        }
        let (plan, params) = (self.vector_loops.loops[&edge.target].clone(), &self.body[edge.target].params);
        // In a cycle with several ways in, the loop itself may have been written already.
        let own: Vec<Operand> = plan.variations.keys().map(|&value| self.operands[value]).collect();
        let starts: Vec<Operand> = edge.args.iter().map(|&arg| self.operands[arg]).collect();
        // The loop is certain to make its first trip, so what that computes can be computed here.
        params.iter().zip(&starts).for_each(|(&param, &start)| self.operands[param] = start);
        self.write_scalars(&plan, |variation| matches!(variation, Variation::Strided(_)));
        let (trips, is_safe) = self.count_trips(&plan);
        let (checked, [setup, repeat, resume]) = (self.label, [(); 3].map(|()| self.new_label()));
        emit!(self, "br i1 {is_safe}, label %{setup}, label %{resume}");
        self.start(setup);
        self.write_scalars(&plan, |variation| variation == Variation::Uniform);
        let mut vectors = self.broadcast(&plan);
        emit!(self, "br label %{repeat}");
        self.start(repeat);
        let next = self.register();
        let trip = compute!(self, "phi i64 [ 0, %{setup} ], [ {next}, %{repeat} ]");
        let lowest = match plan.walking {
            Direction::Up => trip,
            Direction::Down => compute!(self, "sub i64 -{}, {trip}", plan.lanes - 1),
        };
        for (&value, _) in plan.variations.iter().filter(|entry| *entry.1 == Variation::Lanes) {
            self.write_lanes(&plan, value, lowest, &mut vectors);
        }
        emit!(self, "{next} = add nuw i64 {trip}, {}", plan.lanes);
        let is_done = compute!(self, "icmp eq i64 {next}, {trips}");
        let metadata = self.vector_loops.metadata;
        emit!(self, "br i1 {is_done}, label %{resume}, label %{repeat}, !llvm.loop !{metadata}");
        self.start(resume);
        let made = compute!(self, "phi i64 [ 0, %{checked} ], [ {trips}, %{repeat} ]");
        let advanced =
            params.iter().zip(starts).map(|(&param, start)| self.advance(&plan, param, start, made)).collect();
        self.vector_loops.resumed.insert(resume, advanced);
        plan.variations.keys().zip(own).for_each(|(&value, operand)| self.operands[value] = operand);
    }

    fn write_scalars(&mut self, plan: &LaneLoop, wanted: impl Fn(Variation) -> bool) {
        for (&value, _) in plan.variations.iter().filter(|(_, variation)| wanted(**variation)) {
            if let Some(result) = (self.body[value].op != Op::Param).then(|| self.write_inst(value)).flatten() {
                self.operands[value] = result;
            }
        }
    }

    fn advance(&mut self, plan: &LaneLoop, param: Value, start: Operand<'m>, trips: Operand<'m>) -> Operand<'m> {
        let Variation::Strided(stride) = plan.of(param) else { return start };
        let distance = compute!(self, "mul i64 {trips}, {stride}");
        match self.body.ty(param) {
            Type::PTR => compute!(self, "getelementptr i8, ptr {start}, i64 {distance}"),
            Type::I64 => compute!(self, "add i64 {start}, {distance}"),
            narrow => {
                let ty = self.llvm_type(narrow);
                let distance = compute!(self, "trunc i64 {distance} to {ty}");
                compute!(self, "add {ty} {start}, {distance}")
            }
        }
    }

    /// How many trips to make in vectors, and whether there are any and they are independent.
    fn count_trips(&mut self, plan: &LaneLoop) -> (Operand<'m>, Operand<'m>) {
        let (tested, bound) = (self.operands[plan.tested], self.operands[plan.bound]);
        let ty = self.llvm_type(self.body.ty(plan.tested));
        let goes_on = compute!(self, "icmp {} {ty} {tested}, {bound}", plan.comparison);
        let mut later = match plan.counting {
            Direction::Up => compute!(self, "sub {ty} {bound}, {tested}"),
            Direction::Down => compute!(self, "sub {ty} {tested}, {bound}"),
        };
        if self.body.ty(plan.tested) != Type::I64 {
            later = compute!(self, "zext {ty} {later} to i64");
        }
        let trips = compute!(self, "and i64 {later}, -{}", plan.lanes);
        let are_any = compute!(self, "icmp ne i64 {trips}, 0");
        let mut is_safe = compute!(self, "and i1 {goes_on}, {are_any}");
        for &(first, second) in &plan.hazards {
            let is_apart = self.are_apart(plan, [first, second], trips);
            is_safe = compute!(self, "and i1 {is_safe}, {is_apart}");
        }
        (trips, is_safe)
    }

    fn are_apart(&mut self, plan: &LaneLoop, accesses: [Value; 2], trips: Operand<'m>) -> Operand<'m> {
        let body = self.body;
        let sizes = accesses.map(|access| self.types.size(data_type(body, access)));
        let addresses = accesses.map(|access| self.operands[body[access].args[0]]);
        let [first, second] = [0, 1].map(|position| self.along_walk(plan, addresses[position], sizes[position]));
        let ahead = compute!(self, "sub i64 {second}, {first}");
        // Two accesses that move in step change their order only if the second is ahead, by less than a vector.
        if sizes[0] == sizes[1] && accesses.iter().all(|&access| plan.of(access) == Variation::Lanes) {
            let beyond = compute!(self, "add i64 {ahead}, -1");
            return compute!(self, "icmp uge i64 {beyond}, {}", sizes[0] * u64::from(plan.lanes) - 1);
        }
        let behind = compute!(self, "sub i64 {first}, {second}");
        let [is_after, is_before] = [(0, ahead), (1, behind)].map(|(position, distance)| {
            let span = match plan.of(accesses[position]) {
                Variation::Lanes => compute!(self, "mul i64 {trips}, {}", sizes[position]),
                _ => Operand::Int(sizes[position] as i64),
            };
            compute!(self, "icmp uge i64 {distance}, {span}")
        });
        compute!(self, "and i1 {is_after}, {is_before}")
    }

    /// Where an access begins, as a number that grows as the loop goes on. Going down, that is its end, negated.
    fn along_walk(&mut self, plan: &LaneLoop, address: Operand<'m>, size: u64) -> Operand<'m> {
        let address = compute!(self, "ptrtoint ptr {address} to i64");
        match plan.walking {
            Direction::Up => address,
            Direction::Down => compute!(self, "sub i64 -{size}, {address}"),
        }
    }

    fn vector_type(&self, plan: &LaneLoop, ty: Type) -> String {
        format!("<{} x {}>", plan.lanes, self.llvm_type(ty))
    }

    /// Vectors of the operands that are the same in every lane.
    fn broadcast(&mut self, plan: &LaneLoop) -> FxHashMap<Value, Operand<'m>> {
        let (body, mut vectors) = (self.body, FxHashMap::default());
        for inst in plan.variations.iter().filter(|entry| *entry.1 == Variation::Lanes).map(|entry| &body[*entry.0]) {
            let data = &inst.args[usize::from(matches!(inst.op, Op::Load | Op::Store))..];
            for &arg in data.iter().filter(|&&arg| plan.of(arg) != Variation::Lanes) {
                let (ty, scalar) = (self.vector_type(plan, body.ty(arg)), self.typed(arg));
                vectors.entry(arg).or_insert_with(|| {
                    let first = compute!(self, "insertelement {ty} poison, {scalar}, i64 0");
                    compute!(self, "shufflevector {ty} {first}, {ty} poison, <{} x i32> zeroinitializer", plan.lanes)
                });
            }
        }
        vectors
    }

    /// `lowest` is how many elements from its first trip's address an access finds its first lane.
    fn write_lanes(
        &mut self,
        plan: &LaneLoop,
        value: Value,
        lowest: Operand<'m>,
        vectors: &mut FxHashMap<Value, Operand<'m>>,
    ) {
        let (inst, element) = (&self.body[value], data_type(self.body, value));
        let ty = self.vector_type(plan, element);
        let result = if let Op::Math(math) = inst.op {
            let args: Vec<_> =
                inst.args.iter().map(|arg| (self.vector_type(plan, self.body.ty(*arg)), vectors[arg])).collect();
            self.lane_math(math, element, &ty, plan.lanes, &args)
        } else {
            let (start, scalar) = (self.operands[inst.args[0]], self.llvm_type(element));
            let address = compute!(self, "getelementptr {scalar}, ptr {start}, i64 {lowest}");
            let align = if inst.flags.contains(Flags::UNALIGNED) { 1 } else { self.types.layout(element).align };
            if inst.op == Op::Store {
                return emit!(self, "store {ty} {}, ptr {address}, align {align}", vectors[&inst.args[1]]);
            }
            compute!(self, "load {ty}, ptr {address}, align {align}")
        };
        vectors.insert(value, result);
    }

    fn lane_math(
        &mut self,
        math: Math,
        element: Type,
        ty: &str,
        lanes: u32,
        args: &[(String, Operand<'m>)],
    ) -> Operand<'m> {
        let ((from, first), last) = (&args[0], args[args.len() - 1].1);
        let typed = args.iter().map(|(ty, value)| format!("{ty} {value}")).collect::<Vec<_>>().join(", ");
        match (math, math.shape()) {
            (Math::Smin | Math::Smax | Math::Umin | Math::Umax | Math::Fabs | Math::Sqrt, _) => {
                compute!(self, "call {ty} @llvm.{math}.v{lanes}{}({typed})", element.word().unwrap_or_default())
            }
            (Math::Select | Math::Fneg, _) => compute!(self, "{math} {typed}"),
            (_, Shape::Cast) => compute!(self, "{math} {typed} to {ty}"),
            (Math::Fne, _) => compute!(self, "fcmp une {from} {first}, {last}"),
            (_, Shape::FloatCompare) => compute!(self, "fcmp o{} {from} {first}, {last}", &math.word()[1..]),
            (_, Shape::Equality | Shape::IntCompare) => compute!(self, "icmp {math} {from} {first}, {last}"),
            _ => compute!(self, "{math} {from} {first}, {last}"),
        }
    }
}
