//! Arithmetic on one histogram after another.

use super::align::Aligner;
use super::layout::{HEAD, Layout};
use super::note::Notes;
use super::rows;
use super::value::{Histogram, HistogramBuf, ResetHint};
use crate::simd::Backend;

/// Holds one histogram, and changes it in place. It is not a stable API.
#[derive(Clone, Debug)]
pub struct Calculator {
    /// The instruction set to use.
    pub backend: Backend,
    pub(crate) aligner: Aligner,
    /// The notes that all its operations so far have raised.
    pub notes: Notes,
    pub(super) held: HistogramBuf,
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
        let held = HistogramBuf::empty(Layout::default());
        Self { backend, aligner: Aligner::default(), notes: Notes::default(), held, spare_row: Vec::new() }
    }

    /// The histogram that it holds.
    #[inline]
    pub(crate) fn held(&self) -> Histogram<'_> {
        self.held.view()
    }

    /// Replaces the histogram that it holds.
    #[inline]
    pub(crate) fn load(&mut self, histogram: Histogram<'_>) {
        if self.held.layout != *histogram.layout {
            self.held.layout = histogram.layout.clone();
        }
        self.held.row.clear();
        self.held.row.extend_from_slice(histogram.row);
        self.held.hint = histogram.hint;
        self.held.is_compact = histogram.is_compact;
    }

    /// Adds `other` to the held histogram. `None` if one is exponential and the other custom.
    #[inline]
    pub(crate) fn add(&mut self, other: Histogram<'_>) -> Option<()> {
        self.combine(other, 1.0)
    }

    #[inline]
    pub(crate) fn subtract(&mut self, other: Histogram<'_>) -> Option<()> {
        self.combine(other, -1.0)
    }

    fn combine(&mut self, other: Histogram<'_>, sign: f64) -> Option<()> {
        let Self { backend, aligner, notes, held, spare_row } = self;
        let alignment = aligner.align(held.view(), other, notes)?;
        if !alignment.keeps_left {
            spare_row.clear();
            spare_row.resize(alignment.common.row_len(), 0.0);
            rows::add(*backend, spare_row, &alignment.left, &held.row, 1.0);
            std::mem::swap(&mut held.row, spare_row);
            held.layout = alignment.common.clone();
        }
        rows::add(*backend, &mut held.row, &alignment.right, other.row, sign);
        held.hint = held.hint.joined(other.hint);
        held.is_compact |= other.is_compact;
        Some(())
    }

    /// Lowers the resolution of the held histogram to `schema`, if that is coarser.
    pub(crate) fn reduce(&mut self, schema: i32) {
        if schema < self.held.layout.schema() {
            let empty = HistogramBuf::empty(self.held.layout.emptied(schema));
            self.add(empty.view().with_hint(self.held.hint));
        }
    }

    #[inline]
    pub(crate) fn multiply(&mut self, factor: f64) {
        self.prepare_to_scale(factor);
        rows::multiply(self.backend, &mut self.held.row, factor);
    }

    pub(crate) fn divide(&mut self, divisor: f64) {
        if divisor == 0.0 {
            self.held.row[HEAD..].fill(0.0);
            self.compact();
        }
        self.prepare_to_scale(divisor);
        rows::divide(self.backend, &mut self.held.row, divisor);
    }

    #[inline]
    fn prepare_to_scale(&mut self, number: f64) {
        // A bucket that only seems to be listed must not become NaN.
        if !number.is_normal() {
            self.held = self.held().to_buf();
        }
        if number < 0.0 {
            self.held.hint = ResetHint::Gauge;
        }
    }

    /// Makes the held histogram's empty buckets count as not listed.
    #[inline]
    pub(crate) fn compact(&mut self) {
        self.held.is_compact = true;
    }

    #[inline]
    pub(crate) fn set_hint(&mut self, hint: ResetHint) {
        self.held.hint = hint;
    }
}
