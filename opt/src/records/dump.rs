//! A function at one moment.

use irc_analysis::Summaries;
use irc_ir::{Block, Body, EffectSet, EntityRef, FuncId, Loc, Module, Op, Place, print_excerpt};
use rustc_hash::FxBuildHasher;
use std::fmt;
use std::hash::BuildHasher;

/// A function's text, in which values and blocks keep their labels from pass to pass. It displays as a whole module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// What the function mentions: structs, globals, callees as `extern`s, and kernels.
    pub declarations: String,
    /// The function, from its header to its closing brace.
    pub text: String,
    /// One entry for each line of `text`.
    pub lines: Vec<DumpLine>,
    /// The first is the entry, and the others are in reverse postorder.
    pub blocks: Vec<DumpBlock>,
}

/// What is known of one line of a [`Dump`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DumpLine {
    /// Where the source has the instruction.
    pub place: Option<Place>,
    /// For a call, the effects that the callee is known to have.
    pub callee_effects: Option<EffectSet>,
    /// Tells apart the inlined copies of one instruction. The [`Remark`](super::Remark)s on it have the same.
    pub site: u64,
    callee: Option<FuncId>,
}

/// One block of a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DumpBlock {
    /// Its lines, from the label to the exit.
    pub lines: std::ops::Range<usize>,
    /// The positions of the blocks that its exit leads to.
    pub successors: Vec<usize>,
}

pub(crate) fn site_of(body: &Body, loc: Loc) -> u64 {
    let calls = body.inline_chain(loc).map(|site| site.call);
    FxBuildHasher.hash_one(Vec::from_iter([loc].into_iter().chain(calls).map(|loc| body.origin(loc))))
}

impl Dump {
    /// A function as it is, with labels of its own.
    #[doc(hidden)]
    pub fn of(module: &Module, id: FuncId) -> Self {
        Self::new(module, id, &mut module.functions[id].body.clone())
    }

    pub(crate) fn new(module: &Module, id: FuncId, body: &mut Body) -> Self {
        body.pin_labels(module);
        let excerpt = print_excerpt(module, id, body);
        let at = |loc| DumpLine { place: module.place_in(body, loc), site: site_of(body, loc), ..DumpLine::default() };
        // The printer may name some constants at the top of the first block.
        let named = excerpt.function.lines().count().saturating_sub(body.size() + body.blocks.len() + 2);
        let (mut lines, mut blocks) = (vec![at(module.functions[id].loc)], Vec::new());
        for (block, data) in body.blocks.iter() {
            let start = lines.len();
            lines.resize_with(start + 1 + if block == Block::ENTRY { named } else { 0 }, DumpLine::default);
            lines.extend(data.insts.iter().map(|&value| match body[value].op {
                Op::Call(callee) => {
                    let callee_effects = Some(module.functions[callee].attributes.promises);
                    DumpLine { callee_effects, callee: Some(callee), ..at(body[value].loc) }
                }
                _ => at(body[value].loc),
            }));
            lines.push(at(data.exit.loc));
            let successors = data.exit.successors().map(EntityRef::index).collect();
            blocks.push(DumpBlock { lines: start..lines.len(), successors });
        }
        lines.push(DumpLine::default());
        Self { declarations: excerpt.declarations, text: excerpt.function, lines, blocks }
    }

    /// Brings a dump up to date that was made before any effects were inferred.
    pub(crate) fn learn_effects(&mut self, summaries: &Summaries) {
        self.lines.iter_mut().for_each(|line| line.callee_effects = line.callee.map(|id| summaries[id].effects));
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.declarations, if self.declarations.is_empty() { "" } else { "\n" }, self.text)
    }
}
