//! A load, in a loop of one block, of what the trip before has stored.

use super::{BUDGET, Plan, Search};
use crate::edit::always_continues;
use irc_analysis::Access;
use irc_ir::{Block, Body, Math, Op, Value};

impl Search<'_> {
    pub(super) fn plan_carried(&mut self, load: Value, access: &Access, block: Block) -> Option<Plan> {
        let body = self.body;
        let &[entry, back] = self.cfg.incoming(block) else { return None };
        let mut before = body[block].insts.iter().take_while(|&&value| value != load);
        if back.from != block || entry.from == block || self.homes[access.location.base] == block {
            return None;
        }
        // The same bytes, as the trip before names them.
        let mut earlier = access.clone();
        for &(index, scale) in access.location.indices.iter().filter(|index| self.homes[index.0] == block) {
            let position = body[block].params.iter().position(|&param| param == index)?;
            let (Math::Add, &[from, step]) = body.as_math(body.edge(back).args[position])? else { return None };
            let step = body.as_bits(step).filter(|_| from == index)? as i64;
            earlier.location.offset = earlier.location.offset.wrapping_add(step.wrapping_mul(scale));
        }
        self.budget = BUDGET;
        let source = self.scan(&earlier, block, self.accesses.in_block(block).len()).ok()??;
        // Passing on what was merely loaded would tie together trips that could otherwise run side by side.
        let is_stored = self.accesses.of(source.after).is_some_and(|other| other.stored.is_some());
        // A store that comes before the load would replace the value of the trip before too soon.
        if !is_stored || !before.all(|&value| value != source.after && always_continues(self.work, body, value)) {
            return None;
        }
        let (mut first_trip, mut pending) = (Vec::new(), vec![body[load].args[0]]);
        while let Some(value) = pending.pop() {
            if self.homes[value] == block {
                let position = body[block].params.iter().position(|&param| param == value);
                (first_trip.len() < 32 && (body[value].op.is_pure() || body[value].op == Op::Param)).then_some(())?;
                first_trip.push((value, position.map(|position| body.edge(entry).args[position])));
                pending.extend(&body[value].args);
            }
        }
        Some(Plan { load, sources: [source].as_slice().into(), missing: Some(entry), first_trip })
    }
}

/// Computes at the end of `block` what `value` will be on the first trip.
pub(super) fn address_on(body: &mut Body, value: Value, first_trip: &[(Value, Option<Value>)], block: Block) -> Value {
    match first_trip.iter().find(|entry| entry.0 == value) {
        None => value,
        Some(&(_, Some(argument))) => argument,
        Some(_) => {
            let mut inst = body[value].clone();
            inst.args.iter_mut().for_each(|arg| *arg = address_on(body, *arg, first_trip, block));
            body.append(block, inst)
        }
    }
}
