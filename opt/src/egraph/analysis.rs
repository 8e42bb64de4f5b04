//! The e-class analysis: the range of each class, and its value where that is constant. Calls are evaluated here.
//!
//! Everything here holds wherever the operands are defined, so it knows nothing of flags or of branches.

use super::class::Class;
use super::node::Node;
use super::trace::Trace;
use crate::egraph::vector;
use crate::evaluation::Verdict;
use crate::protocol::FunctionContext;
use crate::records::Topic;
use crate::rules::Opcode;
use egg::{Analysis, DidMerge, EGraph, Id};
use irc_analysis::Range;
use irc_ir::{Address, Body, Constant, Flags, Image, Math, Module, Op, Symbol, Type};
use smallvec::SmallVec;
use std::sync::Arc;

pub(super) type Graph<'w, 'c> = EGraph<Node, ClassAnalysis<'w, 'c>>;

/// Aggregates with more scalars than this are not followed as constants.
const LARGEST_CONSTANT: u64 = 1 << 20;

pub(super) struct ClassAnalysis<'w, 'c> {
    pub cx: &'w mut FunctionContext<'c>,
    pub trace: Option<Box<Trace>>,
    /// By id. They are asked for far too often to be kept in egg's hash table.
    classes: Vec<Class>,
}

impl<'w, 'c> ClassAnalysis<'w, 'c> {
    pub fn new(cx: &'w mut FunctionContext<'c>, body: &Body) -> Self {
        let is_traced = cx.watches(Topic::Rewrites) || cx.watches(Topic::EGraphs);
        let classes = Vec::with_capacity(body.values.len().min(1 << 12));
        Self { trace: is_traced.then(|| Box::new(Trace::new(&cx.module, body))), cx, classes }
    }
}

pub(super) trait Classes {
    fn class(&self, id: Id) -> &Class;
    fn class_mut(&mut self, id: Id) -> &mut Class;
    fn forms(&self, id: Id) -> &[Node];
}

impl Classes for Graph<'_, '_> {
    #[inline]
    fn class(&self, id: Id) -> &Class {
        &self.analysis.classes[usize::from(self.find(id))]
    }

    fn class_mut(&mut self, id: Id) -> &mut Class {
        let root = self.find(id);
        &mut self.analysis.classes[usize::from(root)]
    }

    /// The nodes of a class. Most have only one, which is found without egg's hash table.
    #[inline]
    fn forms(&self, id: Id) -> &[Node] {
        if self.class(id).is_merged { &self[id].nodes } else { std::slice::from_ref(self.id_to_node(id)) }
    }
}

/// What egg holds for a class.
#[derive(Debug)]
pub(super) enum Entry {
    Kept(Id),
    /// What one of its nodes says now that more is known of the operands, on its way to being merged.
    Remade(Box<Class>),
}

impl Analysis<Node> for ClassAnalysis<'_, '_> {
    type Data = Entry;

    fn make(graph: &mut EGraph<Node, Self>, node: &Node, id: Id) -> Entry {
        let class = Class::of(graph, node);
        debug_assert_eq!(usize::from(id), graph.analysis.classes.len());
        graph.analysis.classes.push(class);
        Entry::Kept(id)
    }

    fn remake(graph: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Entry {
        Entry::Remade(Box::new(Class::of(graph, node)))
    }

    fn merge(&mut self, kept: &mut Entry, other: Entry) -> DidMerge {
        let other = match other {
            Entry::Kept(id) => self.classes[usize::from(id)].clone(),
            Entry::Remade(class) => *class,
        };
        match kept {
            Entry::Kept(id) => self.classes[usize::from(*id)].merge(other),
            Entry::Remade(class) => class.merge(other),
        }
    }
}

/// The value of an operation whose operands are constant.
fn fold(module: &Module, op: Op, ty: Type, args: &[&Class]) -> Option<Constant> {
    let types = &module.types;
    let constant = |position: usize| args[position].constant.as_ref();
    let moved = |bytes: u64| match constant(0)? {
        Constant::Address(address) => {
            Some(Constant::Address(Address { offset: address.offset.wrapping_add(bytes as i64), ..*address }))
        }
        _ => None,
    };
    let member = |index: u64| match constant(0)? {
        Constant::Aggregate(image) if index < types.member_count(args[0].ty) => {
            image.load(types, ty, types.member(args[0].ty, index).1)
        }
        _ => None,
    };
    match op {
        // Each thread has its own address for it, so it must not end up in a constant aggregate.
        Op::Address(Symbol::Global(id)) if module.globals[id].thread_local => None,
        Op::Address(symbol) => Some(Constant::Address(Address { symbol, offset: 0 })),
        Op::Lanes(_) | Op::Splat | Op::Permute | Op::Reduce(_) => vector::fold(op, ty, args),
        Op::Sizeof(ty) => Some(Constant::Bits(types.size(ty))),
        Op::Offset(element) => moved(args[1].bits()?.wrapping_mul(types.size(element))),
        Op::Field(owner, index) => moved(types.member(owner, index.into()).1),
        Op::Get(index) => member(index.into()),
        Op::GetElement => member(args[1].bits()?),
        Op::Load => load(module, ty, constant(0)?),
        Op::Make => {
            // Each `make` can double the size of the last.
            let mut image = (types.size(ty) <= 1 << 20).then(Image::default)?;
            for (position, (_, offset)) in types.members(ty).enumerate() {
                image.append(offset, constant(position)?);
            }
            Some(Constant::Aggregate(Arc::new(image)))
        }
        Op::With(_) | Op::WithElement => {
            let (Constant::Aggregate(old), new) = (constant(0)?, constant(args.len() - 1)?) else { return None };
            let index = if let Op::With(index) = op { index.into() } else { args[1].bits()? };
            let mut image = (types.leaf_count(ty) <= 256).then(Image::default)?;
            for (position, (member, offset)) in (0..).zip(types.members(ty)) {
                image.append(offset, &if position == index { new.clone() } else { old.load(types, member, offset)? });
            }
            Some(Constant::Aggregate(Arc::new(image)))
        }
        Op::Math(math @ (Math::Eq | Math::Ne)) if types.is_address(args[0].ty) => {
            Some(Constant::Bits((same_address(module, constant(0)?, constant(1)?)? == (math == Math::Eq)).into()))
        }
        Op::Math(math) => {
            let mut bits = [0; 3];
            for (slot, arg) in bits.iter_mut().zip(args) {
                *slot = arg.bits()?;
            }
            // Null is the only pointer that a constant can be, and it need not be zero in another address space.
            let result = math.apply(args[0].ty, ty, bits).filter(|_| math != Math::Ptrcast)?;
            (result == 0 || !ty.is_pointer()).then_some(Constant::Bits(result))
        }
        _ => None,
    }
}

/// What a load from a constant address gives, if that memory never changes.
pub(super) fn load(module: &Module, ty: Type, address: &Constant) -> Option<Constant> {
    let &Constant::Address(Address { symbol, offset }) = address else { return None };
    let (image, offset) = (module.read_only_image(symbol)?, u64::try_from(offset).ok()?);
    let (layout, extent) = (module.types.layout(ty), module.extent(symbol)?);
    let aligned = extent.align >= layout.align && offset.is_multiple_of(layout.align.into());
    let fits = offset + layout.size <= extent.size && module.types.scalar_count(ty) <= LARGEST_CONSTANT;
    (fits && (aligned || !module.types.is_aggregate(ty))).then(|| image.load(&module.types, ty, offset))?
}

fn same_address(module: &Module, a: &Constant, b: &Constant) -> Option<bool> {
    let is_distinct = |constant: &Constant| match *constant {
        Constant::Address(Address { symbol: Symbol::Function(id), offset }) => {
            offset == 0 && !module.functions[id].is_extern()
        }
        Constant::Address(Address { symbol, offset }) => {
            module.extent(symbol).is_some_and(|extent| (offset as u64) < extent.size)
        }
        _ => true,
    };
    match (a, b) {
        (Constant::Address(a), Constant::Address(b)) if a.symbol == b.symbol => Some(a.offset == b.offset),
        _ => (is_distinct(a) && is_distinct(b)).then_some(a == b),
    }
}

impl Class {
    fn of(graph: &mut Graph, node: &Node) -> Class {
        let (op, ty) = (node.op(), node.ty);
        let mut range = Range::full(ty.lane());
        let constant = match op {
            Op::Param => None,
            Op::Const(bits) => Some(Constant::Bits(bits.get())),
            Op::Call(callee) => {
                let args: Option<Vec<Constant>> =
                    node.args.iter().map(|&arg| graph.class(arg).constant.clone()).collect();
                let args = args.filter(|_| graph.analysis.cx.may_evaluate());
                match args.map(|args| graph.analysis.cx.evaluate(callee, args)).as_deref() {
                    Some(Verdict::Returns(constant, _)) => Some(constant.clone()),
                    _ => None,
                }
            }
            _ => {
                let mut args = SmallVec::<[&Class; 4]>::new();
                node.args.iter().for_each(|&arg| args.push(graph.class(arg)));
                if let (Op::Math(math), true) = (op, ty.is_int_or_bool()) {
                    range = Range::of_operands(math, Flags::empty(), args[0].ty, ty, &args, |arg| arg.range);
                }
                fold(&graph.analysis.cx.module, op, ty, &args).or(range.constant().map(Constant::Bits))
            }
        };
        if let Some(Constant::Bits(bits)) = constant {
            range = Range::exactly(ty, bits);
        }
        let mut codes = Opcode::of(op).bit();
        // To the rules, a vector with one number in every lane is that number.
        if ty.is_vector()
            && let Some([first, others @ ..]) = constant.as_ref().and_then(|it| vector::lanes(ty, it)).as_deref()
            && others.iter().all(|other| other == first)
        {
            (range, codes) = (Range::exactly(ty.lane(), *first), codes | Opcode::of(Node::bits(ty, 0).op()).bit());
        }
        Class { ty, range, constant, codes, is_merged: false, forward: None, rewritten: None, name: None }
    }
}
