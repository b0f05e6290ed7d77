//! The edges of the DAG: which fields of an [`Op`] name other nodes.

use super::call::Call;
use super::index::NodeIndex;
use super::op::{Aggregate, Binary, Finish, Histogram, Info, Op, Rollup};

/// Collects references to an op's inputs, shared or mutable as `$op` is.
macro_rules! inputs {
    ($op:expr) => {
        match $op {
            Op::Scan { .. } | Op::Stored { .. } | Op::Number(_) | Op::Text(_) | Op::Clock(_) => Vec::new(),
            Op::Info(Info { input, times, samples, .. }) => vec![input, times, samples],
            Op::Rollup(Rollup { input, parameters, .. })
            | Op::Map { input, parameters, .. }
            | Op::Histogram(Histogram { input, parameters, .. }) => {
                std::iter::once(input).chain(parameters).collect()
            }
            Op::Finish(Finish { segments, parameters, .. }) => {
                IntoIterator::into_iter(segments).chain(parameters).collect()
            }
            Op::Call(Call { inputs, parameters, .. }) => {
                IntoIterator::into_iter(inputs).chain(parameters).collect()
            }
            Op::At { input, time } => vec![input, time],
            Op::Aggregate(Aggregate { input, parameter, .. }) => {
                std::iter::once(input).chain(parameter).collect()
            }
            Op::Binary(Binary { left, right, .. }) | Op::Set { left, right, .. } => vec![left, right],
            Op::Panes { input, .. }
            | Op::Segment { input, .. }
            | Op::Relabel { input, .. }
            | Op::Absent { input, .. }
            | Op::Sort { input, .. }
            | Op::Timestamp { input }
            | Op::ToScalar { input, .. }
            | Op::ToVector { input } => vec![input],
        }
    };
}

impl Op {
    /// The positions of its inputs: series first, then parameters.
    pub(crate) fn inputs(&self) -> Vec<NodeIndex> {
        let inputs: Vec<&NodeIndex> = inputs!(self);
        inputs.into_iter().copied().collect()
    }

    /// Calls `number` in the order of [`inputs`](Self::inputs).
    pub(crate) fn renumber_inputs(&mut self, mut number: impl FnMut(NodeIndex) -> NodeIndex) {
        let inputs: Vec<&mut NodeIndex> = inputs!(self);
        for input in inputs {
            *input = number(*input);
        }
    }
}
