//! The instructions that several threads run together. None of them waits for a thread that has exited.

use super::{Status, Thread, WARP_SIZE, malformed};
use crate::error::Result;
use crate::memory::JUNK;
use crate::ptx::{Instruction, Opcode};

impl<'l> Thread<'l> {
    fn waits_at(&self) -> Option<&'l Instruction> {
        if let Status::Waiting(inst) = self.status { Some(inst) } else { None }
    }

    fn is_live(&self) -> bool {
        !matches!(self.status, Status::Exited)
    }
}

fn is_for_warp(inst: &Instruction) -> bool {
    inst.opcode != Opcode::Barrier || inst.has("warp")
}

/// Lets go the threads of a block whose partners have all come.
pub(super) fn release(threads: &mut [Thread]) -> Result {
    for warp in threads.chunks_mut(WARP_SIZE) {
        (0..warp.len()).try_for_each(|lane| release_warp(warp, lane).map_err(|error| warp[lane].locate(error)))?;
    }
    if threads.iter().any(|thread| matches!(thread.status, Status::Running)) {
        return Ok(());
    }
    release_barrier(threads.iter_mut().filter(|thread| thread.is_live()).collect())
}

fn release_barrier(threads: Vec<&mut Thread>) -> Result {
    let Some(first) = threads.first().and_then(|thread| thread.waits_at()) else { return Ok(()) };
    let mut truths = 0;
    for (thread, inst) in threads.iter().filter_map(|thread| Some((thread, thread.waits_at()?))) {
        if is_for_warp(inst)
            || (!std::ptr::eq(inst, first) && (inst.has("aligned") || inst.modifiers != first.modifiers))
        {
            return Err(
                thread.locate(malformed(&format!("it waits for ever, as another waits at line {}", first.line)))
            );
        }
        truths += inst.operands.get(2).map_or(Ok(0), |predicate| thread.get(predicate))?;
    }
    let needed = if first.has("and") { threads.len() as u64 } else { 1 };
    let result = if first.has("popc") { truths } else { (truths >= needed).into() };
    for thread in threads {
        if let Some(inst) = thread.waits_at().filter(|inst| inst.has("red")) {
            thread.set(&inst.operands[0], result)?;
        }
        thread.status = Status::Running;
    }
    Ok(())
}

/// Runs the instruction that `lane` waits at, if all the lanes in its mask wait at one like it.
fn release_warp(warp: &mut [Thread], lane: usize) -> Result {
    let Some(first) = warp[lane].waits_at().filter(|inst| is_for_warp(inst)) else { return Ok(()) };
    let mask_of = |thread: &Thread, inst: &Instruction| {
        thread.get(&inst.operands[inst.operands.len() - 1]).map(|mask| mask as u32)
    };
    let mask = mask_of(&warp[lane], first)?;
    if mask >> lane & 1 == 0 {
        return Err(malformed("the thread is not in its own mask"));
    }
    let (mut members, mut values) = (Vec::new(), [None; WARP_SIZE]);
    for thread in warp.iter().filter(|thread| mask >> thread.lane & 1 == 1 && thread.is_live()) {
        let is_alike = |inst: &&Instruction| inst.opcode == first.opcode && inst.modifiers == first.modifiers;
        let Some(inst) = thread.waits_at().filter(is_alike) else { return Ok(()) };
        if mask_of(thread, inst)? != mask {
            return Ok(());
        }
        values[thread.lane] = inst.operands.get(1).map(|value| thread.get(value)).transpose()?;
        members.push((thread.lane, inst));
    }
    for (lane, inst) in members {
        let thread = &mut warp[lane];
        match inst.opcode {
            Opcode::Shuffle => shuffle(thread, inst, &values)?,
            Opcode::Vote => thread.set(&inst.operands[0], vote(inst, &values))?,
            _ => {}
        }
        thread.status = Status::Running;
    }
    Ok(())
}

fn vote(inst: &Instruction, values: &[Option<u64>]) -> u64 {
    let ballot = values.iter().rfold(0, |bits, value| bits << 1 | value.unwrap_or(0));
    match inst.modifiers.last() {
        Some(&"all") => (!values.contains(&Some(0))).into(),
        Some(&"any") => (ballot != 0).into(),
        _ => ballot,
    }
}

fn shuffle(thread: &mut Thread, inst: &Instruction, values: &[Option<u64>]) -> Result {
    let (lane, operand, packed) =
        (thread.lane as i64, thread.get(&inst.operands[2])? as i64 & 31, thread.get(&inst.operands[3])? as i64);
    let segment = packed >> 8 & 31;
    let limit = lane & segment | packed & 31 & !segment;
    let source = match inst.modifiers.last() {
        Some(&"up") => Some(lane - operand).filter(|&source| source >= limit),
        Some(&"down") => Some(lane + operand).filter(|&source| source <= limit),
        Some(&"bfly") => Some(lane ^ operand).filter(|&source| source <= limit),
        _ => Some(lane & segment | operand & !segment).filter(|&source| source <= limit),
    };
    let value = values[source.unwrap_or(lane) as usize].unwrap_or(u64::from_le_bytes([JUNK; 8]));
    let mut results = inst.operands[0].members().iter().zip([value, source.is_some().into()]);
    results.try_for_each(|(target, bits)| thread.set(target, bits))
}
