//! The memory footprint of a launch: what it reads, may write and must overwrite, in terms of values of the host.

use super::launch_shape::LaunchShape;
use super::polynomial::Polynomial;
use irc_ir::{Body, Displacement, GlobalId, Loc, Math, Module, Op, Symbol, Value};
use std::sync::Arc;

/// The allocation that a device address lies in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Root {
    /// The allocation that this value of the host points into.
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
pub(crate) struct Pointer {
    pub root: Root,
    pub offset: Option<Polynomial>,
    /// The parameter of the kernel that it is computed from, if that is a plain pointer.
    pub via: Option<usize>,
}

impl Pointer {
    pub fn somewhere_in(root: Root) -> Self {
        Self { root, offset: None, via: None }
    }

    /// A pointer that the host holds.
    pub fn of(module: &Module, body: &Body, mut value: Value) -> Self {
        let mut offset = Polynomial::default();
        for step in body.address_steps(value) {
            offset = offset.plus(&match body.displacement(&module.types, step) {
                Displacement::Bytes(bytes) => Polynomial::constant(bytes),
                Displacement::Scaled(index, size) => Polynomial::of(body, index).scaled(size),
            });
            value = step.args[0];
        }
        let root = match body[value].op {
            Op::Address(Symbol::Global(id)) => Root::Global(id),
            _ if module.types.is_reference(body.ty(value)) => Root::Object,
            _ => Root::Host(value),
        };
        Self { root, offset: Some(offset), via: None }
    }

    pub fn moved(self, by: Option<Polynomial>) -> Self {
        Self { offset: self.offset.zip(by).and_then(|(offset, by)| Polynomial::apply(Math::Add, &offset, &by)), ..self }
    }
}

/// A bounds guard such as `i < n`. It admits the threads whose linear index is below a limit.
#[derive(Clone, PartialEq, Debug)]
pub(crate) struct Guard {
    pub number: Polynomial,
    pub limit: Polynomial,
}

/// Which threads are certain to execute an instruction, if they return at all.
#[derive(Clone, PartialEq, Debug)]
pub(crate) enum Reach {
    All,
    Guarded(Guard),
    Some,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Use {
    Read,
    Write,
    Update,
}

pub(crate) struct KernelAccess {
    pub pointer: Pointer,
    pub size: Option<u64>,
    pub kind: Use,
    /// Where the source has it.
    pub loc: Loc,
    /// The instruction, if it is a store in the kernel's own body.
    pub store: Option<Value>,
    /// The threads that are certain to access all its bytes. With padding or a mask, none are.
    pub reach: Reach,
    /// The guards that a thread has passed when it makes the access. Their limits are below 2³¹.
    pub bounds: Arc<[Guard]>,
}

impl KernelAccess {
    pub fn reads(&self) -> bool {
        self.kind != Use::Write
    }

    pub fn writes(&self) -> bool {
        self.kind != Use::Read
    }
}

/// An access, with how its address varies across the threads of a launch.
pub(crate) struct PlacedAccess<'a> {
    pub access: &'a KernelAccess,
    /// Its offset as a start, a stride and a number that differs between threads. See [`LaunchShape::apart`].
    spacing: Option<(Polynomial, u64, Polynomial)>,
}

pub(crate) struct Footprint {
    pub shape: LaunchShape,
    pub accesses: Vec<KernelAccess>,
    /// Whether it prints, or has another effect that is not a plain access.
    pub has_other_effects: bool,
    /// Whether it may capture an address that it was given, or use one that cannot be traced.
    pub has_untraced_addresses: bool,
}

impl Footprint {
    /// The start and size of each range in a root whose bytes have all been written once every thread has returned.
    pub fn overwritten(&self, root: Root) -> impl Iterator<Item = (Polynomial, Polynomial)> {
        self.accesses.iter().filter(move |access| access.kind == Use::Write && access.pointer.root == root).filter_map(
            |access| {
                let (offset, size) = (access.pointer.offset.as_ref()?, access.size?);
                if access.reach == Reach::All && self.shape.is_single_thread() {
                    return Some((offset.clone(), Polynomial::constant(size)));
                }
                let strided = self.shape.strided(offset).filter(|strided| strided.stride == size)?;
                let count = match &access.reach {
                    Reach::All => self.shape.threads.clone(),
                    Reach::Guarded(guard) if guard.number == *strided.number => {
                        self.shape.threads_below(&guard.limit)?
                    }
                    _ => return None,
                };
                Some((strided.start, count.scaled(size)))
            },
        )
    }

    /// Whether an access stays within a buffer of so many bytes, in every thread that makes it.
    pub fn is_within(&self, access: &KernelAccess, bytes: &Polynomial) -> bool {
        let check = || {
            let (offset, size) = (access.pointer.offset.as_ref()?, access.size?);
            if let Some((most, bytes)) = self.shape.most_of(offset).zip(bytes.as_size())
                && most.saturating_add(size) <= bytes
            {
                return Some(true);
            }
            let strided =
                self.shape.strided(offset).filter(|it| it.start == Polynomial::default() && size <= it.stride)?;
            let fits = |limit: &Polynomial| {
                limit.scaled(strided.stride) == *bytes
                    || limit
                        .as_size()
                        .zip(bytes.as_size())
                        .is_some_and(|(limit, bytes)| limit * strided.stride <= bytes)
            };
            Some(access.bounds.iter().any(|guard| guard.number == *strided.number && fits(&guard.limit)))
        };
        check() == Some(true)
    }

    /// Prepares an access by a launch of this shape to be compared with many others.
    pub fn place<'a>(&self, access: &'a KernelAccess) -> PlacedAccess<'a> {
        let spacing = access.pointer.offset.as_ref().and_then(|offset| self.shape.apart(offset, &access.bounds));
        PlacedAccess { access, spacing }
    }

    /// Whether two accesses, by launches of this shape, can overlap only if the same thread makes both.
    pub fn overlap_only_within_thread(&self, first: &PlacedAccess, second: &PlacedAccess) -> bool {
        let (a, b) = (first.access, second.access);
        let within_stride = || {
            let (start, stride, number) = first.spacing.as_ref()?;
            let (other_start, other_stride, other_number) = second.spacing.as_ref()?;
            let distance = i128::from(other_start.minus(start).as_constant()? as i64);
            let span = i128::from(a.size?).max(distance + i128::from(b.size?)) - distance.min(0);
            Some(number == other_number && stride == other_stride && span <= (*stride).into())
        };
        let is_traced = |access: &KernelAccess| matches!(access.pointer.root, Root::Host(_) | Root::Global(_));
        let is_alike = a.pointer.root == b.pointer.root && within_stride() == Some(true);
        is_traced(a) && is_traced(b) && (is_alike || self.shape.is_single_thread())
    }
}
