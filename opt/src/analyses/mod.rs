//! The analyses of one function's control flow, computed when first asked for and kept until the control flow changes.

mod outline;
mod size;

pub(crate) use outline::Outline;
pub(crate) use size::{InlineCost, frame_size, is_large};

use irc_analysis::Loops;
use irc_ir::{Body, Cfg, Dominators};
use std::sync::OnceLock;

/// Every method takes the body that this cache belongs to. The results borrow only the cache, so a pass can edit
/// instructions while it holds them.
#[derive(Default)]
pub(crate) struct Analyses {
    cfg: OnceLock<Cfg>,
    dominators: OnceLock<Dominators>,
    loops: OnceLock<Loops>,
}

impl Analyses {
    pub fn cfg(&self, body: &Body) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(body))
    }

    pub fn dominators(&self, body: &Body) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(body, self.cfg(body)))
    }

    pub fn loops(&self, body: &Body) -> &Loops {
        self.loops.get_or_init(|| Loops::new(body, self.cfg(body), self.dominators(body)))
    }

    /// All that a loop pass needs, or `None` if the body has no cycle.
    pub fn for_loops(&self, body: &Body) -> Option<(&Cfg, &Dominators, &Loops)> {
        self.cfg(body).has_cycle().then(|| (self.cfg(body), self.dominators(body), self.loops(body)))
    }

    /// Drops the analyses if the control flow has changed. The cleanup does that after each pass that reports a change. A
    /// pass calls it only if it changes the control flow and then needs analyses again.
    pub fn refresh(&mut self, body: &Body) {
        if !self.are_valid_for(body) {
            *self = Self::default();
        }
    }

    /// Compacts the body. The analyses are kept if that leaves its blocks as they were.
    pub fn compact(&mut self, body: &mut Body) {
        match self.cfg.get().filter(|cached| cached.describes(body)) {
            Some(cfg) if cfg.order.iter().copied().eq(body.blocks.keys()) => return body.compact_in(&cfg.order),
            Some(cfg) => body.compact_in(&cfg.order),
            None => body.compact(),
        }
        *self = Self { cfg: Cfg::of_compact(body).into(), ..Self::default() };
    }

    /// Whether what is cached still describes the body.
    pub fn are_valid_for(&self, body: &Body) -> bool {
        self.cfg.get().is_none_or(|cached| cached.describes(body))
    }
}
