//! Finds, among the events of a trace, the steps that lead from one form of a value to another.

use super::analysis::Graph;
use super::canonical::canonical;
use super::node::Node;
use super::trace::{Event, Trace};
use super::tracing::known_as;
use crate::egraph::analysis::Classes;
use crate::records::{Derivation, Justification};
use egg::{Id, Language};
use irc_ir::{OrderedMap, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How deeply the steps on parts of parts are followed.
const DEPTH: u32 = 4;
const MOST_STEPS: usize = 40;

/// An event, and whether it is taken from its pattern to its result.
type Link = (usize, bool);

/// The events of a complete graph, as edges between its nodes.
pub(super) struct Derivations<'a, 'w, 'c> {
    graph: &'a Graph<'w, 'c>,
    events: &'a [Event],
    /// For each node, the events that start or end at it, with the node at their other end.
    edges: FxHashMap<Node, Vec<(Link, Node)>>,
    /// The nodes that the function had.
    written: FxHashSet<Node>,
    /// The node of each instruction that has been made since.
    pub made: FxHashMap<Value, &'a Node>,
}

/// The steps that have been chosen so far.
#[derive(Default)]
struct Account {
    taken: OrderedMap<usize, bool>,
    /// The form in which the reader last saw each class.
    seen: FxHashMap<Option<Id>, Node>,
}

impl<'a, 'w, 'c> Derivations<'a, 'w, 'c> {
    pub fn new(graph: &'a Graph<'w, 'c>, trace: &'a Trace) -> Self {
        let (edges, written, made) = Default::default();
        let mut derivations = Self { graph, events: &trace.events, edges, written, made };
        derivations.written = trace.written.values().map(|node| derivations.key(node)).collect();
        for (position, event) in trace.events.iter().enumerate() {
            let Some(to) = &event.to else { continue };
            let (from, to) = (derivations.key(&event.from), derivations.key(to));
            derivations.edges.entry(from.clone()).or_default().push(((position, true), to.clone()));
            derivations.edges.entry(to).or_default().push(((position, false), from));
        }
        derivations
    }

    /// Nodes that are congruent have the same key.
    pub fn key(&self, node: &Node) -> Node {
        canonical(self.graph, node.clone().map_children(|id| self.graph.find(id)))
    }

    fn class(&self, node: &Node) -> Option<Id> {
        self.graph.lookup(self.key(node))
    }

    fn links(&self, node: &Node) -> impl DoubleEndedIterator<Item = Link> {
        self.edges.get(&self.key(node)).into_iter().flatten().map(|edge| edge.0)
    }

    /// The event that brought a node in, unless the function had it.
    fn maker(&self, node: &Node) -> Option<usize> {
        let is_new = !node.args.is_empty() && !self.written.contains(&self.key(node));
        self.links(node).find(|&(_, forwards)| is_new && !forwards).map(|(event, _)| event)
    }

    pub fn ground_for(&self, node: &Node) -> Option<Justification> {
        self.maker(node).map(|event| self.events[event].step.ground.clone())
    }

    /// Why a node was replaced by a simpler class.
    pub fn ground_against(&self, node: &Node) -> Option<Justification> {
        let (event, _) = self.links(node).rfind(|&(event, forwards)| forwards && self.events[event].replaces)?;
        Some(self.events[event].step.ground.clone())
    }

    /// The shortest way from a node to one that `is_goal`, with the steps that simplified the parts of each result and
    /// those that led to the nodes in `parts`.
    pub fn steps(&self, start: &Node, is_goal: impl Fn(&Node) -> bool, parts: &[Node]) -> Vec<Derivation> {
        let mut account = Account::default();
        let links = self.shortest(start, is_goal);
        links.iter().for_each(|&link| self.take(link, DEPTH, &mut account));
        let is_explored = links.iter().any(|&(event, _)| !self.events[event].parts[0].is_empty());
        for part in parts {
            match self.maker(part) {
                Some(event) if !is_explored => _ = account.taken.entry(event).or_insert(true),
                _ if account.seen.contains_key(&self.class(part)) => self.reach(part, DEPTH, &mut account),
                _ => {}
            }
        }
        let step = |(event, forwards): Link| match self.events[event].step.clone() {
            step if forwards => step,
            Derivation { ground, from, to } => Derivation { ground, from: to, to: from },
        };
        account.taken.into_iter().filter(|&(event, _)| !self.events[event].is_arithmetic).map(step).collect()
    }

    fn shortest(&self, start: &Node, is_goal: impl Fn(&Node) -> bool) -> Vec<Link> {
        const MOST_VISITED: usize = 1000;
        let mut reached: OrderedMap<Node, Option<(usize, Link)>> = [(self.key(start), None)].into_iter().collect();
        let mut at = 0;
        while let Some((node, _)) = reached.get_index(at).filter(|(node, _)| at < MOST_VISITED && !is_goal(node)) {
            for (link, other) in self.edges.get(&node.clone()).into_iter().flatten().take(MOST_VISITED) {
                reached.entry(other.clone()).or_insert(Some((at, *link)));
            }
            at += 1;
        }
        let last = reached.get_index(at).filter(|(node, _)| is_goal(node)).and_then(|(_, way)| *way);
        let mut links: Vec<_> = std::iter::successors(last, |way| reached[way.0]).map(|way| way.1).collect();
        links.reverse();
        links
    }

    /// Adds an event to the account, after the steps that bring its operands into the forms which it shows.
    fn take(&self, (event, forwards): Link, depth: u32, account: &mut Account) {
        let [from, to] = [!forwards, forwards].map(|side| &self.events[event].parts[usize::from(side)]);
        from.iter().for_each(|part| self.reach(part, depth, account));
        account.taken.entry(event).or_insert(forwards);
        account.taken.extend(self.within(event).into_iter().filter(|_| forwards).map(|inner| (inner, true)));
        account.seen.extend(to.iter().rev().map(|part| (self.class(part), part.clone())));
    }

    /// Adds the steps by which a node follows from the form in which its class was last shown.
    fn reach(&self, node: &Node, depth: u32, account: &mut Account) {
        let (class, goal) = (self.class(node), self.key(node));
        let named = || class.filter(|&id| self.graph.class(id).name.is_some()).map(|id| known_as(self.graph, id));
        let last = account.seen.get(&class).cloned().or_else(named);
        if let Some(last) = last.filter(|_| depth > 0 && account.taken.len() < MOST_STEPS) {
            self.shortest(&last, |key| *key == goal).into_iter().for_each(|link| self.take(link, depth - 1, account));
        }
        account.seen.insert(class, goal);
    }

    /// The events that replaced a part of an event's result while that was built.
    fn within(&self, outer: usize) -> Vec<usize> {
        let mut found = vec![outer];
        let nested =
            self.events.iter().enumerate().skip(outer + 1).take_while(|(_, event)| event.parent >= Some(outer));
        for (position, event) in nested.filter(|(_, event)| event.replaces && event.to.is_some()) {
            let is_whole = event.parent == Some(outer) && Some(&event.from) == self.events[outer].to.as_ref();
            found.extend((!is_whole && event.parent.is_some_and(|parent| found.contains(&parent))).then_some(position));
        }
        found.split_off(1)
    }
}
