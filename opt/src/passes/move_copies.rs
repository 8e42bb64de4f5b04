//! Code motion for copies between host and device.
//!
//! A copy is hoisted before its loop if its source and target stay equal after the first iteration. It is sunk after
//! the loop if nothing in the loop reads its target, so that only the last iteration's copy matters.
//!
//! ```text
//! loop:  to_device %d, %h, %n            to_device %d, %h, %n
//!        launch @step …           =>     loop:  launch @step …
//!        to_host %r, %e, %n              to_host %r, %e, %n
//! ```

use crate::edit::{preheader, split_edges};
use crate::host_device::{Decision, HostFunction, Obstacle};
use crate::protocol::{Context, FunctionPass, FunctionUnit, ModuleUnit};
use crate::records::RemarkKind;
use irc_analysis::{LoopId, Loops};
use irc_ir::{Effect, FuncId, Op, Value};

#[derive(Clone, Copy)]
enum Destination {
    Before,
    After,
}

/// `preparation` rotates loops and hoists the operands of copies, after which the first copy of a loop is certain to run.
pub(super) fn run(unit: &mut ModuleUnit, preparation: &[FunctionPass]) -> bool {
    const MOST_MOVES: usize = 200;
    let mut changed = false;
    for id in unit.hosts() {
        if !copies_in_loop(unit, id) {
            continue;
        }
        unit.with_function(id, |host| preparation.iter().for_each(|&pass| _ = host.run(pass)));
        changed |= (0..MOST_MOVES).take_while(|_| move_one(unit, id)).count() > 0;
    }
    changed
}

fn copies_in_loop(context: &Context, id: FuncId) -> bool {
    let body = &context.module.functions[id].body;
    let is_copy = |&value: &Value| matches!(body[value].op, Op::ToDevice | Op::ToHost);
    context.analyses(id).for_loops(body).is_some_and(|(_, _, loops)| {
        body.blocks.iter().any(|(block, data)| loops.innermost(block).is_some() && data.insts.iter().any(is_copy))
    })
}

fn move_one(unit: &mut ModuleUnit, id: FuncId) -> bool {
    let host = HostFunction::new(unit, id);
    let loops = unit.analyses(id).loops(host.body);
    let (mut decisions, mut chosen) = (Vec::new(), None);
    for &copy in host.transfers.keys().filter(|_| !loops.irreducible) {
        let Some(around) = loops.innermost(host.homes[copy]) else { continue };
        match (CopyInLoop { host: &host, loops, around, copy }).destination() {
            Ok(destination) => {
                let (outcome, reason) = match destination {
                    Destination::Before => {
                        ("moved before its loop", "in later iterations its source and target are already equal")
                    }
                    Destination::After => ("moved after its loop", "nothing in the loop looks at what it writes"),
                };
                decisions.push(Decision::done(copy, RemarkKind::Moved, outcome, reason));
                chosen = Some((copy, around, destination));
                break;
            }
            Err(obstacle) => decisions.push(Decision::refused(copy, "stays in its loop", obstacle)),
        }
    }
    drop(host);
    decisions.into_iter().for_each(|decision| unit.announce(id, decision));
    let Some((copy, around, destination)) = chosen else { return false };
    unit.edit_with(id, |FunctionUnit { body, analyses, .. }| {
        let (cfg, loops) = (analyses.cfg(body), analyses.loops(body));
        let places = match destination {
            Destination::Before => vec![preheader(body, cfg, loops, around)],
            Destination::After => {
                loops.exits(body, around).into_iter().map(|exit| split_edges(body, &[exit])).collect()
            }
        };
        places.into_iter().for_each(|block| _ = body.append(block, body[copy].clone()));
        body.retain_insts(|value| value != copy);
    });
    unit.commit();
    true
}

/// A copy in the innermost loop around it.
struct CopyInLoop<'a> {
    host: &'a HostFunction<'a>,
    loops: &'a Loops,
    around: LoopId,
    copy: Value,
}

impl CopyInLoop<'_> {
    fn is_invariant(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| !self.loops.contains(self.around, self.host.homes[value]))
    }

    fn destination(&self) -> Result<Destination, Obstacle> {
        if !self.is_invariant(&self.host.body[self.copy].args) {
            return Err(Obstacle::plain("its operands are computed in the loop"));
        }
        let Some(early) = self.against_hoisting() else { return Ok(Destination::Before) };
        self.against_sinking().map_or(Ok(Destination::After), |late| Err(early.and(late)))
    }

    fn against_hoisting(&self) -> Option<Obstacle> {
        let (host, header) = (self.host, self.loops[self.around].header);
        let (copy, position) = (&host.transfers[&self.copy], host.position(self.copy));
        if host.homes[self.copy] != header {
            return Some(Obstacle::plain("it may not run in the first iteration"));
        }
        for &earlier in &host.body[header].insts[..position] {
            if host.reads(earlier, &copy.target) || host.writes(earlier, &copy.target) {
                return Some(host.obstacle(earlier, "may use its target before it"));
            }
            if host.writes(earlier, &copy.source) {
                return Some(host.obstacle(earlier, "may change its source before it"));
            }
            if !host.continues(earlier) {
                return Some(host.obstacle(earlier, "may keep it from running"));
            }
        }
        let is_entry = |edge: irc_ir::EdgeRef| !self.loops.contains(self.around, edge.from);
        host.last_change(copy, (header, 0), |other| host.repeats(other, copy), is_entry)
    }

    fn against_sinking(&self) -> Option<Obstacle> {
        let (host, copy) = (self.host, &self.host.transfers[&self.copy]);
        let (insts, outlives) = (self.loops.blocks(self.around).iter(), host.outlives(&copy.target));
        for &other in insts.flat_map(|&block| &host.body[block].insts).filter(|&&other| other != self.copy) {
            if host.reads(other, &copy.target) || host.writes(other, &copy.target) {
                return Some(host.obstacle(other, "may use its target within the loop"));
            }
            if outlives && host.may_throw(other) && !self.throws_only_at_first(other) {
                return Some(host.obstacle(other, "may throw, and its target can be seen after that"));
            }
        }
        self.loops.exits(host.body, self.around).into_iter().find_map(|exit| {
            if !host.dominators.dominates(host.homes[self.copy], exit.from) {
                return Some(Obstacle::plain("the loop may end without it"));
            }
            let end = (exit.from, host.body[exit.from].insts.len());
            host.last_change(copy, end, |other| other == self.copy, |_| false)
        })
    }

    /// Whether it is a launch that can fail only by its sizes, and so before the copy has ever run.
    fn throws_only_at_first(&self, value: Value) -> bool {
        self.host.launches.get(&value).is_some_and(|(launch, _)| {
            self.host.has(launch.kernel, Effect::Nothrow)
                && self.is_invariant(&launch.sizes)
                && self.host.precedes(value, self.copy)
        })
    }
}
