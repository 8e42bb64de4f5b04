//! Computes the footprint of a launch, by abstract interpretation of its kernel on the arguments of the launch.

use super::conditions::{reach_of, upper_bounds};
use super::footprint::{Footprint, Guard, KernelAccess, Pointer, Reach, Root, Use};
use super::launch::Launch;
use super::launch_shape::LaunchShape;
use super::polynomial::{Atom, Polynomial};
use crate::protocol::Context;
use irc_ir::{
    Arena, Behaviour, Block, Body, Cfg, Dominators, Effect, ExitKind, Flags, FuncId, Loc, Math, Module, Op, Ordering,
    Storage, Symbol, Type, Value,
};
use std::sync::Arc;

const MOST_DEPTH: usize = 6;
const MOST_STEPS: usize = 10_000;

/// What is known of a value of device code.
#[derive(Clone, Debug)]
enum AbstractValue {
    Nothing,
    /// An `i64`, or the signed value of an `i32`.
    Number(Polynomial),
    Pointer(Pointer),
    Members(Arc<[AbstractValue]>),
    /// A `bool` that has this value in the threads that the guard admits.
    Test(Arc<Guard>, bool),
}

impl AbstractValue {
    fn number(&self) -> Option<Polynomial> {
        if let AbstractValue::Number(sum) = self { Some(sum.clone()) } else { None }
    }

    fn pointer(&self) -> Pointer {
        if let AbstractValue::Pointer(pointer) = self { pointer.clone() } else { Pointer::somewhere_in(Root::Unknown) }
    }

    fn with(&self, index: u32, member: AbstractValue) -> AbstractValue {
        let AbstractValue::Members(members) = self else { return AbstractValue::Nothing };
        let mut members = members.to_vec();
        members[index as usize] = member;
        AbstractValue::Members(members.into())
    }

    fn of_host(module: &Module, body: &Body, value: Value, depth: usize) -> AbstractValue {
        let inst = &body[value];
        let operand = |&arg: &Value| AbstractValue::of_host(module, body, arg, depth + 1);
        match inst.op {
            _ if [Type::I32, Type::I64].contains(&inst.ty) => AbstractValue::Number(Polynomial::of(body, value)),
            _ if module.types.is_address(inst.ty) => AbstractValue::Pointer(Pointer::of(module, body, value)),
            _ if depth > MOST_DEPTH || module.types.as_array(inst.ty).is_some() => AbstractValue::Nothing,
            Op::Make => AbstractValue::Members(inst.args.iter().map(operand).collect()),
            Op::With(index) => operand(&inst.args[0]).with(index, operand(&inst.args[1])),
            _ => AbstractValue::Nothing,
        }
    }
}

impl Footprint {
    /// `most` has a bound on each size of the launch.
    pub fn new(context: &Context, body: &Body, launch: &Launch, most: [u64; Op::LAUNCH_SIZES]) -> Self {
        let shape = LaunchShape::new(body, &launch.sizes, most);
        let found = Self { shape, accesses: Vec::new(), has_other_effects: false, has_untraced_addresses: false };
        let args = launch.args.iter().enumerate().map(|(at, &arg)| {
            match AbstractValue::of_host(&context.module, body, arg, 0) {
                AbstractValue::Pointer(pointer) => AbstractValue::Pointer(Pointer { via: Some(at), ..pointer }),
                other => other,
            }
        });
        let args = args.collect();
        let mut walk = FootprintWalk {
            context,
            found,
            steps: 0,
            depth: 0,
            loc: Loc::NONE,
            reach: Reach::All,
            bounds: Arc::default(),
        };
        walk.call(launch.kernel, args);
        walk.found
    }
}

/// Goes through a kernel and what it calls, with the arguments of one launch.
struct FootprintWalk<'a> {
    context: &'a Context,
    found: Footprint,
    steps: usize,
    depth: usize,
    /// The position and the reach of the current instruction.
    loc: Loc,
    reach: Reach,
    bounds: Arc<[Guard]>,
}

impl FootprintWalk<'_> {
    fn access(&mut self, pointer: Pointer, size: Option<u64>, kind: Use, store: Option<Value>) {
        self.found.has_untraced_addresses |= pointer.root == Root::Unknown;
        if pointer.root != Root::Local {
            self.found.accesses.push(KernelAccess {
                pointer,
                size,
                kind,
                loc: self.loc,
                store,
                reach: self.reach.clone(),
                bounds: self.bounds.clone(),
            });
        }
    }

    fn unknown_effect(&mut self) -> AbstractValue {
        self.found.has_other_effects = true;
        self.access(Pointer::somewhere_in(Root::Unknown), None, Use::Update, None);
        AbstractValue::Nothing
    }

    fn call(&mut self, id: FuncId, args: Vec<AbstractValue>) -> AbstractValue {
        let (module, summary) = (&self.context.module, &self.context.summaries[id]);
        let (function, body) = (&module.functions[id], &module.functions[id].body);
        let takes_address = function.signature.param_types().any(|ty| module.types.holds_address(ty));
        let is_plain = !takes_address && !function.signature.variadic && !function.kernel;
        if is_plain && summary.effects.includes(Effect::Consistent | Effect::EffectFree) && function.is_extern() {
            return AbstractValue::Nothing;
        }
        if is_plain && (summary.reads | summary.writes).is_empty() && self.context.graph.is_recursive(id) {
            return AbstractValue::Nothing;
        }
        self.steps += body.size();
        if function.is_extern() || function.signature.variadic || self.depth > MOST_DEPTH || self.steps > MOST_STEPS {
            return self.unknown_effect();
        }
        let mut known: Arena<Value, AbstractValue> =
            body.values.keys().map(|value| self.constant(body, value)).collect();
        body.params().iter().zip(args).for_each(|(&param, arg)| known[param] = arg);
        let (cfg, outer, mut results) = (self.context.analyses(id).cfg(body), self.reach.clone(), Vec::new());
        let (outer_bounds, dominators) = (self.bounds.clone(), self.context.analyses(id).dominators(body));
        self.depth += 1;
        for &block in &cfg.order {
            for &param in body[block].params.iter().filter(|&&p| block != Block::ENTRY && body.ty(p).is_pointer()) {
                let base = only_base(body, cfg, param).map(|base| known[base].pointer().moved(None));
                known[param] = base.map_or(AbstractValue::Nothing, AbstractValue::Pointer);
            }
            for &param in body[block].params.iter().filter(|&&p| block != Block::ENTRY && body.ty(p).is_int()) {
                known[param] = self
                    .grid_stride(body, (cfg, dominators), &known, block, param)
                    .map_or(AbstractValue::Nothing, AbstractValue::Number);
            }
            let as_guard = |(number, limit): (Value, Value)| {
                let is_narrow = body.ty(limit) == Type::I32 || body.as_bits(limit).is_some_and(|bits| bits < 1 << 31);
                Some(Guard { number: known[number].number()?, limit: known[limit].number()? }).filter(|_| is_narrow)
            };
            let bounds = upper_bounds(body, cfg, dominators, block, None).into_iter();
            let bounds: Arc<[Guard]> = bounds.filter_map(as_guard).chain(outer_bounds.iter().cloned()).collect();
            let as_test = |condition: Value| match &known[condition] {
                AbstractValue::Test(guard, admitted) => Some((&**guard, *admitted)),
                _ => None,
            };
            let may_write = body[block].insts.iter().any(|&value| matches!(body[value].op, Op::Store | Op::Call(_)));
            let reach = match if may_write { reach_of(body, cfg, block, as_test) } else { Reach::Some } {
                Reach::All => outer.clone(),
                inner if outer == Reach::All => inner,
                _ => Reach::Some,
            };
            for &value in &body[block].insts {
                (self.loc, self.reach, self.bounds) = (body.origin(body[value].loc), reach.clone(), bounds.clone());
                known[value] = self.inst(body, &known, value);
            }
            let exit = &body[block].exit;
            results.extend(exit.operand.filter(|_| exit.kind == ExitKind::Return));
        }
        self.depth -= 1;
        if let [only] = results[..] { known[only].clone() } else { AbstractValue::Nothing }
    }

    /// The counter of a grid-stride loop, which each thread advances by the number of threads.
    fn grid_stride(
        &self,
        body: &Body,
        (cfg, dominators): (&Cfg, &Dominators),
        known: &Arena<Value, AbstractValue>,
        block: Block,
        param: Value,
    ) -> Option<Polynomial> {
        let Counter { start, step, is_exact, limit } = as_counter(body, cfg, dominators, block, param)?;
        let threads = &self.found.shape.threads;
        let is_small = |number: Option<u64>| number.is_some_and(|number| number < 1 << 29);
        let first = self.found.shape.most_of(&known[start].number()?);
        let is_exact = is_exact || [first, limit, threads.as_size()].into_iter().all(is_small);
        // Wrapping around keeps the remainder by a power of two.
        let keeps_remainder =
            is_exact || threads.as_size().is_some_and(|count| count.is_power_of_two() && count < 1 << 31);
        let rounds = (known[step].number()? == *threads && keeps_remainder)
            .then(|| Polynomial::atom(Atom::Rounds(self.steps, param)))?;
        Some(known[start].number()?.plus(&threads.times(&rounds)))
    }

    fn constant(&self, body: &Body, value: Value) -> AbstractValue {
        let module = &self.context.module;
        let root = match body[value].op {
            Op::Const(bits) if [Type::I32, Type::I64].contains(&body.ty(value)) => {
                return AbstractValue::Number(Polynomial::constant(body.ty(value).signed(bits.get()) as u64));
            }
            Op::Address(symbol) if module.is_read_only(symbol) => Root::Local,
            Op::Address(Symbol::Global(id)) => match module.globals[id].storage {
                Storage::Device => Root::Global(id),
                Storage::Shared => Root::Shared,
                Storage::Host => Root::Unknown,
            },
            _ => return AbstractValue::Nothing,
        };
        AbstractValue::Pointer(Pointer { root, offset: Some(Polynomial::default()), via: None })
    }

    fn inst(&mut self, body: &Body, known: &Arena<Value, AbstractValue>, value: Value) -> AbstractValue {
        let (inst, types) = (&body[value], &self.context.module.types);
        let arg = |at: usize| &known[inst.args[at]];
        let place = |root| AbstractValue::Pointer(Pointer::somewhere_in(root));
        let row = inst.op.row();
        let mut captured = inst.args.iter().enumerate().filter(|&(at, _)| row.use_of(at) == irc_ir::Use::Captured);
        self.found.has_untraced_addresses |= captured.any(|(_, &arg)| types.holds_address(body.ty(arg)));
        match inst.op {
            _ if inst.is_volatile() => return self.unknown_effect(),
            Op::Copy | Op::Math(Math::Ptrcast) => return arg(0).clone(),
            Op::Thread(query, axis) => return AbstractValue::Number(self.found.shape.query(query, axis)),
            Op::Offset(ty) => {
                let distance = arg(1).number().map(|index| index.scaled(types.size(ty)));
                return AbstractValue::Pointer(arg(0).pointer().moved(distance));
            }
            Op::Field(ty, index) => {
                return AbstractValue::Pointer(
                    arg(0).pointer().moved(Some(Polynomial::constant(types.member(ty, index.into()).1))),
                );
            }
            Op::Make => return AbstractValue::Members(inst.args.iter().map(|&member| known[member].clone()).collect()),
            Op::Get(index) if let AbstractValue::Members(members) = arg(0) => return members[index as usize].clone(),
            Op::With(index) => return arg(0).with(index, arg(1).clone()),
            Op::Alloca(..) => return place(Root::Local),
            Op::KernelState => return place(Root::Object),
            Op::DynamicShared => return place(Root::Shared),
            Op::Call(callee) => return self.call(callee, inst.args.iter().map(|&arg| known[arg].clone()).collect()),
            // Every lane is somewhere in the base's allocation.
            Op::LaneOffset(_) | Op::Splat if inst.ty.lane().is_pointer() => {
                return AbstractValue::Pointer(arg(0).pointer().moved(None));
            }
            Op::Math(math) if let [a, b] = inst.args[..] => {
                let operands = known[a].number().zip(known[b].number());
                return match operands.and_then(|(a, b)| self.math(math, inst.ty, a, b)) {
                    Some(AbstractValue::Number(sum)) if inst.ty == Type::I32 && !inst.flags.contains(Flags::NSW) => {
                        self.narrow(sum)
                    }
                    result => result.unwrap_or(AbstractValue::Nothing),
                };
            }
            Op::Math(Math::Sext) if inst.ty == Type::I64 => return arg(0).clone(),
            Op::Math(Math::Trunc | Math::Zext) if [Type::I32, Type::I64].contains(&inst.ty) => {
                return arg(0).number().map_or(AbstractValue::Nothing, |sum| self.narrow(sum));
            }
            _ => {}
        }
        use Behaviour::*;
        match row.behaviour {
            Leaf | Pure | Checked(_) | Queries | Exchanges => {}
            // A barrier orders the accesses of one block. A fence may order those of the host or of another launch too.
            Synchronizes if row.is_convergent => {}
            Atomic if inst.op.ordering().is_some_and(|(ordering, _)| ordering != Ordering::Relaxed) => {
                _ = self.unknown_effect()
            }
            Accesses | Atomic | Prints => self.accesses(body, known, value),
            Allocates | Synchronizes | Calls | Opaque => _ = self.unknown_effect(),
        }
        AbstractValue::Nothing
    }

    /// Notes the memory that an instruction reads and writes through its operands.
    fn accesses(&mut self, body: &Body, known: &Arena<Value, AbstractValue>, value: Value) {
        let (inst, types, row) = (&body[value], &self.context.module.types, body[value].op.row());
        self.found.has_other_effects |= row.behaviour == Behaviour::Prints;
        // These access one value that starts at their address, or with a mask some of it.
        let is_atomic = row.behaviour == Behaviour::Atomic;
        let is_whole = matches!(inst.op, Op::Load | Op::Store);
        let is_contiguous = is_whole || is_atomic || matches!(inst.op, Op::MaskedLoad | Op::MaskedStore);
        let ty = is_contiguous.then(|| if inst.ty.is_value() { inst.ty } else { body.ty(inst.args[1]) });
        if !is_whole || ty.is_some_and(|ty| types.has_padding(ty)) {
            self.reach = Reach::Some;
        }
        let store = (inst.op == Op::Store && self.depth == 1).then_some(value);
        for (position, &address) in inst.args.iter().enumerate().filter(|(_, arg)| types.holds_address(body.ty(**arg)))
        {
            let kind = match (row.use_of(position).reads(), row.use_of(position).writes()) {
                (false, false) => continue,
                (true, false) if !is_atomic => Use::Read,
                (false, true) if !is_atomic => Use::Write,
                // Threads can communicate through any atomic, even one that only loads or only stores.
                _ => Use::Update,
            };
            self.access(known[address].pointer(), ty.map(|ty| types.size(ty)), kind, store);
        }
    }

    /// The number, if it is certain to fit into 31 bits, where an `i32` and an `i64` agree however they are converted.
    fn narrow(&self, sum: Polynomial) -> AbstractValue {
        if self.found.shape.most_of(&sum).is_some_and(|most| most < 1 << 31) {
            AbstractValue::Number(sum)
        } else {
            AbstractValue::Nothing
        }
    }

    fn math(&self, math: Math, ty: Type, a: Polynomial, b: Polynomial) -> Option<AbstractValue> {
        let (number, limit, admitted) = match math {
            Math::Slt | Math::Ult | Math::Sge | Math::Uge if b.is_uniform() => {
                (a, b, matches!(math, Math::Slt | Math::Ult))
            }
            Math::Sgt | Math::Ugt | Math::Sle | Math::Ule if a.is_uniform() => {
                (b, a, matches!(math, Math::Sgt | Math::Ugt))
            }
            Math::Shl if b.as_constant()? >= ty.bits().into() => return None,
            _ => return Polynomial::apply(math, &a, &b).map(AbstractValue::Number),
        };
        self.found.shape.is_numbering(&number).then(|| AbstractValue::Test(Arc::new(Guard { number, limit }), admitted))
    }
}

/// The one pointer that all values of a block parameter are computed from.
fn only_base(body: &Body, cfg: &Cfg, param: Value) -> Option<Value> {
    let (mut seen, mut bases) = (irc_ir::OrderedSet::from_iter([param]), Vec::new());
    let mut next = 0;
    while let Some(&value) = seen.get_index(next) {
        next += 1;
        let as_param = |&block: &Block| Some((block, body[block].params.iter().position(|&p| p == value)?));
        match body[value].op {
            Op::Offset(_) | Op::Field(..) => _ = seen.insert(body[value].args[0]),
            Op::Param if let Some((block, at)) = cfg.order[1..].iter().find_map(as_param) => {
                seen.extend(cfg.incoming(block).iter().map(|&edge| body.edge(edge).args[at]))
            }
            _ => bases.push(value),
        }
    }
    if let [only] = bases[..] { Some(only) } else { None }
}

/// A block parameter to which each round of a loop adds something.
struct Counter {
    start: Value,
    step: Value,
    /// Whether it is promised not to wrap around.
    is_exact: bool,
    /// A constant that it is below whenever the loop goes round.
    limit: Option<u64>,
}

fn as_counter(body: &Body, cfg: &Cfg, dominators: &Dominators, block: Block, param: Value) -> Option<Counter> {
    let position = body[block].params.iter().position(|&other| other == param)?;
    let [a, b] = <[_; 2]>::try_from(cfg.incoming(block)).ok()?;
    [(a, b), (b, a)].into_iter().find_map(|(entry, back)| {
        let [start, next] = [entry, back].map(|edge| body.edge(edge).args[position]);
        let step = match body.as_math(next)? {
            (Math::Add, &[counter, step] | &[step, counter]) if counter == param => step,
            _ => return None,
        };
        let bounds = upper_bounds(body, cfg, dominators, back.from, Some(block)).into_iter();
        let limit = bounds.filter(|bound| [param, next].contains(&bound.0)).find_map(|(_, limit)| body.as_bits(limit));
        Some(Counter { start, step, is_exact: body[next].flags.contains(Flags::NSW), limit })
    })
}
