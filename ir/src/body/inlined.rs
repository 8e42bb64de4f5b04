//! Source positions of code that was inlined.

use super::Body;
use crate::{Loc, Name};
use smallvec::SmallVec;

/// A position inside a call that was inlined.
#[derive(Clone, Copy, Debug)]
pub struct InlineSite {
    /// The position in the callee's own source.
    pub origin: Loc,
    /// The name of the function that was inlined.
    pub callee: Name,
    /// The call, which may itself have been inlined.
    pub call: Loc,
}

impl Body {
    /// The position, in this body, of what stood at `loc` in `callee` once that is inlined at `call`.
    pub fn inlined_loc(&mut self, callee: &Body, name: Name, loc: Loc, call: Loc) -> Loc {
        // A deeper chain of inlined calls drops its middle entries, so that inlining a long chain takes linear time.
        const MAX_DEPTH: usize = 8;
        let chain: SmallVec<[InlineSite; MAX_DEPTH]> = callee.inline_chain(loc).take(MAX_DEPTH - 1).collect();
        let outermost =
            InlineSite { origin: callee.origin(chain.last().map_or(loc, |site| site.call)), callee: name, call };
        [outermost].into_iter().chain(chain.into_iter().rev()).fold(call, |call, site| {
            self.inline_sites.push(InlineSite { call, ..site });
            Loc::inlined(self.inline_sites.len() - 1)
        })
    }

    /// Makes the positions of `other` mean the same in this body, which has inlined nothing.
    pub fn inherit_inline_sites(&mut self, other: &Body) {
        self.inline_sites.clone_from(&other.inline_sites);
    }

    /// The inlined calls that a position lies in, innermost first.
    pub fn inline_chain(&self, loc: Loc) -> impl Iterator<Item = InlineSite> {
        let site = |loc: Loc| self.inline_sites.get(loc.inline_site()?).copied();
        std::iter::successors(site(loc), move |inner| site(inner.call))
    }

    /// The position in the source that wrote the instruction, whether or not that was inlined.
    pub fn origin(&self, loc: Loc) -> Loc {
        self.inline_chain(loc).next().map_or(loc, |site| site.origin)
    }
}
