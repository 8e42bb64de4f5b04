//! Watches calls, to check their promises or because a shadowed method may have to be evaluated in their place.

use super::code::{FIRST_PARAM, Reg};
use super::machine::{Machine, Mode, State, World};
use super::stop::StopKind;
use super::values::width;
use irc_ir::{Effect, FuncId, Module, OrderedSet, Symbol};
use rustc_hash::FxHashMap;

type Registers = Box<[u64]>;

pub(super) struct Watch {
    function: FuncId,
    /// How many frames there are during the call, and where its own starts.
    depth: usize,
    base: u32,
    /// Memory below this address outlives the call.
    began: u64,
    /// What it has changed so far, if anything.
    changed: Option<Option<Symbol>>,
    /// The enclosing calls have already been told of a write to memory at least this old.
    oldest_change: u64,
    promises: irc_ir::EffectSet,
    /// Whether the method that this overlay shadows is running in its place.
    standing_in: bool,
}

#[derive(Default)]
pub(super) struct Watches {
    pub calls: Vec<Watch>,
    /// What functions that promise `consistent` have returned, by their arguments.
    results: FxHashMap<(FuncId, Registers), Registers>,
    remembered_words: usize,
    /// The overlays whose shadowed methods may stand in for them.
    pub replaceable: OrderedSet<FuncId>,
    /// Those for which they did.
    pub replaced: OrderedSet<FuncId>,
}

impl Watches {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.replaced.clear();
    }

    /// Forgets the calls that are deeper than so many frames.
    pub fn unwind_to(&mut self, depth: usize) {
        self.calls.retain(|watch| watch.depth <= depth);
    }

    pub fn forget_results(&mut self) {
        (self.results, self.remembered_words) = Default::default();
    }

    fn stand_in(&self) -> Option<FuncId> {
        self.calls.iter().rev().find(|watch| watch.standing_in).map(|watch| watch.function)
    }
}

/// Whether a function must tell the machine when it starts and ends.
pub(super) fn is_watched(module: &Module, mode: Mode, id: FuncId) -> bool {
    let function = &module.functions[id];
    match mode {
        Mode::Run => !(function.attributes.promises - Effect::Terminates).is_empty(),
        Mode::Trial => false,
        Mode::Evaluate => function.instance.overlay.is_some() || function.attributes.opaque,
    }
}

fn broken(function: FuncId, effect: Effect, how: impl Into<String>) -> StopKind {
    StopKind::BrokenPromise { function, effect, how: how.into() }
}

fn change_text(module: &Module, symbol: Option<Symbol>) -> String {
    symbol.map_or("it has an effect".into(), |symbol| format!("it writes {}", module.describe_symbol(symbol)))
}

impl State {
    pub fn enter_function(&mut self, module: &Module, function: FuncId) -> Result<(), StopKind> {
        if self.mode == Mode::Evaluate {
            let (instance, opaque) =
                (&module.functions[function].instance, module.functions[function].attributes.opaque);
            if opaque {
                return Err(StopKind::Opaque(function));
            }
            if let Some(overlay) = (!instance.consistent_overlay).then(|| self.watches.stand_in()).flatten() {
                return Err(StopKind::NoStandIn(overlay, "reaches an overlay that is not consistent_overlay"));
            }
            if !self.watches.replaceable.contains(&function) {
                return Ok(());
            }
        }
        let (depth, base, began) = (self.frames.len(), self.base, self.memory.now());
        let promises = module.functions[function].attributes.promises;
        self.watches.calls.push(Watch {
            function,
            depth,
            base,
            began,
            changed: None,
            oldest_change: u64::MAX,
            promises,
            standing_in: false,
        });
        Ok(())
    }

    pub fn leave_function(&mut self, module: &Module, function: FuncId, result: Reg) -> Result<(), StopKind> {
        let depth = self.frames.len();
        self.release_slots(depth);
        while let Some(watch) = self.watches.calls.pop_if(|watch| watch.depth >= depth) {
            let promises = watch.promises;
            match watch.changed {
                Some(_) if watch.standing_in => return Err(StopKind::NoStandIn(watch.function, "has an effect")),
                _ if self.mode != Mode::Run => {}
                Some(symbol) if promises.has(Effect::EffectFreeOnReturn) => {
                    let how = format!("{}, and then returns", change_text(module, symbol));
                    return Err(broken(function, Effect::EffectFreeOnReturn, how));
                }
                _ if promises.has(Effect::Consistent) => self.check_consistent(module, function, result)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn arguments(&self, module: &Module, function: FuncId, base: u32) -> Box<[u64]> {
        let count: u64 = module.functions[function].signature.param_types().map(|ty| width(&module.types, ty)).sum();
        self.registers[(base + FIRST_PARAM) as usize..][..count as usize].into()
    }

    fn check_consistent(&mut self, module: &Module, function: FuncId, result: Reg) -> Result<(), StopKind> {
        const MOST_WORDS: usize = 1 << 18;
        let key = (function, self.arguments(module, function, self.base));
        let result: Box<[u64]> =
            self.window(result, width(&module.types, module.functions[function].result()) as u32).into();
        match self.watches.results.get(&key) {
            Some(earlier) if *earlier != result => {
                return Err(broken(
                    function,
                    Effect::Consistent,
                    "it has returned something else for the same arguments",
                ));
            }
            None if self.watches.remembered_words < MOST_WORDS => {
                self.watches.remembered_words += key.1.len() + result.len() + 8;
                self.watches.results.insert(key, result);
            }
            _ => {}
        }
        Ok(())
    }

    /// Notes a change to memory allocated at address `age`. Zero stands for a global, or for the world outside.
    pub fn note_effect(&mut self, symbol: Option<Symbol>, age: u64) -> Result<(), StopKind> {
        if self.mode == Mode::Evaluate && age == 0 {
            return Err(StopKind::Writes(symbol));
        }
        for watch in
            self.watches.calls.iter_mut().rev().take_while(|watch| age < watch.began && age < watch.oldest_change)
        {
            watch.oldest_change = age;
            if self.mode == Mode::Run && watch.promises.has(Effect::EffectFree) {
                return Err(broken(watch.function, Effect::EffectFree, "it has an effect here"));
            }
            watch.changed.get_or_insert(symbol);
        }
        Ok(())
    }

    /// The promise that a throw breaks by ending the calls that are deeper than so many frames.
    pub fn broken_by_throw(&self, module: &Module, what: &str, depth: usize) -> Option<StopKind> {
        self.watches.calls.iter().rev().take_while(|watch| watch.depth > depth).find_map(|watch| {
            let (function, promises) = (watch.function, watch.promises);
            if promises.has(Effect::Nothrow) {
                return Some(broken(function, Effect::Nothrow, format!("it throws {what}")));
            }
            let returned = self.watches.results.contains_key(&(function, self.arguments(module, function, watch.base)));
            returned.then(|| broken(function, Effect::Consistent, format!("it throws {what} where it returned before")))
        })
    }
}

impl Machine {
    /// Turns a stop into the one to report, or carries on with a shadowed method in place of an overlay that cannot run.
    pub fn recover(&mut self, world: &World, kind: StopKind) -> Result<(), StopKind> {
        let (module, state) = (world.module, &mut self.state);
        match (&kind, state.mode) {
            (StopKind::Threw(what), Mode::Run) => Err(state.broken_by_throw(module, what, 0).unwrap_or(kind)),
            (StopKind::Threw(_), Mode::Evaluate) => {
                Err(state.watches.stand_in().map_or(kind, |id| StopKind::NoStandIn(id, "throws")))
            }
            (StopKind::NoBody(_), Mode::Evaluate) => {
                let calls = &mut state.watches.calls;
                let Some(position) = calls.iter().rposition(|watch| !watch.standing_in) else { return Err(kind) };
                let Some(shadowed) = module.functions[calls[position].function].instance.shadows else {
                    return Err(kind);
                };
                // An overlay that has had an effect is on its way to a throw, whatever it calls next.
                if calls[position].changed.is_some() {
                    return Err(kind);
                }
                calls.truncate(position + 1);
                calls[position].standing_in = true;
                let Watch { function, depth, base, .. } = calls[position];
                state.watches.replaced.insert(function);
                state.release_slots(depth);
                state.frames.truncate(depth);
                state.base = base;
                self.state.pc = self.prepare(world, shadowed, base.into())?.start;
                Ok(())
            }
            _ => Err(kind),
        }
    }
}
