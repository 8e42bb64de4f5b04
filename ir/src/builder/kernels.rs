//! The instructions of kernels, and those with which the host manages a device's memory.

use super::{FunctionBuilder, Value};
use crate::{Atomic, AtomicKind, Axis, Flags, Math, Op, Ordering, Scope, ShuffleKind, ThreadQuery, Type, Vote};

/// Kernels and device memory.
impl FunctionBuilder<'_> {
    /// On the device, an id or a size of the launch, as an `i64`.
    pub fn thread(&mut self, query: ThreadQuery, axis: Axis) -> Value {
        self.plain(Op::Thread(query, axis), Type::I64, &[])
    }

    /// The thread's position in the whole grid along an axis: `block_id × block_dim + thread_id`.
    pub fn global_id(&mut self, axis: Axis) -> Value {
        let [block, size, thread] =
            [ThreadQuery::BlockId, ThreadQuery::BlockDim, ThreadQuery::ThreadId].map(|query| self.thread(query, axis));
        let first = self.binary(Math::Mul, block, size);
        self.binary(Math::Add, first, thread)
    }

    /// Waits for the other threads of the block.
    pub fn barrier(&mut self) {
        self.plain(Op::Barrier, Type::VOID, &[]);
    }

    /// Orders this thread's accesses as C's fence does.
    pub fn fence(&mut self, ordering: Ordering, scope: Scope) {
        self.plain(Op::Fence(ordering, scope), Type::VOID, &[]);
    }

    /// The value that another lane of the warp offers. `kind` says how `operand` picks that lane.
    pub fn shuffle(&mut self, kind: ShuffleKind, value: Value, operand: impl Into<Value>) -> Value {
        self.append(Op::Shuffle(kind), Flags::empty(), self.type_of(value), &[value, operand.into()])
    }

    /// Combines a `bool` across the warp. A ballot is an `i32`, and the others are `bool`s.
    pub fn vote(&mut self, vote: Vote, truth: impl Into<Value>) -> Value {
        self.plain(Op::Vote(vote), if vote == Vote::Ballot { Type::I32 } else { Type::BOOL }, &[truth.into()])
    }

    /// Updates memory indivisibly, with relaxed ordering, and gives the old value. A compare-and-swap has two operands, and
    /// the others have one. For another ordering or scope, use [`instruction`](Self::instruction).
    pub fn atomic(&mut self, kind: AtomicKind, address: Value, operands: &[Value]) -> Value {
        let ty = operands.last().map_or(Type::I64, |&operand| self.type_of(operand));
        let atomic = Atomic { kind, ordering: Ordering::Relaxed, scope: Scope::default() };
        self.append(Op::Atomic(atomic), Flags::empty(), ty, &[&[address], operands].concat())
    }

    /// The address of the shared memory whose size the launch gives.
    pub fn dynamic_shared(&mut self) -> Value {
        self.plain(Op::DynamicShared, Type::PTR, &[])
    }

    /// The object that the launch gives as its state, which has this type.
    pub fn kernel_state(&mut self, ty: Type) -> Value {
        self.plain(Op::KernelState, ty, &[])
    }

    /// On the host, allocates memory on the device.
    pub fn device_alloc(&mut self, bytes: impl Into<Value>) -> Value {
        self.plain(Op::DeviceAlloc, Type::PTR, &[bytes.into()])
    }

    /// Frees what [`device_alloc`](Self::device_alloc) gave.
    pub fn device_free(&mut self, memory: Value) {
        self.plain(Op::DeviceFree, Type::VOID, &[memory]);
    }

    /// Copies bytes from the host to the device.
    pub fn to_device(&mut self, to: Value, from: Value, bytes: impl Into<Value>) {
        self.plain(Op::ToDevice, Type::VOID, &[to, from, bytes.into()]);
    }

    /// Copies bytes from the device to the host.
    pub fn to_host(&mut self, to: Value, from: Value, bytes: impl Into<Value>) {
        self.plain(Op::ToHost, Type::VOID, &[to, from, bytes.into()]);
    }
}
