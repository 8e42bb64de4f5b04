//! Takes small aggregates apart into their scalars, each of which can then be a vector of its own.
//!
//! ```text
//! %z: Complex = load %p    =>    %re: f32 = load %p
//! %im: f32 = get %z, im          %q = offset %p, i8, 4    %im: f32 = load %q
//! ```
//!
//! An aggregate that a call takes, or that is thrown, is put together again right before it.

use crate::layout::is_large;
use crate::legalize::build::{Builder, Outcome};
use crate::legalize::storage::align_at;
use irc_ir::{Block, Flags, Inst, Math, Op, Type, Types, Value};
use rustc_hash::FxHashMap;

struct Scalarizer<'t> {
    types: &'t Types,
    /// The scalars of each aggregate, in the order of their offsets.
    scalars: FxHashMap<Value, Vec<Value>>,
}

pub(super) fn scalarize(builder: &mut Builder, types: &Types) {
    let mut pass = Scalarizer { types, scalars: FxHashMap::default() };
    let later = builder
        .body
        .blocks
        .keys()
        .skip(1)
        .flat_map(|block| builder.body[block].params.iter().map(move |&it| (block, it)));
    let params: Vec<(Block, Value)> = later.filter(|&(_, param)| pass.is_split(builder.ty(param))).collect();
    let old_params: irc_ir::Arena<Block, _> = builder.body.blocks.values().map(|block| block.params.clone()).collect();
    for &(block, param) in &params {
        let (name, layout) = (builder.body.name(param), pass.layout(builder.ty(param)));
        pass.scalars.insert(param, layout.into_iter().map(|(ty, _)| builder.body.add_param(block, ty, name)).collect());
    }
    builder.rewrite(|builder, value| pass.inst(builder, value));
    for block in builder.body.blocks.keys() {
        builder.block = block;
        builder.body[block].exit.operand = builder.body[block].exit.operand.map(|payload| pass.whole(builder, payload));
        for edge in builder.body.edges_from(block) {
            let args = builder.body.edge(edge).args[..old_params[builder.body.edge(edge).target].len()].to_vec();
            for arg in args {
                let scalars = if pass.is_split(builder.ty(arg)) { pass.scalars_of(builder, arg) } else { Vec::new() };
                builder.body.edge_mut(edge).args.extend(scalars);
            }
        }
    }
    builder.body.retain_params(|param| !pass.scalars.contains_key(&param));
}

impl Scalarizer<'_> {
    /// Whether an aggregate is split. One that holds a vector, or consists mostly of empty members, is left whole.
    fn is_split(&self, ty: Type) -> bool {
        let types = self.types;
        let is_small = ty.is_value() && types.is_aggregate(ty) && !is_large(types, ty) && types.leaf_count(ty) <= 32;
        is_small
            && !ty.is_vector()
            && types.members(ty).all(|(member, _)| !types.is_aggregate(member) || self.is_split(member))
    }

    fn layout(&self, ty: Type) -> Vec<(Type, u64)> {
        let mut scalars = Vec::new();
        self.types.for_each_scalar(ty, 0, &mut |scalar, offset| scalars.push((scalar, offset)));
        scalars
    }

    /// The scalars of a value. A scalar gives itself. An aggregate that stays whole, such as an argument, is taken
    /// apart where it is used.
    fn scalars_of(&self, builder: &mut Builder, value: Value) -> Vec<Value> {
        match self.scalars.get(&value) {
            Some(known) => known.clone(),
            None if !self.is_split(builder.ty(value)) => vec![value],
            None => (0..self.types.member_count(builder.ty(value)))
                .flat_map(|index| {
                    let member = builder.member(self.types, value, index);
                    self.scalars_of(builder, member)
                })
                .collect(),
        }
    }

    fn rebuild(&self, builder: &mut Builder, ty: Type, scalars: &mut impl Iterator<Item = Value>) -> Option<Value> {
        if !self.is_split(ty) {
            return scalars.next();
        }
        let members: Vec<Value> =
            self.types.members(ty).filter_map(|(member, _)| self.rebuild(builder, member, scalars)).collect();
        Some(builder.inst(Op::Make, ty, &members))
    }

    /// Puts a value together again, if it has been split.
    fn whole(&self, builder: &mut Builder, value: Value) -> Value {
        let scalars = self.scalars.get(&value);
        scalars.and_then(|it| self.rebuild(builder, builder.ty(value), &mut it.iter().copied())).unwrap_or(value)
    }

    /// Where the scalars of the member that a `get` or a `with` names lie among those of the whole.
    fn span(&self, builder: &Builder, inst: &Inst) -> Option<std::ops::Range<usize>> {
        let index = if let Op::Get(index) | Op::With(index) = inst.op {
            index.into()
        } else {
            builder.body.as_bits(inst.args[1])?
        };
        let mut counts =
            self.types.members(builder.ty(inst.args[0])).map(|(member, _)| self.types.scalar_count(member) as usize);
        let start: usize = counts.by_ref().take(index as usize).sum();
        Some(start..start + counts.next()?)
    }

    fn inst(&mut self, builder: &mut Builder, value: Value) -> Outcome {
        let inst = builder.body[value].clone();
        let (args, is_split) = (inst.args.as_slice(), self.is_split(inst.ty));
        let flags_at = |whole: Type, (ty, offset): (Type, u64)| {
            let is_aligned = align_at(self.types.layout(whole).align, offset) >= self.types.layout(ty).align;
            if is_aligned { inst.flags } else { inst.flags | Flags::UNALIGNED }
        };
        let scalars: Vec<Value> = match inst.op {
            Op::Make | Op::Copy if is_split => args.iter().flat_map(|&arg| self.scalars_of(builder, arg)).collect(),
            Op::Get(_) | Op::GetElement
                if let Some(all) = self.scalars.get(&args[0])
                    && let Some(span) = self.span(builder, &inst) =>
            {
                if !is_split {
                    return Outcome::Replace(all[span.start]);
                }
                all[span].to_vec()
            }
            Op::With(_) | Op::WithElement if is_split && let Some(span) = self.span(builder, &inst) => {
                let mut all = self.scalars_of(builder, args[0]);
                all.splice(span, self.scalars_of(builder, args[args.len() - 1]));
                all
            }
            Op::Math(Math::Select) if is_split => {
                let [yes, no] = [1, 2].map(|position| self.scalars_of(builder, args[position]));
                yes.into_iter().zip(no).map(|(yes, no)| builder.select(args[0], yes, no)).collect()
            }
            Op::Load if is_split => {
                let load = |scalar: (Type, u64)| {
                    let address = builder.inside(args[0], scalar.1);
                    builder.flagged(Op::Load, flags_at(inst.ty, scalar), scalar.0, &[address])
                };
                self.layout(inst.ty).into_iter().map(load).collect()
            }
            Op::Store if self.is_split(builder.ty(args[1])) => {
                let whole = builder.ty(args[1]);
                for (scalar, stored) in self.layout(whole).into_iter().zip(self.scalars_of(builder, args[1])) {
                    let address = builder.inside(args[0], scalar.1);
                    builder.flagged(Op::Store, flags_at(whole, scalar), Type::VOID, &[address, stored]);
                }
                return Outcome::Remove;
            }
            _ => {
                builder.body[value].args = args.iter().map(|&arg| self.whole(builder, arg)).collect();
                return Outcome::Keep;
            }
        };
        self.scalars.insert(value, scalars);
        Outcome::Remove
    }
}
