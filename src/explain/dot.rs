//! E-graphs as Graphviz: a box for each class, with its nodes in it.

use super::rewrites::ground_name;
use super::style::item;
use crate::Record;
use crate::render::harmless;
use irc_ir::OrderedSet;
use irc_opt::records::{EClass, EGraph, ENode, Justification};
use std::fmt::Write;

/// The e-graphs among the records, as one Graphviz file. Of each function it has the first, and those later ones in
/// which something was found. It needs [`Topic::EGraphs`](crate::Topic::EGraphs).
pub fn graphviz(records: &[Record]) -> String {
    let mut out = String::from(
        "digraph irc {\n  graph [compound=true, fontname=monospace]\n  edge [fontname=monospace, fontsize=11]\n  \
         node [fontname=monospace, shape=box, style=\"rounded,filled\", fillcolor=white]\n",
    );
    let graphs = records.iter().filter_map(|record| if let Record::EGraph(one) = record { Some(one) } else { None });
    let (mut functions, mut shown) = (OrderedSet::default(), Vec::<&EGraph>::new());
    for graph in graphs.filter(|graph| !graph.classes.is_empty()) {
        let is_repeat = || shown.iter().any(|old| old.function == graph.function && old.classes == graph.classes);
        let has_news = graph.classes.iter().any(|class| class.nodes.len() > 1 || class.becomes.is_some());
        if functions.insert(&graph.function) || (has_news && !is_repeat()) {
            write_graph(&mut out, shown.len(), graph);
            shown.push(graph);
        }
    }
    out + "}\n"
}

/// Lines as a string that Graphviz shows as it is.
fn quoted<'t>(lines: impl IntoIterator<Item = &'t str>) -> String {
    const LONGEST: usize = 200;
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '&' => "&amp;".into(),
        _ => harmless(letter).into(),
    };
    let line = |text: &str| {
        let cut = text.chars().nth(LONGEST).map(|_| '…');
        text.chars().take(LONGEST).chain(cut).map(escape).collect::<String>()
    };
    format!("\"{}\"", lines.into_iter().map(line).collect::<Vec<_>>().join("\\n"))
}

/// A constant or a value from outside the graph is written in its users, and needs no box.
fn is_plain(class: &EClass) -> bool {
    matches!(&class.nodes[..], [only] if only.operands.is_empty() && !only.text.starts_with('('))
}

fn write_graph(out: &mut String, number: usize, EGraph { function, pass, classes, .. }: &EGraph) {
    let title = format!("{} in {pass}", item(function));
    _ = writeln!(out, "  subgraph cluster_{number} {{\n    graph [label={}, color=gray]", quoted([&*title]));
    let operands: OrderedSet<usize> =
        classes.iter().flat_map(|class| &class.nodes).flat_map(|node| &node.operands).copied().collect();
    // The intermediate constants that a rule computes are hidden, since its result shows them.
    let is_scratch = |id: usize| {
        let (class, is_used) = (&classes[id], operands.contains(&id));
        !is_used && class.value.is_none() && matches!(class.becomes, Some((_, Some(Justification::Folded))))
    };
    let shown = (0..classes.len()).filter(|&id| !is_scratch(id));
    let targets: OrderedSet<usize> = shown.filter_map(|id| Some(classes[id].becomes.as_ref()?.0)).collect();
    let is_drawn = |id: usize| targets.contains(&id) || !(is_plain(&classes[id]) || is_scratch(id));
    let mut edges = String::new();
    for (id, class) in classes.iter().enumerate().filter(|&(id, _)| is_drawn(id)) {
        let title = class.value.as_ref().map_or(class.ty.clone(), |value| format!("{value}: {}", class.ty));
        let (own, style) = (format!("{number}_{id}"), "style=\"rounded,filled\", color=\"#dde5f5\"");
        _ = writeln!(out, "    subgraph cluster_{own} {{\n      graph [label={}, {style}]", quoted([&*title]));
        for (position, ENode { text, operands, ground, .. }) in class.nodes.iter().enumerate() {
            let ground = ground.as_ref().filter(|_| !operands.is_empty()).map(|by| format!("by {}", ground_name(by)));
            let label = quoted([Some(&**text), ground.as_deref()].into_iter().flatten());
            _ = writeln!(out, "      n{own}_{position} [label={label}]");
            for (place, &operand) in (1..).zip(operands).filter(|&(_, &id)| !is_plain(&classes[id])) {
                let head = if operand == id { String::new() } else { format!(", lhead=cluster_{number}_{operand}") };
                _ = writeln!(edges, "    n{own}_{position} -> n{number}_{operand}_0 [label={place}{head}]");
            }
        }
        out.push_str("    }\n");
        if let Some((next, ground)) = class.becomes.as_ref().filter(|next| next.0 != id) {
            let (label, ends) = (
                ground.as_ref().map_or("becomes", ground_name),
                format!("ltail=cluster_{own}, lhead=cluster_{number}_{next}"),
            );
            _ = writeln!(edges, "    n{own}_0 -> n{number}_{next}_0 [label={}, style=dashed, {ends}]", quoted([label]));
        }
    }
    _ = writeln!(out, "{edges}  }}");
}
