//! Arithmetic on one histogram after another.

use super::align::Aligner;
use super::layout::{FIRST_BUCKET, Layout};
use super::note::Notes;
use super::rows;
use super::value::{Histogram, HistogramBuf, ResetHint};
use crate::simd::Backend;

/// Holds one histogram, the *current* one, and changes it in place. It is not a stable API.
#[derive(Clone, Debug)]
pub struct Calculator {
    /// The instruction set to use.
    pub backend: Backend,
    pub(crate) aligner: Aligner,
    /// The notes that all its operations so far have raised.
    pub notes: Notes,
    pub(super) current: HistogramBuf,
    spare_row: Vec<f64>,
}

impl Default for Calculator {
    fn default() -> Self {
        Self::new(Backend::default())
    }
}

impl Calculator {
    /// A calculator that holds an empty histogram.
    pub fn new(backend: Backend) -> Self {
        let current = HistogramBuf::empty(Layout::default());
        Self { backend, aligner: Aligner::default(), notes: Notes::default(), current, spare_row: Vec::new() }
    }

    #[inline]
    pub(crate) fn current(&self) -> Histogram<'_> {
        self.current.view()
    }

    /// Replaces the current histogram.
    #[inline]
    pub(crate) fn load(&mut self, histogram: Histogram<'_>) {
        if self.current.layout != *histogram.layout {
            self.current.layout = histogram.layout.clone();
        }
        self.current.row.clear();
        self.current.row.extend_from_slice(histogram.row);
        self.current.hint = histogram.hint;
        self.current.is_compact = histogram.is_compact;
    }

    /// Adds `other` to the current histogram. `None` if one is exponential and the other custom.
    #[inline]
    pub(crate) fn add(&mut self, other: Histogram<'_>) -> Option<()> {
        self.combine(other, 1.0)
    }

    #[inline]
    pub(crate) fn subtract(&mut self, other: Histogram<'_>) -> Option<()> {
        self.combine(other, -1.0)
    }

    /// Adds `other` times `sign`, which is 1 or −1.
    fn combine(&mut self, other: Histogram<'_>, sign: f64) -> Option<()> {
        let Self { backend, aligner, notes, current, spare_row } = self;
        let alignment = aligner.align(current.view(), other, notes)?;
        if !alignment.keeps_left {
            spare_row.clear();
            spare_row.resize(alignment.common.row_len(), 0.0);
            rows::add(*backend, spare_row, &alignment.left, &current.row, 1.0);
            std::mem::swap(&mut current.row, spare_row);
            current.layout = alignment.common.clone();
        }
        rows::add(*backend, &mut current.row, &alignment.right, other.row, sign);
        current.hint = current.hint.joined(other.hint);
        current.is_compact |= other.is_compact;
        Some(())
    }

    /// Lowers the resolution of the current histogram to `schema`, if that is coarser.
    pub(crate) fn coarsen(&mut self, schema: i32) {
        if schema < self.current.layout.schema() {
            let empty = HistogramBuf::empty(self.current.layout.emptied(schema));
            self.add(empty.view().with_hint(self.current.hint));
        }
    }

    #[inline]
    pub(crate) fn multiply(&mut self, factor: f64) {
        self.prepare_to_scale(factor);
        rows::multiply(self.backend, &mut self.current.row, factor);
    }

    pub(crate) fn divide(&mut self, divisor: f64) {
        if divisor == 0.0 {
            self.current.row[FIRST_BUCKET..].fill(0.0);
            self.compact();
        }
        self.prepare_to_scale(divisor);
        rows::divide(self.backend, &mut self.current.row, divisor);
    }

    #[inline]
    fn prepare_to_scale(&mut self, number: f64) {
        // An empty bucket that compacting has hidden must not become NaN, so it is really removed first.
        if !number.is_normal() {
            self.current = self.current().to_buf();
        }
        if number < 0.0 {
            self.current.hint = ResetHint::Gauge;
        }
    }

    /// Makes the current histogram's empty buckets count as not listed.
    #[inline]
    pub(crate) fn compact(&mut self) {
        self.current.is_compact = true;
    }

    #[inline]
    pub(crate) fn set_hint(&mut self, hint: ResetHint) {
        self.current.hint = hint;
    }
}
