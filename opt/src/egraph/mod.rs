//! The e-graph behind the `rewrite` and `saturate` passes.
//!
//! Instructions that are pure and cannot fail become nodes. The others, which Cranelift calls the skeleton, keep their
//! places and are leaves of the graph. [`build`](build()) adds the instructions, [`eager`] or [`saturate`] applies the
//! rules, and [`extract`] replaces each instruction by the cheapest form that can be computed where it stands. What has not
//! changed since the last run is left out; see [`sleepers`].

mod analysis;
mod build;
mod canonical;
mod class;
mod derivations;
mod eager;
mod export;
mod extract;
mod flags;
mod node;
mod regions;
mod saturate;
mod search;
mod sleepers;
mod trace;
mod tracing;
mod vector;

use crate::protocol::FunctionUnit;
use crate::records::{EGraph, Record, Topic};
use analysis::{ClassAnalysis, Graph};
use build::build;
use egg::Runner;
use irc_ir::Body;
use regions::{Region, for_each_region};
use sleepers::Sleepers;

pub(crate) fn rewrite_eagerly(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    for_each_region(body, analyses, |body, region| {
        let mut graph = Graph::new(ClassAnalysis::new(cx, body));
        let sleepers = region.is_whole().then(|| Sleepers::new(body));
        build(&mut graph, body, region, sleepers) | write_back(graph, body, region)
    })
}

pub(crate) fn rewrite_by_saturation(FunctionUnit { cx, body, analyses }: &mut FunctionUnit) -> bool {
    for_each_region(body, analyses, |body, region| {
        let mut runner = Runner::new(ClassAnalysis::new(cx, body));
        let cut = build(&mut runner.egraph, body, region, None);
        runner.egraph.analysis.cx.loc = irc_ir::Loc::NONE;
        write_back(saturate::saturate(runner), body, region) | cut
    })
}

fn write_back(graph: Graph, body: &mut Body, region: &mut Region) -> bool {
    let cx = &graph.analysis.cx;
    if cx.is_aborted {
        region.close(&graph, body);
        return false;
    }
    let picture = || Record::EGraph(EGraph { function: cx.name(), pass: cx.pass, classes: export::classes(&graph) });
    let picture = cx.watches(Topic::EGraphs).then(picture);
    let (changed, records) = extract::extract(&graph, body, region);
    region.close(&graph, body);
    graph.analysis.cx.outcome.log.records.extend(picture.into_iter().chain(records));
    changed
}
