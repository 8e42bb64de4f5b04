//! The record of the choice that was made for one instruction.

use crate::egraph::analysis::Classes;
use crate::egraph::canonical::resolve;
use crate::egraph::derivations::Derivations;
use crate::egraph::extract::{DEPTH, Extractor, MOST_FORMS};
use crate::egraph::node::{Head, Node};
use crate::egraph::tracing::{applied, class_form, form, known_as};
use crate::records::{Derivation, Form, Justification, Record, Rewrite};
use egg::Id;
use irc_ir::{Op, Value};

impl<'a> Extractor<'a, '_, '_> {
    /// `own` is the cost of the instruction as it stands, and `chosen` that of what replaces it, if anything does.
    pub(super) fn explain(&mut self, value: Value, class: Id, own: Option<u32>, chosen: Option<u32>) {
        let (graph, cx) = (self.graph, &self.graph.analysis.cx);
        let Some(trace) = &graph.analysis.trace else { return };
        let Some((name, text)) = trace.as_found(value) else { return };
        let (Some(derivations), written) = (self.derivations.take(), trace.written.get(&value)) else { return };
        let (before, mut parts) = (Form { text: text.clone(), cost: own }, Vec::new());
        // What was made for an earlier instruction, and has no label yet, is new to the reader.
        let reused = self.available(class).filter(|&earlier| self.body.label(earlier).is_some());
        let chosen = chosen.map(|cost| if reused.is_some() { 0 } else { cost });
        let after = chosen.map(|cost| Form { cost: Some(cost), ..self.planned(&derivations, class, &mut parts) });
        let is_member = |key: &Node| graph[class].nodes.iter().any(|node| derivations.key(node) == *key);
        let winner = match (&after, reused) {
            (None, _) => written,
            (_, Some(earlier)) => {
                let own = derivations.made.get(&earlier).copied().or(trace.written.get(&earlier));
                own.filter(|node| is_member(&derivations.key(node))).or(parts.first())
            }
            _ => parts.first(),
        };
        let (winner, start) = (winner.map(|node| derivations.key(node)), written.map(|node| derivations.key(node)));
        let is_constant = graph.class(class).constant.is_some();
        let is_goal = |key: &Node| match &start {
            _ if is_constant => key.op().is_constant() || Some(key) == winner.as_ref(),
            Some(start) if reused.is_some() && !is_member(start) => is_member(key),
            _ => Some(key) == winner.as_ref(),
        };
        let mut steps = Vec::new();
        if let Some(after) = &after {
            steps.extend(
                written.into_iter().flat_map(|node| derivations.steps(node, is_goal, parts.get(1..).unwrap_or(&[]))),
            );
            let last = steps.last().map_or(&before, |step: &Derivation| &step.to);
            if steps.is_empty() || (reused.is_some() && !is_constant && last.text != after.text) {
                let ground = match self.body[value].op {
                    Op::Call(_) if is_constant => Justification::KnownResult,
                    Op::Copy => Justification::Folded,
                    _ if is_constant || reused.is_none() => Justification::Folded,
                    _ => Justification::Repeated,
                };
                steps.push(Derivation { ground, from: last.clone(), to: after.clone() });
            }
        }
        let is_rival = |node: &&Node| {
            let key = Some(derivations.key(node));
            matches!(node.head, Head::Op(_)) && key != winner && key != start && !is_constant && reused.is_none()
        };
        let rivals: Vec<&Node> = graph[class].nodes.iter().take(MOST_FORMS).filter(is_rival).collect();
        let mut rivals: Vec<Form> =
            rivals.into_iter().map(|node| Form { cost: self.form_cost(node, DEPTH), ..form(graph, node) }).collect();
        // A form that needs the value itself, such as `(add %r 0)`, was never in the running.
        rivals.retain(|rival| !rival.text.split([' ', ')']).any(|word| word == &**name));
        self.derivations = Some(derivations);
        if after.is_some() || !rivals.is_empty() {
            self.records.push(Record::Rewrite(Rewrite {
                function: cx.name(),
                pass: cx.pass,
                value: name.to_string(),
                place: cx.module.place_in(self.body, self.body[value].loc),
                after: after.or_else(|| Some(before.clone())),
                before,
                steps,
                rivals,
                moved: None,
            }));
        }
    }

    /// What emitting a class would compute. The nodes that it would use go to `parts`, the outermost first.
    fn planned(&self, derivations: &Derivations<'a, '_, '_>, class: Id, parts: &mut Vec<Node>) -> Form {
        const MOST_PARTS: usize = 64;
        let graph = self.graph;
        let node = match self.available(class) {
            _ if graph.class(class).bits().is_some() || parts.len() >= MOST_PARTS => None,
            Some(value) if let Some(label) = self.body.label(value) => {
                parts.push(known_as(graph, class));
                return Form { text: label.to_string(), cost: Some(0) };
            }
            Some(value) => derivations.made.get(&value).copied(),
            None => self.states[usize::from(class)].plan.map(|(_, position)| &graph[class].nodes[position as usize]),
        };
        let Some(node) = node else {
            parts.push(known_as(graph, class));
            return class_form(graph, class, DEPTH);
        };
        parts.push(node.clone());
        applied(
            graph,
            node,
            node.args.iter().map(|&arg| self.planned(derivations, resolve(graph, arg), parts)).collect(),
        )
    }
}
