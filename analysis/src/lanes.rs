//! Finds the loops whose trips can run several at a time, and what must be checked before they do.

use irc_ir::{Block, Body, ExitKind, Math, Op, OrderedMap, Shape, Type, Types, Value};

/// How many bytes of its widest type a loop handles at once: two of the vectors that every host has.
const VECTOR_BYTES: u64 = 32;
const LARGEST_BODY: usize = 80;
const MOST_CHECKS: usize = 24;

/// How a value of the loop differs from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Variation {
    /// An integer or an address that grows by so much on each trip, or anything that does not change.
    Strided(i64),
    /// A load whose address does not change, or something computed from such loads.
    Uniform,
    /// One value for each lane.
    Lanes,
}

/// Which way a counter or an address goes from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    /// It grows.
    Up,
    /// It shrinks.
    Down,
}

impl Direction {
    /// Of a stride that is exactly one `unit` either way.
    fn of(stride: i64, unit: u64) -> Option<Self> {
        (stride.unsigned_abs() == unit).then_some(if stride < 0 { Self::Down } else { Self::Up })
    }
}

/// A loop of one block, whose parameters only count, and whose loads and stores all go through memory the same way.
#[derive(Debug)]
pub struct LaneLoop {
    /// How many trips the vector form takes at once.
    pub lanes: u32,
    /// For each parameter and instruction. Values from outside the loop are not listed.
    pub variations: OrderedMap<Value, Variation>,
    /// The loop goes on while `tested comparison bound`. The first moves by one, and the second not at all.
    pub tested: Value,
    /// See `tested`.
    pub comparison: Math,
    /// The value that `tested` runs to.
    pub bound: Value,
    /// Which way `tested` goes.
    pub counting: Direction,
    /// Which way the addresses go. Going down, the first lane holds the last trip.
    pub walking: Direction,
    /// Pairs of accesses, in their order, of which at least one is a store. The trips are independent unless the bytes of some pair are too close.
    pub hazards: Vec<(Value, Value)>,
}

impl LaneLoop {
    /// Recognises such a loop in a block that branches to itself.
    pub fn find(types: &Types, body: &Body, block: Block) -> Option<Self> {
        let (data, exit) = (&body[block], &body[block].exit);
        let back = exit.edges.iter().position(|edge| edge.target == block)?;
        if exit.kind != ExitKind::Branch || exit.edges[1 - back].target == block || data.insts.len() > LARGEST_BODY {
            return None;
        }
        let (condition, (math, &[a, b])) = (exit.operand?, body.as_math(exit.operand?)?) else { return None };
        let mut found = LaneLoop {
            lanes: 0,
            variations: OrderedMap::default(),
            tested: a,
            comparison: math,
            bound: b,
            counting: Direction::Up,
            walking: Direction::Up,
            hazards: Vec::new(),
        };
        for (&param, &next) in data.params.iter().zip(&exit.edges[back].args) {
            found.variations.insert(param, Variation::Strided(step(types, body, param, next)?));
        }
        let mut accesses = Vec::new();
        for &value in data.insts.iter().filter(|&&value| value != condition) {
            // The loop's own test is not computed for each lane.
            (!body[value].args.contains(&condition)).then_some(())?;
            found.variations.insert(value, found.variation(types, body, value)?);
            accesses.extend(matches!(body[value].op, Op::Load | Op::Store).then_some(value));
        }
        found.comparison = if back == 0 { math } else { math.negated()? };
        if found.stride(a) == Some(0) {
            (found.tested, found.bound, found.comparison) = (b, a, found.comparison.swapped()?);
        }
        found.counting = Direction::of(found.stride(found.tested)?, 1)?;
        let nears_bound = match found.counting {
            Direction::Up => matches!(found.comparison, Math::Slt | Math::Sle | Math::Ult | Math::Ule | Math::Ne),
            Direction::Down => matches!(found.comparison, Math::Sgt | Math::Sge | Math::Ugt | Math::Uge | Math::Ne),
        };
        let is_counted = nears_bound && body.ty(a).is_int() && found.stride(found.bound) == Some(0);
        found.walking = found.common_direction(types, body, &accesses)?;
        for (position, &second) in accesses.iter().enumerate() {
            let is_store = |value: Value| body[value].op == Op::Store;
            let earlier = accesses[..position].iter().filter(|&&first| body[first].args[0] != body[second].args[0]);
            let pairs = earlier.filter(|&&first| is_store(first) || is_store(second));
            found.hazards.extend(pairs.map(|&first| (first, second)));
        }
        let in_lanes = found.variations.iter().filter(|entry| *entry.1 == Variation::Lanes);
        found.lanes = (VECTOR_BYTES / in_lanes.map(|(&value, _)| types.size(data_type(body, value))).max()?) as u32;
        let stores = accesses.iter().any(|&value| body[value].op == Op::Store);
        (is_counted && stores && found.hazards.len() <= MOST_CHECKS).then_some(found)
    }

    /// Whether the loop reads one fixed place while it writes an array, which is often a place in that array.
    pub fn may_well_overlap(&self) -> bool {
        self.hazards.iter().any(|&(first, second)| self.of(first).min(self.of(second)) == Variation::Uniform)
    }

    /// How a value changes from trip to trip. One from outside the loop has a stride of zero.
    pub fn of(&self, value: Value) -> Variation {
        self.variations.get(&value).copied().unwrap_or(Variation::Strided(0))
    }

    fn stride(&self, value: Value) -> Option<i64> {
        if let Variation::Strided(stride) = self.of(value) { Some(stride) } else { None }
    }

    /// The one way that all the accesses which move go, each by its own size.
    fn common_direction(&self, types: &Types, body: &Body, accesses: &[Value]) -> Option<Direction> {
        let moving = accesses.iter().filter(|&&access| self.of(access) == Variation::Lanes);
        let mut directions = moving
            .map(|&access| Direction::of(self.stride(body[access].args[0])?, types.size(data_type(body, access))));
        let first = directions.next()??;
        directions.all(|direction| direction == Some(first)).then_some(first)
    }

    fn variation(&self, types: &Types, body: &Body, value: Value) -> Option<Variation> {
        let inst = &body[value];
        let stride = |position: usize| self.stride(inst.args[position]);
        let is_data = |value: Value| self.stride(value).is_none_or(|stride| stride == 0);
        let is_number = |ty: Type| ty.is_int() || ty == Type::F32 || ty == Type::F64;
        let ty = data_type(body, value);
        Some(match inst.op {
            Op::Load | Op::Store if inst.is_volatile() || !is_number(ty) || body.ty(inst.args[0]) != Type::PTR => {
                return None;
            }
            Op::Load if stride(0)? == 0 => Variation::Uniform,
            Op::Load | Op::Store => inst.args[1..].iter().all(|&v| is_data(v)).then_some(Variation::Lanes)?,
            Op::Field(..) => Variation::Strided(stride(0)?),
            Op::Offset(element) => {
                Variation::Strided(stride(0)?.checked_add(stride(1)?.checked_mul(types.size(element) as i64)?)?)
            }
            Op::Math(Math::Add) if let (Some(a), Some(b)) = (stride(0), stride(1)) => {
                Variation::Strided(a.checked_add(b)?)
            }
            Op::Math(Math::Sub) if let (Some(a), Some(b)) = (stride(0), stride(1)) => {
                Variation::Strided(a.checked_sub(b)?)
            }
            Op::Math(math) if has_lane_form(body, math, &inst.args) && inst.args.iter().all(|&arg| is_data(arg)) => {
                [value]
                    .iter()
                    .chain(&inst.args)
                    .all(|&v| is_number(body.ty(v)) || body.ty(v) == Type::BOOL)
                    .then_some(())?;
                inst.args.iter().map(|&arg| self.of(arg)).max()?
            }
            _ => return None,
        })
    }
}

/// The type that an instruction gives, or stores.
pub fn data_type(body: &Body, value: Value) -> Type {
    body.ty(if body[value].op == Op::Store { body[value].args[1] } else { value })
}

/// What a parameter grows by on each trip.
fn step(types: &Types, body: &Body, param: Value, next: Value) -> Option<i64> {
    let (&[from, by], op) = (body[next].args.as_slice(), body[next].op) else { return None };
    let (ty, by) = (body.ty(param), body.as_bits(by).filter(|_| from == param)?);
    match op {
        Op::Math(Math::Add) if ty.is_int() => Some(ty.signed(by)),
        Op::Offset(element) if ty == Type::PTR => (by as i64).checked_mul(types.size(element) as i64),
        _ => None,
    }
}

/// Whether a vector instruction means in each lane just what this one means, with no guard or mask.
fn has_lane_form(body: &Body, math: Math, args: &[Value]) -> bool {
    use Math::*;
    match math {
        Shl | Lshr | Ashr => body.as_bits(args[1]).is_some_and(|count| count < body.ty(args[0]).bits().into()),
        Add | Sub | Mul | And | Or | Xor | Smin | Smax | Umin | Umax | Select => true,
        Fadd | Fsub | Fmul | Fdiv | Fneg | Fabs | Sqrt => true,
        Zext | Sext | Trunc | Sitofp | Fpext | Fptrunc | Bitcast => true,
        _ => matches!(math.shape(), Shape::Equality | Shape::IntCompare | Shape::FloatCompare),
    }
}
