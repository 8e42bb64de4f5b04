//! The e-graph as Graphviz: a box for each class, with its nodes in it.

use super::knowledge::Graph;
use super::trace::{applied, label};
use crate::records::Form;
use std::fmt::Write;

/// Text as a string that Graphviz shows as it is.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '&' => "&amp;".into(),
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER.into(),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub(super) fn dot(graph: &Graph) -> String {
    let work = &graph.analysis.work;
    let mut out = format!("digraph {} {{\n  compound=true\n  node [shape=box, style=rounded]\n", quoted(&work.name()));
    let mut classes: Vec<_> = graph.classes().collect();
    classes.sort_by_key(|class| class.id);
    let mut edges = String::new();
    for class in classes {
        let (id, name) = (class.id, class.data.name.and_then(|value| label(graph, value)));
        let title =
            format!("{}{}", name.map_or(String::new(), |name| name + ": "), work.module.type_text(class.data.ty));
        _ = writeln!(out, "  subgraph cluster_{id} {{\n    style=dotted\n    label={}", quoted(&title));
        for (position, node) in class.nodes.iter().enumerate() {
            let holes = (1..=node.args.len()).map(|number| Form { text: format!("#{number}"), cost: None });
            _ = writeln!(out, "    n{id}_{position} [label={}]", quoted(&applied(graph, node, holes.collect()).text));
            for (number, arg) in (1..).zip(node.args.iter().map(|&arg| graph.find(arg))) {
                let head = if arg == id { String::new() } else { format!(", lhead=cluster_{arg}") };
                _ = writeln!(edges, "  n{id}_{position} -> n{arg}_0 [label={number}{head}]");
            }
        }
        out.push_str("  }\n");
        if let Some(next) = class.data.forward.map(|next| graph.find(next)) {
            let ends = format!("ltail=cluster_{id}, lhead=cluster_{next}");
            _ = writeln!(edges, "  n{id}_0 -> n{next}_0 [label=\"becomes\", style=dashed, {ends}]");
        }
    }
    out + &edges + "}\n"
}
