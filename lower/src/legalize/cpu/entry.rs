//! The entry points through which the runtime runs a kernel's blocks, and the `irc.Plan` table that lists them.

use super::super::launches::word;
use super::maps::WorkLeft;
use crate::device::{Kernel, Needs, Role};
use crate::legalize::build::Builder;
use crate::legalize::plan::{Mapping, Plan, Variant};
use crate::legalize::unit::Unit;
use crate::stack;
use irc_ir::{
    Axis, Constant, Edge, Exit, Flags, FuncId, Function, Inlining, Math, Op, Ordering, Param, Scope, Signature, Symbol,
    ThreadQuery, Type, Value,
};

/// A launch is spread over cores only if its threads run at least this many instructions in total.
const WORTH_SPREADING: u64 = 1 << 19;
const MOST_INLINED_BUFFERS: usize = 16;

/// The code that runs one block.
#[derive(Clone, Copy)]
enum BlockCode {
    /// A function that takes the launch's arguments, the record and the frames.
    Call(FuncId),
    /// The kernel's only variant.
    Inline(FuncId),
}

pub(in super::super) fn describe(unit: &mut Unit, kernel: &Kernel) -> Vec<Constant> {
    let (id, needs) = (kernel.function, unit.needs(kernel.function));
    let Plan { variants, slices, axes } = unit.plans[&id].clone();
    let is_guarded = may_overflow(unit, id, &variants);
    let block = match variants.is_empty() {
        true => BlockCode::Call(run_fibers(unit, kernel, is_guarded)),
        false if is_guarded => BlockCode::Call(guarded(unit, kernel, &variants)),
        false if unit.work_left == WorkLeft::Nothing => BlockCode::Inline(variants[0].function),
        false => BlockCode::Call(choose_variant(unit, kernel, &variants)),
    };
    let may_fail = is_guarded || variants.is_empty() || needs.contains(Needs::THROWS);
    let range = run_neighbours(unit, kernel, block, slices, may_fail);
    let spread_from = match needs {
        // A kernel that prints stays on one core, so that its lines come in the order of the blocks.
        _ if needs.contains(Needs::PRINTS) => u64::MAX,
        _ if needs.contains(Needs::UNBOUNDED) => 0,
        _ => {
            let width = variants.first().map_or(1, |variant| variant.width.into());
            WORTH_SPREADING * width / 8 / unit.split.kernels[&id].instructions.max(1)
        }
    };
    let (shared, frames) = (unit.split.shared_layout, || variants.iter().map(|variant| variant.frame));
    let shared_bytes = if needs.contains(Needs::SHARES) { shared.size } else { 0 };
    let align = frames().map(|frame| frame.align).fold(shared.align.max(64), u32::max);
    let per_thread =
        variants.iter().map(|variant| variant.frame.size.div_ceil(variant.width.into())).max().unwrap_or(0);
    let numbers = [
        spread_from,
        shared_bytes,
        align.into(),
        per_thread,
        frames().map(|frame| frame.size).max().unwrap_or(0),
        slices,
        axes as u64,
    ];
    [word(Symbol::Function(range))].into_iter().chain(numbers.map(Constant::Bits)).collect()
}

/// The function that runs the blocks, or the slices, from one position along x up to another. `block` finds the number of its slice in
/// the record, in place of a thread's id.
fn run_neighbours(unit: &mut Unit, kernel: &Kernel, block: BlockCode, slices: u64, may_fail: bool) -> FuncId {
    add(
        unit,
        kernel,
        "blocks",
        &[Type::PTR, Type::PTR, Type::PTR, Type::PTR, Type::I64, Type::I64],
        |unit, b, params| {
            let (record, failure, first, end) = (params[1], params[3], params[4], params[5]);
            let args = match block {
                BlockCode::Call(_) => params[..3].to_vec(),
                BlockCode::Inline(_) => variant_arguments(unit, b, kernel, params),
            };
            let (head, position) = b.block_with([Type::I64]);
            b.enter(head, &[first]);
            let mut column = position[0];
            if slices > 1 {
                let count = b.int(slices);
                let [quotient, slice] = [Math::Udiv, Math::Urem]
                    .map(|math| b.flagged(Op::Math(math), Flags::UNCHECKED, Type::I64, &[column, count]));
                b.write_query(record, ThreadQuery::ThreadId, Axis::X, slice);
                column = quotient;
            }
            b.write_query(record, ThreadQuery::BlockId, Axis::X, column);
            match block {
                BlockCode::Call(id) => _ = b.inst(Op::Call(id), Type::VOID, &args),
                BlockCode::Inline(id) => b.inline(&unit.module, id, &args),
            }
            if may_fail {
                let load_atomically = Op::AtomicLoad(Ordering::Relaxed, Scope::default());
                let sites = [b.load(Type::I64, record), b.inst(load_atomically, Type::I64, &[failure])];
                let site = b.math(Math::Or, &sites);
                let has_failed = b.math_with(Math::Ne, site, 0);
                b.divert_if(has_failed, |b| b.end(Exit::ret(None, b.loc)));
            }
            let next = b.math_with(Math::Add, position[0], 1);
            let more = b.math(Math::Ult, &[next, end]);
            b.leave_if(more, Edge::new(head, &[next]));
        },
    )
}

fn may_overflow(unit: &Unit, id: FuncId, variants: &[Variant]) -> bool {
    let own: u64 = variants.iter().map(|variant| stack::frame_bytes(&unit.module, variant.function)).sum();
    unit.needs(id).contains(Needs::RECURSES) || own.max(unit.split.kernels[&id].stack_bytes) > stack::UNGUARDED_BYTES
}

fn guarded(unit: &mut Unit, kernel: &Kernel, variants: &[Variant]) -> FuncId {
    let block = choose_variant(unit, kernel, variants);
    // If it were inlined, its frame would be allocated before the stack guard is set up.
    unit.module.functions[block].attributes.inlining = Some(Inlining::Never);
    add(unit, kernel, "guarded", &[Type::PTR; 3], |unit, b, params| {
        let functions = [unit.link("irc_guard"), Symbol::Function(block)].map(|symbol| b.address(symbol));
        unit.call(b, "irc.run_guarded", &[&functions, params].concat());
    })
}

/// Adds a function that returns nothing. The first parameter is the launch's arguments, which nothing writes.
fn add(
    unit: &mut Unit,
    kernel: &Kernel,
    suffix: &str,
    params: &[Type],
    write: impl FnOnce(&mut Unit, &mut Builder, &[Value]),
) -> FuncId {
    let ((mut builder, values), original) =
        (Builder::with_params(params.iter().copied()), &unit.split.module.functions[kernel.function]);
    builder.loc = original.loc;
    write(unit, &mut builder, &values);
    builder.end(Exit::ret(None, builder.loc));
    let mut function = Function::new(original.instance.method, Signature::new(params.iter().copied(), Type::VOID));
    function.signature.params[0].noalias = true;
    unit.add_function(
        &format!("{}.{suffix}", kernel.name),
        Function { loc: original.loc, body: builder.finish(), ..function },
    )
}

/// Loads the kernel's arguments, including the hidden ones, from the launch's buffer.
fn unpack(unit: &Unit, b: &mut Builder, kernel: &Kernel, packed: Value, record: Value) -> Vec<Value> {
    let types = unit.split.module.functions[kernel.function].signature.param_types();
    let state = kernel.param(Role::State).map(|state| (Type::PTR, state.offset));
    let place = |(position, ty)| (ty, kernel.param(Role::Argument(position)).map_or(0, |param| param.offset));
    let shared = b.read_shared_memory(record);
    let load = |(ty, offset)| {
        let address = b.inside(packed, offset);
        // An empty argument has no offset of its own, so its address need not be aligned.
        let flags = if unit.module.types.size(ty) == 0 { Flags::UNALIGNED } else { Flags::empty() };
        b.flagged(Op::Load, flags, ty, &[address])
    };
    types.enumerate().map(place).chain(state).map(load).chain([record, shared]).collect()
}

/// `params` starts with the launch's arguments, the record and the frames.
fn variant_arguments(unit: &Unit, b: &mut Builder, kernel: &Kernel, params: &[Value]) -> Vec<Value> {
    [unpack(unit, b, kernel, params[0], params[1]), vec![params[2]]].concat()
}

fn choose_variant(unit: &mut Unit, kernel: &Kernel, variants: &[Variant]) -> FuncId {
    variants.iter().for_each(|variant| mark_distinct(unit, variant.function));
    let block = add(unit, kernel, "block", &[Type::PTR; 3], |unit, b, params| {
        let args = variant_arguments(unit, b, kernel, params);
        let row = b.read_query(params[1], ThreadQuery::BlockDim, Axis::X);
        for (position, variant) in variants.iter().enumerate() {
            let call = |b: &mut Builder| _ = b.inst(Op::Call(variant.function), Type::VOID, &args);
            if position + 1 == variants.len() || variant.mapping != Mapping::WholeRows {
                return call(b);
            }
            let rest = b.math_with(Math::And, row, u64::from(variant.width - 1));
            let suits = b.math_with(Math::Eq, rest, 0);
            b.divert_if(suits, |b| (call(b), b.end(Exit::ret(None, b.loc))).1);
        }
    });
    // The minimal pipeline has no inliner, so simple maps are inlined by force. Other kernels are left to LLVM's inliner,
    // because they must be optimized before they are inlined.
    for id in
        variants.iter().map(|variant| variant.function).chain([block]).filter(|_| unit.work_left == WorkLeft::CleanUp)
    {
        unit.module.functions[id].attributes.inlining.get_or_insert(Inlining::Always);
    }
    block
}

/// Marks the pointers to a block's frames and shared memory as `noalias`. Shared memory is not marked if a callee also
/// reaches it through the record.
fn mark_distinct(unit: &mut Unit, id: FuncId) {
    let body = &unit.module.functions[id].body;
    let shares = body.insts().any(|value| match body[value].op {
        Op::Call(callee) => unit.needs(callee).contains(Needs::SHARES),
        op => matches!(op, Op::CallIndirect(_)),
    });
    let function = &mut unit.module.functions[id];
    // Where LLVM inlines the function, it gives each access a list of all the other `noalias` parameters.
    if function.signature.params.iter().filter(|param| param.noalias).count() > MOST_INLINED_BUFFERS {
        function.attributes.inlining = Some(Inlining::Never);
    }
    if let [.., shared, frames] = &mut function.signature.params[..] {
        (*shared, *frames) = (Param { noalias: !shares, ..*shared }, Param { noalias: true, ..*frames });
    }
}

fn run_fibers(unit: &mut Unit, kernel: &Kernel, is_guarded: bool) -> FuncId {
    let thread = add(unit, kernel, "fiber", &[Type::PTR; 2], |unit, b, params| {
        let args = unpack(unit, b, kernel, params[0], params[1]);
        b.inst(Op::Call(kernel.function), Type::VOID, &args);
    });
    unit.module.functions[thread].attributes.inlining = Some(Inlining::Never);
    let slot_bytes = (2 * unit.split.most_kernel_stack.min(1 << 28)).next_multiple_of(64 << 10);
    add(unit, kernel, "block", &[Type::PTR; 3], |unit, b, params| {
        let guard = b.address(unit.link(if is_guarded { "irc_guard" } else { "irc.no_guard" }));
        let args = [guard, b.address(Symbol::Function(thread)), params[0], params[1], b.int(slot_bytes)];
        unit.call(b, "irc.run_fibers", &args);
    })
}
