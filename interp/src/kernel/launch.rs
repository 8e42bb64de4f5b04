//! A launch, as the host sees it: arguments go in, the grid runs, and objects come back.

use super::super::machine::{Machine, State, World};
use super::super::memory::{Kind, Pointer};
use super::super::stop::StopKind;
use super::super::values::width;
use super::schedule::Grid;
use super::{Launch, Step};
use irc_ir::{Geometry, Module, Side, Type};

/// An object of the host, and the copy of it that the kernel works on.
struct Lent {
    host: Pointer,
    device: Pointer,
    size: u64,
}

impl State {
    /// Copies an object to the device, unless it is there already.
    fn lend(&mut self, module: &Module, ty: Type, host: Pointer, lent: &mut Vec<Lent>) -> Step<Pointer> {
        if let Some(known) = lent.iter().find(|known| known.host == host) {
            return Ok(known.device);
        }
        let layout = module.types.contents(ty);
        let source = self.memory.check(module, host, layout.size, 1)?;
        self.memory.on(Side::Device, |memory| {
            let device = memory.allocate(Kind::Object, layout)?;
            let target = memory.check(module, device, layout.size, 1)?;
            memory.copy(&target, &source, layout.size as usize);
            lent.push(Lent { host, device, size: layout.size });
            Ok(device)
        })
    }

    fn take_back(&mut self, module: &Module, Lent { host, device, size }: Lent) -> Step {
        let source = self.memory.on(Side::Device, |memory| memory.check(module, device, size, 1))?;
        let target = self.memory.check(module, host, size, 1)?;
        self.memory.copy(&target, &source, size as usize);
        self.memory.release(device);
        Ok(())
    }

    fn grid_for(&mut self, module: &Module, launch: Launch, geometry: Geometry, lent: &mut Vec<Lent>) -> Step<Grid> {
        let mut next = launch.operands + irc_ir::Op::LAUNCH_SIZES as u32;
        let mut state = None;
        if let Some(ty) = launch.state {
            state = Some((ty, self.lend(module, ty, self.pointer(next), lent)?));
            next += 2;
        }
        let mut args = Vec::new();
        for ty in module.functions[launch.kernel].signature.param_types() {
            let count = width(&module.types, ty) as u32;
            if module.types.is_reference(ty) {
                let object = self.lend(module, ty, self.pointer(next), lent)?;
                args.extend([object.address, object.origin]);
            } else {
                args.extend(self.window(next, count));
            }
            next += count;
        }
        Ok(Grid::new(launch.kernel, geometry, args, state))
    }
}

impl Machine {
    /// Runs the launch that the host has paused for.
    pub(in super::super) fn launch(&mut self, world: &mut World) -> Step {
        let Some(launch) = self.state.device.request.take() else { return Ok(()) };
        self.state.device.traffic.launches += 1;
        let sizes = std::array::from_fn(|at| self.state.get(launch.operands + at as u32) as i64);
        let geometry = Geometry::new(sizes).ok_or_else(|| StopKind::Threw("LaunchError".into()))?;
        let outcome = if geometry.is_empty() { Ok(()) } else { self.run_on_device(world, launch, geometry) };
        match (outcome, launch.ok) {
            (Ok(()), ok) => ok.into_iter().for_each(|ok| self.state.set(ok, 1)),
            (Err(StopKind::Threw(_)), Some(ok)) => {
                (self.state.device.failure, self.state.throws.payload) = (None, None);
                self.state.set(ok, 0);
            }
            (Err(StopKind::Threw(_)), None) => return Err(StopKind::Threw("KernelException".into())),
            (Err(other), _) => return Err(other),
        }
        Ok(())
    }

    fn run_on_device(&mut self, world: &mut World, launch: Launch, geometry: Geometry) -> Step {
        let mut lent = Vec::new();
        let grid = self.state.grid_for(world.module, launch, geometry, &mut lent)?;
        self.switch_to(Side::Device);
        let outcome = self.run_grid(world, grid);
        self.switch_to(Side::Host);
        lent.into_iter().try_for_each(|object| self.state.take_back(world.module, object))?;
        outcome
    }

    fn switch_to(&mut self, side: Side) {
        self.state.memory.side = side;
        std::mem::swap(&mut self.code.entries, &mut self.state.device.other_entries);
    }
}
