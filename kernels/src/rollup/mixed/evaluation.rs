//! What every formula works with: one series, and the place for its results.

use std::ops::Range;

use super::events::{Events, SampleTypes};
use super::windows::MixedWindow;
use crate::error::Result;
use crate::function::Function;
use crate::histogram::{Calculator, Note};
use crate::interrupt::Meter;
use crate::mixed::{HistogramPoints, MixedSamples};
use crate::points::PointsMut;
use crate::rollup::Rollup;

/// One series with histograms or start times, and the places for its results. The formulas are its methods.
pub(super) struct MixedEvaluation<'a> {
    pub(super) rollup: &'a Rollup,
    pub(super) samples: MixedSamples<'a>,
    pub(super) events: &'a Events,
    pub(super) calculator: &'a mut Calculator,
    pub(super) meter: &'a Meter<'a>,
    /// The point at which `floats` starts.
    pub(super) first: usize,
    /// At the outset, this has the results of the float samples alone.
    pub(super) floats: PointsMut<'a>,
    pub(super) histograms: &'a mut HistogramPoints,
}

impl MixedEvaluation<'_> {
    #[inline]
    pub(super) fn function(&self) -> Function {
        self.rollup.settings.function
    }

    #[inline]
    pub(super) fn types(&self, range: &Range<usize>) -> SampleTypes {
        self.events.types(&self.samples, range)
    }

    #[inline]
    pub(super) fn set_float(&mut self, window: &MixedWindow, value: Option<f64>) {
        self.floats.set(window.point - self.first, value);
    }

    /// Gives a window the histogram that the calculator holds.
    #[inline]
    pub(super) fn set_histogram(&mut self, window: &MixedWindow) -> Result<()> {
        self.meter.charge(self.calculator.current().row.len())?;
        self.histograms.push(window.point, self.calculator.current())
    }

    /// Leaves a window without a result, since it has floats and histograms.
    pub(super) fn refuse_mixed_types(&mut self, window: &MixedWindow) {
        self.calculator.notes.add(Note::FloatsAndHistograms);
        self.set_float(window, None);
    }
}
