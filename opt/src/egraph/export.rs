//! Converts the e-graph to a record.

use super::analysis::Graph;
use super::derivations::Derivations;
use super::node::Node;
use super::tracing::{applied, class_form, label};
use crate::egraph::analysis::Classes;
use crate::records::{EClass, ENode, Form};
use egg::Id;
use rustc_hash::FxHashMap;

pub(super) fn classes(graph: &Graph) -> Vec<EClass> {
    let Some(trace) = &graph.analysis.trace else { return Vec::new() };
    // A class that was replaced at once has no value of its own, so it is named for the instruction that had its node.
    let (derivations, mut authors) = (Derivations::new(graph, trace), FxHashMap::default());
    for (&value, node) in &trace.written {
        authors
            .entry(graph.lookup(derivations.key(node)))
            .and_modify(|first| *first = value.min(*first))
            .or_insert(value);
    }
    let mut ids: Vec<Id> = graph.classes().map(|class| class.id).collect();
    ids.sort();
    let position = |id: Id| ids.partition_point(|&other| other < graph.find(id));
    let operand = |(number, &arg): (usize, &Id)| match graph.class(arg) {
        class if class.name.is_some() || class.constant.is_some() => class_form(graph, arg, 0),
        _ => Form { text: format!("#{number}"), cost: None },
    };
    let node = |node: &Node| ENode {
        text: applied(graph, node, (1..).zip(&node.args).map(operand).collect()).text,
        operands: node.args.iter().map(|&arg| position(arg)).collect(),
        ground: derivations.ground_for(node),
    };
    let class = |&id: &Id| {
        let (data, nodes) = (graph.class(id), &graph[id].nodes);
        EClass {
            value: data.name.or(authors.get(&Some(id)).copied()).and_then(|value| label(graph, value)),
            ty: graph.analysis.cx.module.type_text(data.ty),
            nodes: nodes.iter().map(node).collect(),
            becomes: data
                .forward
                .map(|next| (position(next), nodes.iter().find_map(|node| derivations.ground_against(node)))),
        }
    };
    ids.iter().map(class).collect()
}
