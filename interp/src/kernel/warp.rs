//! Shuffles and votes: the threads of a warp meet, and exchange values.

use super::super::code::Reg;
use super::order::Order;
use super::schedule::{Failure, Status, Thread, check_together};
use super::taint::Origin;
use irc_ir::{Keyword, ShuffleKind, Vote};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) enum Exchange {
    Shuffle(ShuffleKind),
    Vote(Vote),
}

impl Exchange {
    pub fn word(self) -> &'static str {
        match self {
            Exchange::Shuffle(kind) => kind.word(),
            Exchange::Vote(vote) => vote.word(),
        }
    }
}

/// What a thread brings to a shuffle.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) struct Offer {
    pub exchange: Exchange,
    pub value: u64,
    pub operand: u64,
    pub to: Reg,
    pub taint: Option<Origin>,
    /// Just past the shuffle.
    pub pc: u32,
}

fn count(vote: Vote, offers: &[Option<Offer>]) -> u64 {
    let bits = offers.iter().enumerate().filter_map(|(lane, offer)| Some((*offer)?.value << lane));
    match vote {
        Vote::Any => bits.clone().any(|bit| bit != 0).into(),
        Vote::All => bits.clone().all(|bit| bit != 0).into(),
        Vote::Ballot => bits.sum(),
    }
}

/// Runs the shuffle or the vote of each warp that waits at one, and returns whether there was any.
pub(super) fn shuffle(first: u32, threads: &mut [Thread]) -> Result<bool, Box<Failure>> {
    let offer = |thread: &Thread| if let Status::AtShuffle(offer) = thread.status { Some(offer) } else { None };
    let mut any = false;
    for (first, warp) in (first..).step_by(ShuffleKind::WARP_SIZE).zip(threads.chunks_mut(ShuffleKind::WARP_SIZE)) {
        if warp.iter().all(|thread| offer(thread).is_none()) || warp.iter().any(|thread| thread.status == Status::Ready)
        {
            continue;
        }
        check_together(first, warp, "threads of one warp do not reach a shuffle or a vote together")?;
        let offers: Vec<Option<Offer>> = warp.iter().map(offer).collect();
        for (lane, (thread, own)) in warp.iter_mut().zip(&offers).enumerate() {
            let Some(own) = own else { continue };
            let (value, taint) = match own.exchange {
                Exchange::Shuffle(kind) => {
                    let theirs = offers.get(kind.source(lane, own.operand)).copied().flatten();
                    theirs.map_or((own.value, Some(own.pc)), |theirs| (theirs.value, theirs.taint))
                }
                Exchange::Vote(vote) => (count(vote, &offers), offers.iter().flatten().find_map(|offer| offer.taint)),
            };
            thread.receive(own.to, value, taint);
        }
        Order::exchange(warp.iter_mut().map(|thread| &mut thread.clock));
        any = true;
    }
    Ok(any)
}
