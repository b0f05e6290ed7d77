//! `quantile` and `median`. They need every value, so they keep the rows that they are given.

use std::sync::Arc;

use windrow_kernels::pointwise;

use super::collector::Collector;
use super::tiles::Tiles;
use crate::error::Result;
use crate::exec::ops::step::StepContext;
use crate::labels::{Grouping, LabelIndex};
use crate::series::{Matrix, Row, RowBuffer, WORD};

pub(super) struct Quantiles {
    grouping: Grouping,
    /// The quantile that is asked for at each point.
    quantiles: Vec<f64>,
    groups: LabelIndex,
    inputs: Vec<Arc<Matrix>>,
    /// The group of each row of all `inputs`.
    group_of: Vec<u32>,
}

impl Quantiles {
    pub(super) fn new(grouping: Grouping, quantiles: Vec<f64>) -> Self {
        Self { grouping, quantiles, groups: LabelIndex::default(), inputs: Vec::new(), group_of: Vec::new() }
    }

    /// The results of one tile.
    fn of_tile(
        &self,
        step: StepContext<'_>,
        rows: &[Row<'_>],
        tiles: &Tiles,
        tile: usize,
        kernel: &mut pointwise::Quantiles,
    ) -> RowBuffer {
        let (group, word) = tiles.places[tile];
        let span = tiles.spans[group as usize].in_word(word);
        let rows = tiles.rows(tile).map(|row| rows[row as usize]);
        let series: Vec<_> = rows.map(|row| (row.within(span).values(), row.word(word))).collect();
        let mut results = RowBuffer::default();
        let out = results.reset(span).into_points();
        kernel.of_series(step.context.backend, step.dialect, &series, &self.quantiles[span.start()..], out);
        results
    }
}

impl Collector for Quantiles {
    fn add(&mut self, step: StepContext<'_>, rows: &Arc<Matrix>) -> Result<()> {
        step.ignore_histograms(rows);
        self.group_of.extend(self.groups.intern_rows(&rows.labels, |name| self.grouping.keeps(name)));
        self.inputs.push(Arc::clone(rows));
        Ok(())
    }

    fn keeps_rows(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, step: StepContext<'_>) -> Result<Matrix> {
        let context = step.context;
        let rows: Vec<Row<'_>> = self.inputs.iter().flat_map(|input| input.rows()).collect();
        let tiles = Tiles::new(&rows, &self.group_of, self.groups.len());
        let mut result = context.matrix(self.groups.table().clone(), step.grid, &tiles.spans)?;
        context.memory.reserve(1, result.bytes())?;

        let count = tiles.places.len();
        let chunk = context.workers.chunk_len(count, 4 * tiles.entries() * WORD.min(step.grid.points()));
        let parts = context.workers.map((0..count).step_by(chunk).collect(), |first| {
            let mut kernel = pointwise::Quantiles::default();
            let parts = (first..count.min(first + chunk))
                .map(|tile| self.of_tile(step, &rows, &tiles, tile, &mut kernel));
            Ok(parts.collect::<Vec<_>>())
        })?;
        let mut parts = parts.iter().flatten();
        for (mut out, span) in result.all_rows_mut().zip(&tiles.spans) {
            for part in parts.by_ref().take(span.words().len()) {
                out.copy_from(part.row());
            }
        }
        for input in self.inputs {
            context.recycle(input);
        }
        Ok(result)
    }
}
