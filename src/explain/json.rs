//! Records as JSON Lines. The manual's reference describes the keys.

use super::RemarkSort;
use super::rewrites::ground_name;
use crate::{Diagnostic, Place, Remark, RemarkKind, Rule};
use irc_opt::records::{Derivation, Form, Justification, PassTime, Rewrite, RuleCount, Stage};
use serde::Serialize;

pub fn lines(objects: impl Iterator<Item = impl Serialize>) -> String {
    objects.map(|object| serde_json::to_string(&object).expect("every key is a string") + "\n").collect()
}

/// A record whose `record` key is the name of its variant. A diagnostic has its severity there instead.
#[derive(Serialize)]
#[serde(tag = "record", rename_all = "lowercase")]
pub enum Line<'r> {
    Stage {
        function: &'r str,
        pass: &'static str,
        changed: bool,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        origins: &'r [String],
        before: Option<String>,
        after: String,
    },
    Rewrite {
        function: &'r str,
        pass: &'static str,
        value: &'r str,
        place: &'r Option<Place>,
        before: &'r Form,
        after: &'r Option<Form>,
        steps: Vec<Step<'r>>,
        rivals: &'r [Form],
        #[serde(skip_serializing_if = "Option::is_none")]
        moved: &'r Option<(String, String)>,
    },
    Time {
        pass: &'static str,
        runs: u64,
        seconds: f64,
    },
    Count {
        rule: &'r str,
        fired: u64,
    },
}

#[derive(Serialize)]
pub struct Step<'r> {
    ground: &'r str,
    rule: Option<&'r str>,
    from: &'r Form,
    to: &'r Form,
}

#[derive(Serialize)]
pub struct RemarkLine<'r> {
    #[serde(flatten)]
    diagnostic: &'r Diagnostic,
    sort: &'static str,
    kind: RemarkKind,
    function: &'r str,
    callee: &'r str,
    remains: bool,
}

#[derive(Serialize)]
pub struct RuleLine<'r> {
    rule: &'r str,
    text: String,
    place: &'r Place,
    explores: bool,
}

#[derive(Serialize)]
pub struct PassLine {
    pub pass: &'static str,
    pub summary: &'static str,
}

pub fn remark(remark: &Remark) -> RemarkLine<'_> {
    let Remark { kind, function, callee, remains, diagnostic, .. } = remark;
    RemarkLine { diagnostic, sort: RemarkSort::of(remark).into(), kind: *kind, function, callee, remains: *remains }
}

pub fn stage(stage: &Stage) -> Line<'_> {
    let (before, after) = (stage.before.as_ref().map(ToString::to_string), stage.after.to_string());
    Line::Stage {
        function: &stage.function,
        pass: stage.pass.name(),
        changed: stage.has_changed(),
        origins: &stage.origins,
        before,
        after,
    }
}

fn step(Derivation { ground, from, to, .. }: &Derivation) -> Step<'_> {
    match ground {
        Justification::Rule(name) => Step { ground: "rule", rule: Some(name), from, to },
        other => Step { ground: ground_name(other), rule: None, from, to },
    }
}

pub fn rewrite(
    Rewrite { function, pass, value, place, before, after, steps, rivals, moved, .. }: &Rewrite,
) -> Line<'_> {
    let (pass, steps) = (pass.name(), steps.iter().map(step).collect());
    Line::Rewrite { function, pass, value, place, before, after, steps, rivals, moved }
}

pub fn pass_time(time: &PassTime) -> Line<'_> {
    Line::Time { pass: time.pass.name(), runs: time.runs, seconds: time.time.as_secs_f64() }
}

pub fn rule_count(count: &RuleCount) -> Line<'_> {
    Line::Count { rule: &count.rule, fired: count.count }
}

pub fn rule(rule: &Rule) -> RuleLine<'_> {
    RuleLine { rule: &rule.name, text: rule.text(), place: &rule.place, explores: rule.explores }
}
