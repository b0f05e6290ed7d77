//! `quantile` and `median`. They need every value, so they keep the rows that they are given.

use std::sync::Arc;

use windrow_kernels::pointwise::quantile;

use super::collector::Collector;
use super::tiles::Tiles;
use crate::error::Result;
use crate::exec::ops::step::StepContext;
use crate::labels::{Grouping, LabelIndex};
use crate::series::{Matrix, Row, RowBuffer, WORD};

pub(super) struct Quantiles {
    grouping: Grouping,
    /// At each point.
    quantiles: Vec<f64>,
    groups: LabelIndex,
    inputs: Vec<Arc<Matrix>>,
    /// For each row of all `inputs`.
    group_of: Vec<u32>,
}

impl Quantiles {
    pub(super) fn new(grouping: Grouping, quantiles: Vec<f64>) -> Self {
        Self { grouping, quantiles, groups: LabelIndex::default(), inputs: Vec::new(), group_of: Vec::new() }
    }

    /// The results of one tile. `columns` is room for the values of each of its points.
    fn of_tile(
        &self,
        step: StepContext<'_>,
        rows: &[Row<'_>],
        tiles: &Tiles,
        tile: usize,
        columns: &mut [Vec<f64>],
    ) -> RowBuffer {
        let (group, word) = tiles.places[tile];
        let span = tiles.spans[group as usize].in_word(word);
        for row in tiles.rows(tile).map(|row| rows[row as usize]) {
            let valid = row.word(word);
            for (slot, (column, &value)) in columns.iter_mut().zip(row.within(span).values()).enumerate() {
                if valid >> slot & 1 == 1 {
                    column.push(value);
                }
            }
        }
        let mut results = RowBuffer::default();
        results.reset(span).fill_with(|point| {
            let values = &mut columns[point % WORD];
            let found = (!values.is_empty()).then(|| quantile(values, self.quantiles[point], step.dialect));
            values.clear();
            found.filter(|found| step.is_promql() || !found.is_nan())
        });
        results
    }
}

impl Collector for Quantiles {
    fn add(&mut self, _: StepContext<'_>, rows: &Arc<Matrix>) -> Result<()> {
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
            let mut columns = vec![Vec::new(); WORD];
            let parts = (first..count.min(first + chunk))
                .map(|tile| self.of_tile(step, &rows, &tiles, tile, &mut columns));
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
