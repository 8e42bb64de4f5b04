//! What one launch reads, may write and wholly overwrites, in the host's terms.

use super::shape::Shape;
use super::sum::Sum;
use irc_ir::{Body, GlobalId, Loc, Math, Module, Op, Symbol, Value};

/// The allocation that a device address lies in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Root {
    /// Whichever this pointer of the host leads to.
    Host(Value),
    Global(GlobalId),
    Shared,
    /// The launch's state, or one of its mutable arguments.
    Object,
    /// A thread's own slot, or memory that never changes.
    Local,
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub root: Root,
    pub offset: Option<Sum>,
    /// The parameter of the kernel that it is computed from, if that is a plain pointer.
    pub via: Option<usize>,
}

impl Pointer {
    pub fn somewhere_in(root: Root) -> Self {
        Self { root, offset: None, via: None }
    }

    /// A pointer that the host holds.
    pub fn of(module: &Module, body: &Body, mut value: Value) -> Self {
        let mut offset = Sum::default();
        loop {
            let inst = &body[value];
            offset = offset.plus(&match inst.op {
                Op::Offset(ty) => Sum::of(body, inst.args[1]).scaled(module.types.size(ty)),
                Op::Field(ty, index) => Sum::constant(module.types.member(ty, index.into()).1),
                _ => break,
            });
            value = inst.args[0];
        }
        let root = match body[value].op {
            Op::Address(Symbol::Global(id)) => Root::Global(id),
            _ if module.types.is_reference(body.ty(value)) => Root::Object,
            _ => Root::Host(value),
        };
        Self { root, offset: Some(offset), via: None }
    }

    pub fn moved(self, by: Option<Sum>) -> Self {
        Self { offset: self.offset.zip(by).and_then(|(offset, by)| Sum::apply(Math::Add, &offset, &by)), ..self }
    }
}

/// The threads that have a number below a limit.
#[derive(Clone, PartialEq, Debug)]
pub(super) struct Guard {
    pub number: Sum,
    pub limit: Sum,
}

/// Which of the threads that return are certain to have passed a place.
#[derive(Clone, PartialEq, Debug)]
pub(super) enum Reach {
    All,
    Guarded(Guard),
    Some,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Use {
    Read,
    Write,
    Update,
}

pub(super) struct Touch {
    pub pointer: Pointer,
    pub size: Option<u64>,
    pub kind: Use,
    /// Where the source has it.
    pub loc: Loc,
    /// The instruction, if it is a store in the kernel's own body.
    pub store: Option<Value>,
    /// The threads that are certain to access all its bytes. With padding or a mask, none are.
    pub reach: Reach,
}

impl Touch {
    pub fn reads(&self) -> bool {
        self.kind != Use::Write
    }

    pub fn writes(&self) -> bool {
        self.kind != Use::Read
    }
}

pub(super) struct Footprint {
    pub shape: Shape,
    pub touches: Vec<Touch>,
    /// It prints, or does something else that is no plain access.
    pub interacts: bool,
    /// It may keep an address that it was given, or use one that cannot be traced.
    pub loses_track: bool,
}

impl Footprint {
    /// The start and size of each range in a root whose bytes have all been written once every thread has returned.
    pub fn overwritten(&self, root: Root) -> impl Iterator<Item = (Sum, Sum)> {
        self.touches.iter().filter(move |touch| touch.kind == Use::Write && touch.pointer.root == root).filter_map(
            |touch| {
                let (offset, size) = (touch.pointer.offset.as_ref()?, touch.size?);
                if touch.reach == Reach::All && self.shape.is_single_thread() {
                    return Some((offset.clone(), Sum::constant(size)));
                }
                let spread = self.shape.spread(offset).filter(|spread| spread.stride == size)?;
                let count = match &touch.reach {
                    Reach::All => self.shape.threads.clone(),
                    Reach::Guarded(guard) if guard.number == *spread.number => {
                        self.shape.threads_below(&guard.limit)?
                    }
                    _ => return None,
                };
                Some((spread.start, count.scaled(size)))
            },
        )
    }

    /// Whether two accesses by launches of this shape can share a byte only within one thread.
    pub fn meet_within_thread(&self, a: &Touch, b: &Touch) -> bool {
        let within_stride = || {
            let [first, second] = [a, b].map(|touch| self.shape.spread(touch.pointer.offset.as_ref()?));
            let (first, second) = (first?, second?);
            let distance = i128::from(second.start.minus(&first.start).as_constant()? as i64);
            let span = i128::from(a.size?).max(distance + i128::from(b.size?)) - distance.min(0);
            Some(first.number == second.number && first.stride == second.stride && span <= first.stride.into())
        };
        let is_traced = |touch: &Touch| matches!(touch.pointer.root, Root::Host(_) | Root::Global(_));
        let is_alike = a.pointer.root == b.pointer.root && within_stride() == Some(true);
        is_traced(a) && is_traced(b) && (is_alike || self.shape.is_single_thread())
    }
}
