//! Keeps the loops that may never end, on NVIDIA's GPUs. `ptxas` assumes that a thread which does nothing visible ends, so it
//! deletes such a loop, or moves a later store above it. A volatile load is visible, and one in 2³² iterations costs little.
//!
//! ```text
//! loop:  …    =>    loop:  %n = add %n, 1
//!                          if %n == 0: load.volatile @irc.progress
//!                          …
//! ```

use super::Unit;
use crate::Target;
use irc_analysis::{Facts, LoopId, Loops, terminates};
use irc_ir::{Behaviour, Block, Body, Cfg, Dominators, Effect, Flags, Math, Name, Op, OrderedSet, Type, Value};

pub(super) fn keep(unit: &mut Unit) {
    let Target::Nvptx64(_) = unit.target else { return };
    for id in unit.functions.clone().into_keys() {
        let function = &unit.module.functions[id];
        let is_promised = function.attributes.promises.has(Effect::Terminates);
        let headers = if is_promised { OrderedSet::default() } else { doubtful_headers(&function.body) };
        if headers.is_empty() {
            continue;
        }
        unit.edit(id, |unit, b| {
            b.split_entry();
            let (counter, progress) =
                (b.variable(Block::ENTRY, Type::I32, Name::NONE), b.address(unit.link("irc.progress")));
            for header in headers {
                let (insts, exit) =
                    (std::mem::take(&mut b.body[header].insts), std::mem::take(&mut b.body[header].exit));
                (b.block, b.loc) = (header, exit.loc);
                let (before, rest) = (b.load(Type::I32, counter), b.new_block());
                let count = b.math_with(Math::Add, before, 1);
                b.store(counter, count);
                let is_early = b.math_with(Math::Ne, count, 0);
                b.leave_if(is_early, rest);
                b.flagged(Op::Load, Flags::VOLATILE, Type::I32, &[progress]);
                b.jump(rest, &[]);
                (b.body[rest].insts, b.body[rest].exit) = (insts, exit);
            }
        });
    }
}

fn doubtful_headers(body: &Body) -> OrderedSet<Block> {
    let (cfg, homes) = (Cfg::new(body), body.homes());
    let dominators = Dominators::new(body, &cfg);
    let (loops, facts) = (Loops::new(body, &cfg, &dominators), Facts::new(body, &cfg, &dominators));
    let is_safe = |id: LoopId| {
        // A store to a different address in each iteration cannot be merged with the others, so it keeps the loop
        // alive.
        let is_visible = |&value: &Value| match body[value].op {
            Op::Store => loops.contains(id, homes[body[value].args[0]]) || body[value].is_volatile(),
            op => op.row().is_convergent || op.row().behaviour == Behaviour::Atomic || body[value].is_volatile(),
        };
        loops.blocks(id).iter().flat_map(|&block| &body[block].insts).any(is_visible)
            || terminates(body, &cfg, &facts, &loops, id)
    };
    let targets =
        |&from: &Block| body[from].exit.successors().filter(|&to| cfg.is_retreating(from, to)).collect::<Vec<_>>();
    let mut headers: OrderedSet<Block> = cfg.order.iter().flat_map(targets).collect();
    headers.retain(|&header| loops.irreducible || !loops.innermost(header).is_some_and(is_safe));
    headers
}
