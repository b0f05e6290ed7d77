//! Joining series that have come to have the same labels.

use windrow_kernels::mixed::HistogramPoints;

use super::Matrix;
use crate::error::{Error, Result};
use crate::labels::Groups;
use crate::series::mixed_row::MixedRow;
use crate::series::row::{Row, RowBuffer};
use crate::series::span::Span;

impl Matrix {
    /// Makes one series of those with equal labels, and fails if two have a value at the same point.
    pub(crate) fn merge_equal_labels(&mut self) -> Result<()> {
        let groups = Groups::of(&self.labels, &self.labels.all_rows(), |_| true);
        if groups.len() == self.len() {
            return Ok(());
        }
        let mut merged = RowBuffer::default();
        for members in groups.members().iter().filter(|members| members.len() > 1) {
            let mut out = merged.reset(Span::around(self.rows_at(members).map(Row::span)));
            for (point, value) in self.rows_at(members).flat_map(Row::present) {
                if out.row().get(point).is_some() {
                    return Err(self.duplicate_error(members[0]));
                }
                out.set(point, Some(value));
            }
            let histograms = self.merge_histograms(members, merged.row())?;
            self.set_histograms(members[0] as usize, histograms);
            // The merged row takes the place of the first.
            let cells = self.cells_mut();
            cells.push(merged.row());
            cells.places.swap_remove(members[0] as usize);
        }
        self.select(&groups.first_rows);
        Ok(())
    }

    /// The histograms of some `rows`, whose floats are merged already.
    fn merge_histograms(&self, rows: &[u32], floats: Row<'_>) -> Result<HistogramPoints> {
        let mut all: Vec<_> = self.mixed_rows_at(rows).flat_map(MixedRow::histograms).collect();
        all.sort_by_key(|&(point, _)| point);
        let mut merged = HistogramPoints::new();
        for (point, histogram) in all {
            if floats.get(point).is_some() || merged.push(point, histogram).is_err() {
                return Err(self.duplicate_error(rows[0]));
            }
        }
        Ok(merged)
    }

    fn duplicate_error(&self, row: u32) -> Error {
        Error::DuplicateSeries { labels: self.labels.row(row as usize).to_string() }
    }
}
