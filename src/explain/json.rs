//! Records as JSON. `docs/command-line.md` describes the keys.

use super::RemarkSort;
use crate::records::{Derivation, Form, Justification, PassTime, Rewrite, RuleCount, Stage};
use crate::{Diagnostic, Remark};
use irc_ir::{Keyword, Note, Place};
use irc_opt::rules::Rule;
use serde_json::{Value, json};

pub fn lines(objects: impl Iterator<Item = Value>) -> String {
    objects.map(|object| format!("{object}\n")).collect()
}

pub fn place(place: Option<&Place>) -> Value {
    place.map_or(Value::Null, |place| json!({ "file": &*place.file, "line": place.line, "column": place.column }))
}

fn notes(notes: &[Note]) -> Value {
    notes.iter().map(|note| json!({ "message": note.message, "place": place(note.place.as_ref()) })).collect()
}

pub fn diagnostic(diagnostic: &Diagnostic) -> Value {
    json!({
        "record": diagnostic.severity.word(),
        "message": diagnostic.message,
        "place": place(diagnostic.place.as_ref()),
        "notes": notes(&diagnostic.notes),
    })
}

pub fn remark(remark: &Remark) -> Value {
    json!({
        "record": "remark",
        "sort": RemarkSort::of(remark).word(),
        "kind": remark.kind.word(),
        "function": remark.function,
        "callee": remark.callee,
        "remains": remark.remains,
        "message": remark.diagnostic.message,
        "place": place(remark.diagnostic.place.as_ref()),
        "notes": notes(&remark.diagnostic.notes),
    })
}

pub fn stage(stage: &Stage) -> Value {
    json!({
        "record": "stage",
        "function": stage.function,
        "pass": stage.pass.name(),
        "changed": stage.has_changed(),
        "before": stage.before.as_ref().map(ToString::to_string),
        "after": stage.after.to_string(),
    })
}

fn form(form: &Form) -> Value {
    json!({ "text": form.text, "cost": form.cost })
}

fn step(step: &Derivation) -> Value {
    let (ground, rule) = match &step.ground {
        Justification::Rule(name) => ("rule", Some(name)),
        other => (super::rewrites::ground_name(other), None),
    };
    json!({ "ground": ground, "rule": rule, "from": form(&step.from), "to": form(&step.to) })
}

pub fn rewrite(rewrite: &Rewrite) -> Value {
    json!({
        "record": "rewrite",
        "function": rewrite.function,
        "pass": rewrite.pass.name(),
        "value": rewrite.value,
        "place": place(rewrite.place.as_ref()),
        "before": form(&rewrite.before),
        "after": rewrite.after.as_ref().map(form),
        "steps": rewrite.steps.iter().map(step).collect::<Value>(),
        "rivals": rewrite.rivals.iter().map(form).collect::<Value>(),
    })
}

pub fn pass_time(time: &PassTime) -> Value {
    json!({ "record": "time", "pass": time.pass.name(), "runs": time.runs, "seconds": time.time.as_secs_f64() })
}

pub fn rule_count(count: &RuleCount) -> Value {
    json!({ "record": "count", "rule": count.rule, "fired": count.count })
}

pub fn rule(rule: &Rule) -> Value {
    json!({ "rule": rule.name, "text": rule.text(), "place": place(Some(&rule.place)), "explores": rule.explores })
}
