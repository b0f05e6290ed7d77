//! `quantile` and `median`. They need every value, so they keep the rows that they are given.

use std::sync::Arc;

use windrow_kernels::pointwise;

use super::collector::Collector;
use super::group_words::{GroupWord, RowsByGroupWord};
use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Grouping, LabelIndex};
use crate::series::{Matrix, Row, RowBuffer, WORD};

/// The work of sorting one value, counted in samples of a rollup.
const WORK_PER_VALUE: usize = 4;

pub(super) struct QuantileCollector {
    grouping: Grouping,
    /// The quantile that is asked for at each point.
    quantiles: Vec<f64>,
    groups: LabelIndex,
    inputs: Vec<Arc<Matrix>>,
    /// The group of each row of all `inputs`.
    group_of: Vec<u32>,
}

impl QuantileCollector {
    pub(super) fn new(grouping: Grouping, quantiles: Vec<f64>) -> Self {
        Self { grouping, quantiles, groups: LabelIndex::default(), inputs: Vec::new(), group_of: Vec::new() }
    }

    /// The results of the `nth` group word.
    fn of_group_word(
        &self,
        task: TaskContext<'_>,
        rows: &[Row<'_>],
        index: &RowsByGroupWord,
        nth: usize,
        kernel: &mut pointwise::Quantiles,
    ) -> RowBuffer {
        let GroupWord { group, word } = index.group_words[nth];
        let span = index.spans[group as usize].in_word(word);
        let rows = index.rows(nth).map(|row| rows[row as usize]);
        let series: Vec<_> = rows.map(|row| (row.within(span).values(), row.word(word))).collect();
        let mut results = RowBuffer::default();
        let out = results.reset(span).into_points();
        kernel.of_series(task.context.backend, task.dialect, &series, &self.quantiles[span.start()..], out);
        results
    }
}

impl Collector for QuantileCollector {
    fn add(&mut self, task: TaskContext<'_>, rows: &Arc<Matrix>) -> Result<()> {
        task.ignore_histograms(rows);
        self.group_of.extend(self.groups.intern_rows(&rows.labels, |name| self.grouping.keeps(name)));
        self.inputs.push(Arc::clone(rows));
        Ok(())
    }

    fn keeps_rows(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, task: TaskContext<'_>) -> Result<Matrix> {
        let context = task.context;
        let rows: Vec<Row<'_>> = self.inputs.iter().flat_map(|input| input.rows()).collect();
        let index = RowsByGroupWord::new(&rows, &self.group_of, self.groups.len());
        let mut result = context.matrix(self.groups.table().clone(), task.grid, &index.spans)?;
        context.memory.reserve(1, result.bytes())?;

        let count = index.group_words.len();
        let work = WORK_PER_VALUE * index.entries() * WORD.min(task.grid.points());
        let morsel_len = context.workers.morsel_len(count, work);
        let words = context.workers.map((0..count).step_by(morsel_len).collect(), |first| {
            let mut kernel = pointwise::Quantiles::default();
            let words = (first..count.min(first + morsel_len))
                .map(|nth| self.of_group_word(task, &rows, &index, nth, &mut kernel));
            Ok(words.collect::<Vec<_>>())
        })?;
        let mut words = words.iter().flatten();
        for (mut out, span) in result.all_rows_mut().zip(&index.spans) {
            for word in words.by_ref().take(span.words().len()) {
                out.copy_from(word.row());
            }
        }
        for input in self.inputs {
            context.recycle(input);
        }
        Ok(result)
    }
}
