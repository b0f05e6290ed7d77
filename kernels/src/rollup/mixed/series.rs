//! What every formula works with: one series, and the place for its results.

use std::ops::Range;

use super::marks::{Marks, Types};
use super::windows::Window;
use crate::error::Result;
use crate::function::Function;
use crate::histogram::{Calculator, Note};
use crate::interrupt::Meter;
use crate::mixed::{HistogramPoints, MixedSamples};
use crate::points::PointsMut;
use crate::rollup::Rollup;

/// One series with histograms or start times, and the places for its results. The formulas are its methods.
pub(super) struct Formulas<'a> {
    pub(super) rollup: &'a Rollup,
    pub(super) samples: MixedSamples<'a>,
    pub(super) marks: &'a Marks,
    pub(super) calculator: &'a mut Calculator,
    pub(super) meter: &'a Meter<'a>,
    /// The point at which `floats` starts. `floats` begins with the results that the float samples alone
    /// give.
    pub(super) first: usize,
    pub(super) floats: PointsMut<'a>,
    pub(super) histograms: &'a mut HistogramPoints,
}

impl Formulas<'_> {
    #[inline]
    pub(super) fn function(&self) -> Function {
        self.rollup.settings.function
    }

    #[inline]
    pub(super) fn types(&self, range: &Range<usize>) -> Types {
        self.marks.types(&self.samples, range)
    }

    #[inline]
    pub(super) fn set_float(&mut self, window: &Window, value: Option<f64>) {
        self.floats.set(window.point - self.first, value);
    }

    /// Gives a window the histogram that the calculator holds.
    #[inline]
    pub(super) fn set_histogram(&mut self, window: &Window) -> Result<()> {
        self.meter.charge(self.calculator.held().row.len())?;
        self.histograms.push(window.point, self.calculator.held())
    }

    /// Leaves a window without a result, since it has floats and histograms.
    pub(super) fn refuse_both(&mut self, window: &Window) {
        self.calculator.notes.add(Note::FloatsAndHistograms);
        self.set_float(window, None);
    }
}
