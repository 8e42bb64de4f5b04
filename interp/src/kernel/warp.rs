//! Shuffles: the threads of a warp meet, and each takes the value of another.

use super::super::code::Reg;
use super::schedule::{Failure, Status, Thread, check_together};
use super::taint::Origin;
use irc_ir::ShuffleKind;

/// What a thread brings to a shuffle.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) struct Offer {
    pub kind: ShuffleKind,
    pub value: u64,
    pub operand: u64,
    pub to: Reg,
    pub taint: Option<Origin>,
    /// Just past the shuffle.
    pub pc: u32,
}

/// Runs the shuffle of each warp that waits at one, and returns whether there was any.
pub(super) fn shuffle(first: u32, threads: &mut [Thread]) -> Result<bool, Box<Failure>> {
    let offer = |thread: &Thread| if let Status::AtShuffle(offer) = thread.status { Some(offer) } else { None };
    let mut any = false;
    for (first, warp) in (first..).step_by(ShuffleKind::WARP_SIZE).zip(threads.chunks_mut(ShuffleKind::WARP_SIZE)) {
        if warp.iter().all(|thread| offer(thread).is_none()) || warp.iter().any(|thread| thread.status == Status::Ready)
        {
            continue;
        }
        check_together(first, warp, "threads of one warp do not reach a shuffle together")?;
        let offers: Vec<Option<Offer>> = warp.iter().map(offer).collect();
        for (lane, (thread, own)) in warp.iter_mut().zip(&offers).enumerate() {
            let Some(own) = own else { continue };
            let theirs = offers.get(own.kind.source(lane, own.operand)).copied().flatten();
            thread.receive(own.to, theirs.unwrap_or(*own).value, theirs.map_or(Some(own.pc), |theirs| theirs.taint));
        }
        any = true;
    }
    Ok(any)
}
