//! Finding launches, and taking one apart into its kernel, sizes and arguments.

use crate::protocol::{Context, ModuleUnit};
use irc_ir::{Block, Body, FuncId, Geometry, Inst, Math, Module, Op, OrderedMap, Storage, Type, Value};

#[derive(Clone)]
pub(crate) struct Launch {
    pub value: Value,
    pub kernel: FuncId,
    pub sizes: [Value; Op::LAUNCH_SIZES],
    pub state: Option<Value>,
    pub args: Vec<Value>,
}

impl Launch {
    pub fn at(body: &Body, value: Value) -> Option<Self> {
        let Op::Launch(kernel, has_state) = body[value].op else { return None };
        let (sizes, rest) = body[value].args.split_first_chunk()?;
        let (state, args) = rest.split_at(has_state.into());
        Some(Self { value, kernel, sizes: *sizes, state: state.first().copied(), args: args.to_vec() })
    }

    pub fn all_in(body: &Body) -> Vec<Self> {
        body.insts().filter_map(|value| Self::at(body, value)).collect()
    }

    /// Appends to a block a test of whether the launch starts any thread: it is neither empty nor past a limit.
    pub fn test_for_threads(&self, body: &mut Body, block: Block) -> Value {
        let [shared, one] = [Geometry::MAX_SHARED, 1].map(|bits| body.constant(Type::I64, bits));
        let limits = Geometry::MAX_GRID.into_iter().chain(Geometry::MAX_BLOCK).chain([Geometry::MAX_THREADS_PER_BLOCK]);
        let (limits, loc) = (Vec::from_iter(limits.map(|most| body.constant(Type::I64, most))), body[self.value].loc);
        let mut emit = |math, ty, a, b| body.append(block, Inst::new(Op::Math(math), ty, &[a, b], loc));
        let [.., x, y, z, bytes] = self.sizes;
        let plane = emit(Math::Mul, Type::I64, x, y);
        let threads = emit(Math::Mul, Type::I64, plane, z);
        let mut test = emit(Math::Ule, Type::BOOL, bytes, shared);
        for (&size, most) in self.sizes[..Op::LAUNCH_SHARED].iter().chain([&threads]).zip(limits) {
            let last = emit(Math::Sub, Type::I64, size, one);
            let fits = emit(Math::Ult, Type::BOOL, last, most);
            test = emit(Math::And, Type::BOOL, test, fits);
        }
        test
    }

    /// Puts these parts back into the instruction.
    pub fn write(&self, body: &mut Body) {
        body[self.value].op = Op::Launch(self.kernel, self.state.is_some());
        body[self.value].args = self.sizes.iter().chain(&self.state).chain(&self.args).copied().collect();
    }
}

/// Each kernel that is launched, with its launches and the functions that they are in.
pub(crate) fn launches_by_kernel(unit: &ModuleUnit) -> OrderedMap<FuncId, Vec<(FuncId, Launch)>> {
    let mut found = OrderedMap::<_, Vec<_>>::default();
    for host in unit.hosts() {
        for launch in Launch::all_in(&unit.module.functions[host].body) {
            found.entry(launch.kernel).or_default().push((host, launch));
        }
    }
    let functions = &unit.module.functions;
    found.retain(|&kernel, _| !functions[kernel].is_extern() && !functions[kernel].attributes.opaque);
    found
}

/// Whether parameters of these types fit on every device, with room left for hidden ones.
pub(crate) fn parameters_fit(module: &Module, types: impl Iterator<Item = Type>) -> bool {
    const MOST_BYTES: u64 = 4096 - 64;
    let layouts = types.map(|ty| module.types.layout(ty));
    layouts.fold(0, |end: u64, layout| end.next_multiple_of(layout.align.into()) + layout.size) <= MOST_BYTES
}

/// The block of an instruction, and its position there.
pub(crate) fn position_of(body: &Body, value: Value) -> (Block, usize) {
    let mut places = body.blocks.iter().filter_map(|(block, data)| {
        data.insts.iter().rposition(|&inst| inst == value).map(|position| (block, position))
    });
    places.next().unwrap_or((Block::ENTRY, 0))
}

/// Moves an instruction, all that follows it and the block's exit to a new block. Returns the old block and the new.
pub(crate) fn split_before(body: &mut Body, value: Value) -> (Block, Block) {
    let ((block, position), rest) = (position_of(body, value), body.add_block(irc_ir::Name::NONE));
    body[rest].insts = body[block].insts.split_off(position);
    body[rest].exit = std::mem::take(&mut body[block].exit);
    (block, rest)
}

/// Whether the host-device passes have anything to look at.
pub(crate) fn has_two_sides(context: &Context) -> bool {
    context.module.globals.values().any(|global| global.storage == Storage::Device)
        || context.module.functions.keys().any(|id| context.mentions(id).uses_device())
}
