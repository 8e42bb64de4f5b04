//! The record of the choice that was made for one instruction.

use super::{DEPTH, Extractor, MOST_FORMS};
use crate::egraph::eager::resolve;
use crate::egraph::node::{Head, Node};
use crate::egraph::trace::{applied, class_form, form, label};
use crate::records::{Derivation, Form, Ground, Record, Rewrite, instruction};
use egg::Id;
use irc_ir::Value;

impl<'a> Extractor<'a, '_, '_> {
    /// `own` is the cost of the instruction as it stands, and `chosen` that of what replaces it, if anything does.
    pub(super) fn explain(&mut self, value: Value, class: Id, own: Option<u32>, chosen: Option<u32>) {
        let (graph, Some(name)) = (self.graph, label(self.graph, value)) else { return };
        let (Some(trace), work) = (&graph.analysis.trace, &graph.analysis.work) else { return };
        let (Some(paths), written) = (self.paths.take(), trace.written.get(&value)) else { return };
        let text = written.map_or_else(|| instruction(&work.module, self.body, value), |node| form(graph, node).text);
        let (before, mut parts) = (Form { text, cost: own }, Vec::new());
        let after = chosen.map(|cost| Form { cost: Some(cost), ..self.planned(class, &mut parts) });
        let reused = self.available(class);
        let winner = match (&after, reused) {
            (None, _) => written,
            (_, Some(earlier)) => trace.written.get(&earlier),
            _ => parts.first().copied(),
        };
        let (winner, start) = (winner.map(|node| paths.key(node)), written.map(|node| paths.key(node)));
        let is_member = |key: &Node| graph[class].nodes.iter().any(|node| paths.key(node) == *key);
        let is_constant = graph[class].data.constant.is_some();
        let is_goal = |key: &Node| match &start {
            _ if is_constant => key.op().is_constant() || Some(key) == winner.as_ref(),
            Some(start) if reused.is_some() && !is_member(start) => is_member(key),
            _ => Some(key) == winner.as_ref(),
        };
        let mut steps = Vec::new();
        if let Some(after) = &after {
            steps
                .extend(written.into_iter().flat_map(|node| paths.steps(node, is_goal, parts.get(1..).unwrap_or(&[]))));
            let last = steps.last().map_or(&before, |step: &Derivation| &step.to);
            if steps.is_empty() || (reused.is_some() && !is_constant && last.text != after.text) {
                let ground = if is_constant { Ground::Folded } else { Ground::Repeated };
                steps.push(Derivation { ground, from: last.clone(), to: after.clone() });
            }
        }
        let is_rival = |node: &&Node| {
            let key = Some(paths.key(node));
            matches!(node.head, Head::Op(_)) && key != winner && key != start && !is_constant && reused.is_none()
        };
        let rivals: Vec<&Node> = graph[class].nodes.iter().take(MOST_FORMS).filter(is_rival).collect();
        let rivals: Vec<Form> =
            rivals.into_iter().map(|node| Form { cost: self.form_cost(node, DEPTH), ..form(graph, node) }).collect();
        self.paths = Some(paths);
        if after.is_some() || !rivals.is_empty() {
            self.records.push(Record::Rewrite(Rewrite {
                function: work.name(),
                pass: work.at.0,
                value: name,
                place: work.module.place_in(self.body, self.body[value].loc),
                after: after.or_else(|| Some(before.clone())),
                before,
                steps,
                rivals,
            }));
        }
    }

    /// What emitting a class would compute. The nodes that it would use go to `parts`, the outermost first.
    fn planned(&self, class: Id, parts: &mut Vec<&'a Node>) -> Form {
        let graph = self.graph;
        let earlier = self.available(class).filter(|_| graph[class].data.bits().is_none());
        match (earlier, self.slots[usize::from(class)].plan) {
            (Some(value), _) if let Some(text) = label(graph, value) => Form { text, cost: Some(0) },
            (None, Some((_, position))) if graph[class].data.bits().is_none() => {
                let node = &graph[class].nodes[position as usize];
                parts.push(node);
                applied(graph, node, node.args.iter().map(|&arg| self.planned(resolve(graph, arg), parts)).collect())
            }
            _ => class_form(graph, class, DEPTH),
        }
    }
}
