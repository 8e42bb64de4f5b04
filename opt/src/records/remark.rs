//! Remarks, and the store that keeps only the last one on each subject.

use crate::pass::Pass;
use irc_ir::{Body, Constant, Diagnostic, FuncId, Loc, OrderedMap};

/// What became of a call, a launch or a copy.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[derive(serde::Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum RemarkKind {
    /// It was run at compile time and replaced by its result, or by its throw.
    Evaluated,
    /// It was not evaluated, and is still there.
    Kept,
    /// It was not evaluated, and was inlined instead.
    Unevaluated,
    /// A check is still there, because nothing decides it.
    Check,
    /// Its callee's body took its place.
    Inlined,
    /// It now calls a copy made for its constant arguments.
    Specialised,
    /// It took the result of an equal call before it.
    Reused,
    /// Nothing used its result, and it did nothing else.
    Removed,
    /// A copy left its loop, or a kernel's work went to the host.
    Moved,
    /// A launch became one with the launch before it.
    Fused,
    /// A launch became a choice between two kernels.
    Split,
    /// A kernel of the `cpu` device runs its threads as the lanes of vectors.
    Vectorized,
    /// A host-device optimization was not safe, or would have passed a budget.
    Refused,
}

impl RemarkKind {
    /// Whether it tells of something that was not done.
    pub fn is_missed(self) -> bool {
        matches!(self, RemarkKind::Kept | RemarkKind::Unevaluated | RemarkKind::Check | RemarkKind::Refused)
    }
}

/// One decision about one call.
#[derive(Clone, Debug)]
pub struct Remark {
    /// What was decided.
    pub kind: RemarkKind,
    /// The function that the call stood in at the time, without the `@`.
    pub function: String,
    /// The function that was called, as messages name it.
    pub callee: String,
    /// Whether it explains an instruction that is still in the result.
    pub remains: bool,
    /// The [`DumpLine::site`](super::DumpLine::site) of the instruction, or zero if it is about a whole function.
    pub site: u64,
    /// The place of the call, and the reasons.
    pub diagnostic: Diagnostic,
}

/// The position of a call, its callee, its constant arguments, and whether the remark is about evaluating it.
type CallKey = (Loc, FuncId, Vec<Constant>, bool);

/// Passes meet the same instruction in each round and in each copy of its function, but it is reported only once.
#[derive(Default)]
pub(crate) struct Remarks {
    calls: OrderedMap<CallKey, Remark>,
    /// The last remark of each host-device pass on each instruction, and its last refusal.
    host_device: OrderedMap<(Loc, u64, Pass, bool), Remark>,
    pub checks: Vec<(Loc, Remark)>,
}

impl Remarks {
    /// Takes in the remarks of function passes, which are all about calls.
    pub fn extend(&mut self, more: Remarks) {
        self.calls.extend(more.calls);
    }

    pub fn record_call(&mut self, loc: Loc, callee: FuncId, args: Vec<Constant>, remark: Remark) {
        let is_about_evaluation = matches!(remark.kind, RemarkKind::Evaluated | RemarkKind::Kept);
        self.calls.insert((loc, callee, args, is_about_evaluation), remark);
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Remark> {
        self.calls.values_mut().chain(self.host_device.values_mut())
    }

    /// A pass that changes an instruction withdraws its own earlier refusal. One that removes it withdraws every
    /// refusal.
    pub fn record_host_device(&mut self, pass: Pass, loc: Loc, remark: Remark, is_gone: bool) {
        let is_refusal = remark.kind == RemarkKind::Refused;
        if !is_refusal {
            self.host_device
                .retain(|&(_, site, by, refused), _| !(refused && site == remark.site && (by == pass || is_gone)));
        }
        self.host_device.insert((loc, remark.site, pass, is_refusal), remark);
    }

    /// The last remark on each call that was kept, by its position and its callee.
    pub fn kept(&self) -> OrderedMap<(Loc, FuncId), (Vec<Constant>, Remark)> {
        let kept = self.calls.iter().filter(|(_, remark)| remark.kind == RemarkKind::Kept);
        kept.map(|((loc, callee, args, _), remark)| ((*loc, *callee), (args.clone(), remark.clone()))).collect()
    }

    /// Corrects the remarks on calls that were kept from evaluation, and that are not in the result after all.
    pub fn note_inlined(&mut self) {
        for remark in self.calls.values_mut().filter(|remark| remark.kind == RemarkKind::Kept && !remark.remains) {
            let message = &mut remark.diagnostic.message;
            if let Some(subject) = message.strip_suffix("kept for run time") {
                (*message, remark.kind) =
                    (format!("{subject}not evaluated, and inlined instead"), RemarkKind::Unevaluated);
            }
        }
    }

    /// Withdraws the remark that an instruction was kept, if it was later removed with its branch or its function.
    pub fn withdraw_stale<'b>(&mut self, bodies: impl Iterator<Item = &'b Body>) {
        let mut surviving = rustc_hash::FxHashSet::default();
        for body in bodies.filter(|_| !self.calls.is_empty() || !self.host_device.is_empty()) {
            let exits = body.blocks.values().map(|block| block.exit.loc);
            for loc in body.insts().map(|value| body[value].loc).chain(exits) {
                let calls = body.inline_chain(loc).map(|site| site.call);
                surviving.extend([loc].into_iter().chain(calls).map(|loc| body.origin(loc)));
            }
        }
        self.calls.retain(|key, remark| remark.kind != RemarkKind::Kept || surviving.contains(&key.0));
        self.host_device.retain(|key, remark| !remark.remains || surviving.contains(&key.0));
    }

    pub fn into_sorted(self) -> Vec<Remark> {
        let calls = self.calls.into_iter().map(|(key, remark)| (key.0, remark));
        let mut all: Vec<_> =
            calls.chain(self.host_device.into_iter().map(|(key, remark)| (key.0, remark))).chain(self.checks).collect();
        all.sort_by_key(|entry| entry.0);
        all.into_iter().map(|entry| entry.1).collect()
    }
}
