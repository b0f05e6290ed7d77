//! `count_values`. It keeps a count for each point of its result, and nothing of its input.

use std::sync::Arc;

use hashbrown::HashMap;
use windrow_kernels::histogram::Value;
use windrow_kernels::pointwise::format_plain;

use super::collector::Collector;
use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Grouping, LabelIndex};
use crate::series::{Matrix, Span};

/// About what the maps take for each point of the result.
const POINT_BYTES: usize = 32;

/// A histogram's text takes about this many times the bytes of its counts.
const TEXT_BYTES_PER_BYTE: usize = 6;

/// What tells values apart: the bits of a float, or the text of a histogram.
#[derive(Clone, PartialEq, Eq, Hash)]
enum ValueKey {
    Float(u64),
    Histogram(Arc<str>),
}

/// A series of the result: one value in one group.
struct CountedValue {
    group: u32,
    key: ValueKey,
    span: Span,
}

pub(super) struct ValueCounts {
    grouping: Grouping,
    label: String,
    /// Whether results are told apart by their value. `without` can drop its label again.
    shows_value: bool,
    /// Whether 0 and −0 are one value.
    joins_zeros: bool,
    groups: LabelIndex,
    results: Vec<CountedValue>,
    /// Positions in `results`, by group and value.
    positions: HashMap<(u32, ValueKey), u32>,
    /// The counts, by result and point.
    counts: HashMap<(u32, u32), u32>,
}

impl ValueCounts {
    pub(super) fn new(task: TaskContext<'_>, grouping: Grouping, label: String) -> Self {
        Self {
            shows_value: matches!(grouping, Grouping::By(_)) || grouping.keeps(&label) || !task.is_promql(),
            joins_zeros: !task.is_promql(),
            grouping,
            label,
            groups: LabelIndex::default(),
            results: Vec::new(),
            positions: HashMap::new(),
            counts: HashMap::new(),
        }
    }

    fn count(&mut self, group: u32, point: usize, value: Value<'_>) {
        let key = match value {
            Value::Float(0.0) if self.shows_value && self.joins_zeros => ValueKey::Float(0),
            Value::Float(value) if self.shows_value && !value.is_nan() => ValueKey::Float(value.to_bits()),
            Value::Histogram(histogram) if self.shows_value => {
                ValueKey::Histogram(histogram.to_string().into())
            }
            _ => ValueKey::Float(f64::NAN.to_bits()),
        };
        let result = *self.positions.entry((group, key)).or_insert_with_key(|(_, key)| {
            self.results.push(CountedValue { group, key: key.clone(), span: Span::default() });
            self.results.len() as u32 - 1
        });
        let span = &mut self.results[result as usize].span;
        *span = span.hull(Span::of(point..point + 1));
        *self.counts.entry((result, point as u32)).or_default() += 1;
    }
}

impl Collector for ValueCounts {
    fn add(&mut self, task: TaskContext<'_>, input: &Arc<Matrix>) -> Result<()> {
        let group_of =
            self.groups.intern_rows(&input.labels, |name| self.grouping.keeps(name) && name != self.label);
        for (row, group) in input.mixed_rows().zip(group_of) {
            task.context.workers.check()?;
            let known = self.counts.len();
            for (point, value) in row.present() {
                self.count(group, point, value);
            }
            task.context.memory.reserve(self.counts.len() - known, POINT_BYTES)?;
            let histogram_bytes = row.histogram_points().map_or(0, |histograms| histograms.bytes());
            task.context.memory.reserve(TEXT_BYTES_PER_BYTE, histogram_bytes)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, task: TaskContext<'_>) -> Result<Matrix> {
        let (groups, spans): (Vec<u32>, Vec<Span>) =
            self.results.iter().map(|result| (result.group, result.span)).unzip();
        let mut labels = self.groups.table().take(&groups, |_| true);
        if self.shows_value {
            let texts = self.results.iter().map(|result| match &result.key {
                ValueKey::Float(bits) => format_plain(f64::from_bits(*bits)),
                ValueKey::Histogram(text) => text.to_string(),
            });
            labels.set(&self.label, texts);
        }
        let mut matrix = task.context.matrix(labels, task.grid, &spans)?;
        let mut rows: Vec<_> = matrix.all_rows_mut().collect();
        for ((result, point), count) in self.counts {
            rows[result as usize].set(point as usize, Some(f64::from(count)));
        }
        Ok(matrix)
    }
}
