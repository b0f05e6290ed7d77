//! An aggregation that is not finished, so that more series can be merged into it.

use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::{Dialect, Grid};

use super::accumulate::finish_row;
use super::context::Context;
use super::histograms::HistogramRows;
use crate::error::Result;
use crate::labels::{LabelIndex, Labels};
use crate::series::Matrix;

/// The labels and the accumulator of each group.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    pub(super) reducer: Reducer,
    pub(super) dialect: Dialect,
    pub(super) grid: Grid,
    pub(super) labels: LabelIndex,
    pub(super) accumulators: Vec<Accumulator>,
}

impl Totals {
    /// Adds the series of `other`, group by group.
    pub(super) fn merge(&mut self, other: Self) -> Result<()> {
        for (row, accumulator) in other.accumulators.into_iter().enumerate() {
            self.add(other.labels.table().row(row), accumulator)?;
        }
        Ok(())
    }

    /// Adds the series of an accumulator to the group that has these `labels`.
    pub(super) fn add(&mut self, labels: Labels<'_>, accumulator: Accumulator) -> Result<()> {
        let group = self.labels.intern(labels.iter()) as usize;
        match self.accumulators.get_mut(group) {
            Some(total) => total.merge(&accumulator)?,
            None => self.accumulators.push(accumulator),
        }
        Ok(())
    }

    pub(super) fn finish(self, context: Context<'_>) -> Result<Matrix> {
        let mut result = context.dense_matrix(self.labels.into_table(), self.grid)?;
        let histograms = HistogramRows::default();
        for (row, (accumulator, out)) in self.accumulators.iter().zip(result.all_rows_mut()).enumerate() {
            finish_row(context, accumulator, row, out, &histograms)?;
        }
        histograms.give_to(&mut result);
        context.workers.pool().give_accumulators(self.accumulators.into_iter());
        Ok(result)
    }
}
