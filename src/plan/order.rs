//! Sorting the nodes of a file, which may come in any order, so that inputs precede their readers.

use std::collections::{BTreeSet, HashMap};

use crate::error::{Error, Result};
use crate::limits;

/// A node's id, and the ids of its inputs.
pub(crate) struct NodeLinks {
    pub(crate) id: usize,
    pub(crate) input_ids: Vec<usize>,
}

/// The indices of `nodes` in a topological order: each comes after its inputs.
///
/// This is Kahn's algorithm. Of the nodes that are ready it always takes the one that is listed first, so a
/// file that is in order already keeps its order, and is written back as it was read.
pub(crate) fn dependency_order(nodes: &[NodeLinks]) -> Result<Vec<usize>> {
    limits::check("plan nodes", nodes.len(), limits::MAX_NODES)?;
    let readers = readers_of_each(nodes)?;
    let mut missing_inputs: Vec<usize> = nodes.iter().map(|node| node.input_ids.len()).collect();
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&index| missing_inputs[index] == 0).collect();
    let mut order = Vec::with_capacity(nodes.len());
    while let Some(index) = ready.pop_first() {
        order.push(index);
        for &reader in &readers[index] {
            missing_inputs[reader] -= 1;
            if missing_inputs[reader] == 0 {
                ready.insert(reader);
            }
        }
    }
    match missing_inputs.iter().position(|&missing| missing > 0) {
        Some(index) => Err(Error::plan(nodes[index].id, "it is in a cycle, or reads from one")),
        None => Ok(order),
    }
}

/// For each node, the indices of the nodes that read it, once for each time that they do.
fn readers_of_each(nodes: &[NodeLinks]) -> Result<Vec<Vec<usize>>> {
    let mut index_of = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        if index_of.insert(node.id, index).is_some() {
            return Err(Error::plan(node.id, "two nodes have this id"));
        }
    }
    let mut readers = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for input_id in &node.input_ids {
            let Some(&input) = index_of.get(input_id) else {
                return Err(Error::plan(node.id, format!("its input {input_id} is not a node")));
            };
            readers[input].push(index);
        }
    }
    Ok(readers)
}
