//! What to record.

use irc_ir::{FuncId, Module};

/// One kind of [`Record`](super::Record).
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
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Topic {
    /// [`Record::Remark`](super::Record::Remark).
    Remarks,
    /// The same, and each call that is kept also says why it was not inlined and which effects it lacks.
    WhyNot,
    /// [`Record::Stage`](super::Record::Stage).
    Stages,
    /// [`Record::Rewrite`](super::Record::Rewrite).
    Rewrites,
    /// [`Record::EGraph`](super::Record::EGraph).
    #[strum(serialize = "e-graphs")]
    EGraphs,
    /// [`Record::PassTime`](super::Record::PassTime).
    Times,
    /// [`Record::RuleCount`](super::Record::RuleCount).
    RuleCounts,
    /// A remark on each check that is left, with the fact that would remove it.
    Checks,
}

/// What to record. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    topics: u8,
    functions: Vec<String>,
}

impl Watch {
    /// Records these topics, in every function.
    pub fn new(topics: impl IntoIterator<Item = Topic>) -> Self {
        let bits = |topic: Topic| {
            1 << topic as u8 | u8::from(matches!(topic, Topic::WhyNot | Topic::Checks)) << Topic::Remarks as u8
        };
        Self { topics: topics.into_iter().fold(0, |all, topic| all | bits(topic)), functions: Vec::new() }
    }

    /// Narrows it to some functions, named without the `@`. A method's name stands for all its instances and copies.
    pub fn only_in(self, functions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { functions: functions.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether a topic is recorded.
    pub fn has(&self, topic: Topic) -> bool {
        self.topics & 1 << topic as u8 != 0
    }

    /// Whether a function of a resolved module is among those that are watched.
    pub(crate) fn covers(&self, module: &Module, id: FuncId) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|name| module.is_named(id, name))
    }

    /// Whether some topic names values, so that their labels must stay put.
    pub(crate) fn needs_labels(&self) -> bool {
        [Topic::Stages, Topic::Rewrites, Topic::EGraphs].into_iter().any(|topic| self.has(topic))
    }
}
