//! Equality saturation with egg's `Runner`, on the same rules as the eager driver and a few more.

use super::analysis::{ClassAnalysis, Graph};
use super::canonical::canonical;
use super::eager::{count_firing, instantiate};
use super::node::Node;
use super::search::{Match, search};
use super::tracing;
use crate::egraph::analysis::Classes;
use crate::records::Justification;
use crate::rules::Matcher;
use egg::{Applier, Id, PatternAst, Rewrite, Runner, SearchMatches, Searcher, Subst, Symbol, Var};
use std::sync::Arc;
use std::time::Duration;

const ITERATIONS: usize = 5;
/// How many nodes the graph may have: a multiple of its size, and an allowance for small functions.
const GROWTH: usize = 5;
const ALLOWANCE: usize = 1000;
/// The most nodes of one class at which a rule is tried, and the most matches that are used.
const MOST_PER_CLASS: usize = 12;

/// One rule. Its variables stand for types and fields as well as classes, which a [`Subst`] cannot hold, so the
/// searcher reports only the class and the applier finds the match again.
#[derive(Clone)]
struct RuleRewrite {
    matcher: Arc<Matcher>,
    position: usize,
    most_nodes: usize,
}

impl RuleRewrite {
    fn matches(&self, graph: &Graph, class: Id, most: usize) -> Vec<(Node, Match)> {
        let (mut all, class) = (Vec::new(), &graph[class]);
        let roots = class
            .nodes
            .iter()
            .filter(|node| self.matcher.roots().any(|root| root == crate::rules::Opcode::of(node.op())));
        for node in roots.take(MOST_PER_CLASS).filter(|_| graph.class(class.id).constant.is_none()) {
            search(graph, &self.matcher, class.id, node, &mut |found| {
                all.push((node.clone(), found));
                all.len() >= most
            });
        }
        all
    }
}

impl<'w, 'c> Searcher<Node, ClassAnalysis<'w, 'c>> for RuleRewrite {
    fn search_eclass_with_limit(&self, graph: &Graph<'w, 'c>, eclass: Id, _: usize) -> Option<SearchMatches<'_, Node>> {
        let found = !self.matches(graph, eclass, 1).is_empty();
        found.then(|| SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn search_with_limit(&self, graph: &Graph<'w, 'c>, limit: usize) -> Vec<SearchMatches<'_, Node>> {
        let classes = self.matcher.roots().filter_map(|root| graph.classes_for_op(&root.index())).flatten();
        classes.filter_map(|class| self.search_eclass(graph, class)).take(limit).collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl<'w, 'c> Applier<Node, ClassAnalysis<'w, 'c>> for RuleRewrite {
    fn apply_one(
        &self,
        graph: &mut Graph<'w, 'c>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Node>>,
        _: Symbol,
    ) -> Vec<Id> {
        // Exploration stops well before the runner's limit, which leaves room to simplify what it found.
        if self.matcher.rule.explores && graph.total_size() > self.most_nodes / 2 {
            return Vec::new();
        }
        let add = |graph: &mut Graph, node| {
            let node = canonical(graph, node);
            graph.analysis.trace.iter_mut().for_each(|trace| trace.adding(&node));
            let id = graph.add(node.clone());
            let constant = graph.class(id).bits().map(|bits| graph.add(Node::bits(graph.class(id).ty, bits)));
            constant.inspect(|&constant| tracing::folded(graph, &node, constant)).unwrap_or(id)
        };
        let mut changed = Vec::new();
        for (root, found) in self.matches(graph, class, MOST_PER_CLASS) {
            if !graph.analysis.cx.take_step(|| Some(Justification::Rule(self.matcher.rule.name.clone()))) {
                break;
            }
            tracing::begin_rule(graph, &self.matcher.rule, &root, &found);
            let result = instantiate(graph, &self.matcher.rule.right, &found, &add);
            let is_new = |&result: &Id| graph.find(result) != graph.find(class);
            tracing::end_exploring(graph, &self.matcher.rule, &found, result.filter(is_new));
            if result.is_some_and(|result| graph.union(class, result)) {
                count_firing(graph, self.position);
                changed.push(class);
            }
        }
        changed
    }
}

pub(super) fn saturate<'w, 'c>(runner: Runner<Node, ClassAnalysis<'w, 'c>>) -> Graph<'w, 'c> {
    let graph = &runner.egraph;
    let most_nodes = GROWTH * graph.total_size() + ALLOWANCE;
    let rewrite = |(position, matcher): (usize, &Arc<Matcher>)| {
        let rule = RuleRewrite { matcher: matcher.clone(), position, most_nodes };
        // egg never frees a name, so these are numbers, which all rule sets share.
        Rewrite::new(position.to_string(), rule.clone(), rule).ok()
    };
    let rewrites: Vec<_> = graph.analysis.cx.options.rules.matchers.iter().enumerate().filter_map(rewrite).collect();
    let runner = runner.with_iter_limit(ITERATIONS).with_node_limit(most_nodes).with_time_limit(Duration::MAX);
    runner.with_scheduler(egg::SimpleScheduler).run(&rewrites).egraph
}
