//! The kinds of record.

use super::dump::Dump;
use super::remark::Remark;
use crate::pass::Pass;
use irc_ir::Place;
use std::sync::Arc;
use std::time::Duration;

/// One thing that the optimizer has to say.
///
/// Stages, rewrites and e-graphs come first, in the order of the work, with a stage after the others of its pass. Then
/// come the remarks, in the order of the source, and then the totals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Record {
    /// A decision about a call, a launch or a copy.
    Remark(Remark),
    /// A pass ran on a function.
    Stage(Stage),
    /// A pass changed a value, or weighed other forms for it.
    Rewrite(Rewrite),
    /// An e-graph, once it was complete.
    EGraph(EGraph),
    /// The time that one pass took in all.
    PassTime(PassTime),
    /// How often a rule fired, if it did.
    RuleCount(RuleCount),
    /// Where [`OptOptions::step_limit`](crate::OptOptions::step_limit) stopped the work, or where that ended.
    LastStep(LastStep),
}

impl Record {
    /// The remark, if it is one.
    pub fn as_remark(&self) -> Option<&Remark> {
        if let Record::Remark(remark) = self { Some(remark) } else { None }
    }

    /// The function that it is about, without the `@`. Totals are about none.
    pub fn function(&self) -> Option<&str> {
        match self {
            Record::Remark(Remark { function, .. })
            | Record::Stage(Stage { function, .. })
            | Record::Rewrite(Rewrite { function, .. })
            | Record::EGraph(EGraph { function, .. }) => Some(function),
            Record::LastStep(step) => step.function.as_deref(),
            Record::PassTime(_) | Record::RuleCount(_) => None,
        }
    }
}

/// A function before a pass, and after that pass and the cleanup that follows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The function's own name, without the `@`. It is unique. If a copy of a kernel `@k` takes over its name, the kernel as it
    /// was written is `k.0`.
    pub function: String,
    /// The pass.
    pub pass: Pass,
    /// If the pass made the function, those that it made it from: one for a copy, and two for a fused kernel.
    pub origins: Vec<String>,
    /// For a copy, the function that it was made from. `None` if the pass made the function in another way.
    pub before: Option<Arc<Dump>>,
    /// The function as the pass left it.
    pub after: Arc<Dump>,
}

impl Stage {
    /// Whether the function's text differs.
    pub fn has_changed(&self) -> bool {
        !self.origins.is_empty() || self.before.as_ref().is_none_or(|before| before.text != self.after.text)
    }
}

/// An expression, in the notation of the rules.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Form {
    /// Such as `(add %x 1)`.
    pub text: String,
    /// Its [cost](crate::Costs). `None` if it was not a candidate, as when one of its operands is not available here.
    pub cost: Option<u32>,
}

/// What became of one value in one pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewrite {
    /// As in [`Stage::function`].
    pub function: String,
    /// The pass.
    pub pass: Pass,
    /// The value's label, with its `%`.
    pub value: String,
    /// Where the source has it.
    pub place: Option<Place>,
    /// Its cost includes that of the operands which nothing else uses.
    pub before: Form,
    /// `None` if the value was removed, and the same as `before` if no other form was cheaper.
    pub after: Option<Form>,
    /// The steps by which the e-graph got from `before` to `after`. It is empty for other passes.
    pub steps: Vec<Derivation>,
    /// The other forms in its e-class, which lost.
    pub rivals: Vec<Form>,
    /// The labels of the block that it left and of the one that it joined, if the pass moved it.
    pub moved: Option<(String, String)>,
}

/// One step of a [`Rewrite`]. It may be about a part of the expression.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Derivation {
    /// Why the two are equal.
    pub ground: Justification,
    /// What was found.
    pub from: Form,
    /// What it equals.
    pub to: Form,
}

/// Why two forms are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Justification {
    /// The rule of this name says so.
    Rule(String),
    /// The operands are constants, or the parts of an aggregate that is at hand.
    Folded,
    /// The known bits and ranges of the operands leave only one result.
    KnownBits,
    /// The callee returns the same constant whenever it returns.
    KnownResult,
    /// The call was run at compile time.
    Evaluated,
    /// The same was computed before.
    Repeated,
}

/// The forms that a pass found equal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EGraph {
    /// As in [`Stage::function`].
    pub function: String,
    /// The pass that built it: `rewrite` or `saturate`.
    pub pass: Pass,
    /// The classes, which refer to each other by position.
    pub classes: Vec<EClass>,
}

/// Forms that have the same value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EClass {
    /// The label of the first value that had it, with its `%`.
    pub value: Option<String>,
    /// Its type, as text.
    pub ty: String,
    /// There is at least one.
    pub nodes: Vec<ENode>,
    /// The simpler class that took its place, with the reason.
    pub becomes: Option<(usize, Option<Justification>)>,
}

/// One form in an [`EClass`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ENode {
    /// Such as `(add %x 1)`. An operand that has neither a label nor a constant is `#1`, `#2` and so on.
    pub text: String,
    /// The class of each operand.
    pub operands: Vec<usize>,
    /// The rule or the fold that added it. `None` if the function was written with it.
    pub ground: Option<Justification>,
}

/// The work of one pass, summed over all threads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PassTime {
    /// The pass.
    pub pass: Pass,
    /// How often it ran.
    pub runs: u64,
    /// The time by the clock.
    pub time: Duration,
}

/// The use of one rule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleCount {
    /// The rule's name.
    pub rule: String,
    /// How often it gave a value a new form.
    pub count: u64,
}

/// The last step that was taken.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LastStep {
    /// How many steps were taken, this one included.
    pub number: u64,
    /// The pass that it was, or was part of.
    pub pass: Pass,
    /// As in [`Stage::function`]. `None` for a pass over the whole module.
    pub function: Option<String>,
    /// The rule or the evaluation, unless the step is the pass itself.
    pub ground: Option<Justification>,
    /// The instruction that was being rewritten.
    pub place: Option<Place>,
}
