//! Searches in the graph of which rule reads which. Unlike a plan, that graph may have cycles.

use std::collections::BTreeSet;

use super::ids::RuleId;
use crate::id_vec::{IdVec, TypedId};

/// Marks `starts` and all that their `edges` lead to, and returns what it has marked. It does not go on from
/// a vertex that was marked before.
pub(super) fn mark_reachable<I: TypedId, Targets: IntoIterator<Item = I>>(
    starts: impl IntoIterator<Item = I>,
    edges: impl Fn(I) -> Targets,
    is_marked: &mut IdVec<I, bool>,
) -> Vec<I> {
    let mut marked = Vec::new();
    let mut pending: Vec<I> = starts.into_iter().collect();
    while let Some(vertex) = pending.pop() {
        if !is_marked[vertex] {
            is_marked[vertex] = true;
            marked.push(vertex);
            pending.extend(edges(vertex));
        }
    }
    marked
}

/// For each rule that reads itself, directly or through others, the first of the rules that it shares a cycle
/// with.
///
/// This is Kosaraju's search for strongly connected components. In the reverse of a depth-first postorder,
/// the readers that lead to a rule, and belong to no earlier component, are its component.
pub(super) fn cycles(reads: &IdVec<RuleId, BTreeSet<RuleId>>) -> IdVec<RuleId, Option<RuleId>> {
    let mut readers = reads.map(|_| Vec::new());
    for (reader, read_rules) in reads.entries() {
        for &read in read_rules {
            readers[read].push(reader);
        }
    }

    let mut cycles = reads.map(|_| None);
    let mut has_component = reads.map(|_| false);
    for rule in postorder(reads).into_iter().rev() {
        let component = mark_reachable([rule], |member| readers[member].iter().copied(), &mut has_component);
        if component.len() > 1 || reads[rule].contains(&rule) {
            let first = component.iter().copied().min();
            for member in component {
                cycles[member] = first;
            }
        }
    }
    cycles
}

/// The rules in the order in which a depth-first search finishes with them. It keeps its own stack, since a
/// path may be as long as there are rules.
fn postorder(reads: &IdVec<RuleId, BTreeSet<RuleId>>) -> Vec<RuleId> {
    let mut is_seen = reads.map(|_| false);
    let mut finished = Vec::new();
    for start in reads.ids() {
        if is_seen[start] {
            continue;
        }
        is_seen[start] = true;
        let mut path = vec![(start, reads[start].iter())];
        while let Some((rule, unfollowed)) = path.last_mut() {
            if let Some(&read) = unfollowed.find(|&&read| !is_seen[read]) {
                is_seen[read] = true;
                path.push((read, reads[read].iter()));
            } else {
                finished.push(*rule);
                path.pop();
            }
        }
    }
    finished
}
