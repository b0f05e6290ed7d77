//! Collecting the histograms of rows that several threads write.

use std::sync::Mutex;

use windrow_kernels::Backend;
use windrow_kernels::histogram::Calculator;
use windrow_kernels::mixed::HistogramPoints;

use super::resources::MemoryAccount;
use crate::error::Result;
use crate::series::{Matrix, MixedRowMut, RowMut};
use crate::sync::lock;

/// The histograms of a matrix whose rows are lent out for writing, each with its row.
#[derive(Default)]
pub(super) struct HistogramRows {
    by_row: Mutex<Vec<(usize, HistogramPoints)>>,
}

impl HistogramRows {
    /// Takes a copy of a row's `histograms`, and counts it.
    #[inline]
    pub(super) fn add(
        &self,
        memory: &MemoryAccount<'_>,
        row: usize,
        histograms: &HistogramPoints,
    ) -> Result<()> {
        if !histograms.is_empty() {
            memory.reserve(1, histograms.bytes())?;
            // A copy takes no more memory than it needs, and leaves the original's for the next row.
            let copy = histograms.clone();
            lock(&self.by_row).push((row, copy));
        }
        Ok(())
    }

    /// Moves the collected histograms to their rows of `matrix`.
    pub(super) fn give_to(&self, matrix: &mut Matrix) {
        for (row, histograms) in lock(&self.by_row).drain(..) {
            matrix.set_histograms(row, histograms);
        }
    }
}

/// Working memory for the histograms of one row after another.
pub(super) struct HistogramScratch {
    pub(super) points: HistogramPoints,
    pub(super) calculator: Calculator,
}

impl HistogramScratch {
    /// A row may take what is left of the `memory`.
    pub(super) fn new(memory: &MemoryAccount<'_>, backend: Backend) -> Self {
        let mut points = HistogramPoints::new();
        points.set_limit(memory.room());
        Self { points, calculator: Calculator::new(backend) }
    }

    /// Starts a row with these `floats`.
    #[inline]
    pub(super) fn row<'a>(&'a mut self, floats: RowMut<'a>) -> MixedRowMut<'a> {
        if !self.points.is_empty() {
            self.points.clear();
        }
        MixedRowMut { floats, histograms: &mut self.points, calculator: &mut self.calculator }
    }
}
