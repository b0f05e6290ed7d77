//! Rollups of a series that has histograms or start times.
//!
//! The usual kernels give the results of the floats. Then the same search finds the windows among all
//! samples, and each window that holds a histogram or a start time gets its result from a formula here.
//!
//! No formula walks a window. One pass over the series lists its [`events`], such as resets and changes of
//! schema, and what must be added up is [merged from panes](sums).

mod evaluation;
mod events;
mod extended;
mod formulas;
mod scratch;
mod sums;
mod treatment;
mod windows;

use self::evaluation::MixedEvaluation;
pub(crate) use self::scratch::MixedScratch;
use self::treatment::Treatment;
use super::{Modifier, Rollup, Scratch};
use crate::error::{Result, expect_len};
use crate::function::{Dialect, Function};
use crate::histogram::{Note, Notes};
use crate::mixed::{HistogramPoints, MixedSamples};
use crate::points::{PointsMut, expect_span};
use crate::samples::is_stale_marker;

impl Rollup {
    /// [`evaluate`](Self::evaluate) for a series with histograms or start times. See the
    /// [example](crate::mixed).
    ///
    /// A point's result goes to `floats` or to `histograms`, both of which are cleared first. MetricsQL has
    /// no native histograms, and sees only the floats.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate); and [`Error::OverLimit`](crate::Error::OverLimit) if the results
    /// or their working memory exceed the [limit](HistogramPoints::set_limit) of `histograms`.
    pub fn evaluate_mixed(
        &self,
        samples: MixedSamples<'_>,
        floats: PointsMut<'_>,
        histograms: &mut HistogramPoints,
        scratch: &mut Scratch,
    ) -> Result<Notes> {
        expect_len("output points", self.grid().points(), floats.values.len())?;
        self.evaluate_mixed_span(samples, 0, floats, histograms, scratch)
    }

    /// [`evaluate_mixed`](Self::evaluate_mixed) into a [span](Self::evaluate_span) that starts at point
    /// `first`. The points of `histograms` are still numbered on the whole grid.
    #[doc(hidden)]
    pub fn evaluate_mixed_span(
        &self,
        samples: MixedSamples<'_>,
        first: usize,
        floats: PointsMut<'_>,
        histograms: &mut HistogramPoints,
        scratch: &mut Scratch,
    ) -> Result<Notes> {
        self.check_series(&samples.all)?;
        expect_span(first, floats.values.len(), self.grid().points())?;
        histograms.clear();
        let visible = samples.between(self.reach.start().saturating_sub(1), *self.reach.end());
        // It is taken out while it is in use, since the kernels for floats borrow the whole of `scratch`.
        let mut mixed = scratch.mixed.take().unwrap_or_default();
        mixed.calculator.backend = self.settings.backend;
        mixed.calculator.notes = Notes::default();
        self.evaluate_visible(visible, first, floats, histograms, &mut mixed, scratch)?;
        let notes = mixed.calculator.notes;
        scratch.mixed = Some(mixed);
        Ok(notes)
    }

    fn evaluate_visible<'a>(
        &self,
        mut samples: MixedSamples<'a>,
        first: usize,
        mut floats: PointsMut<'_>,
        histograms: &mut HistogramPoints,
        MixedScratch { filtered, events, calculator }: &'a mut MixedScratch,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let treatment = Treatment::of(self);
        if !self.uses_starts() {
            samples = samples.without_starts();
        }

        // First the kernels for floats give each window a result.
        let is_plain = !samples.has_histograms() && !samples.has_starts();
        if is_plain || matches!(treatment, Treatment::TimesOnly | Treatment::OneSample | Treatment::StartTime)
        {
            self.evaluate_span(samples.all, first, floats.reborrow(), scratch)?;
        } else if samples.entries.is_empty() || samples.entries.iter().any(|entry| entry.is_float()) {
            let only_floats = filtered.filter(samples, |position| samples.entry(position).is_float());
            self.evaluate_span(only_floats.all, first, floats.reborrow(), scratch)?;
        } else {
            floats.clear();
        }
        if is_plain || treatment == Treatment::TimesOnly {
            return Ok(());
        }
        if self.settings.dialect != Dialect::PromQl {
            calculator.notes.add(Note::HistogramsIgnored);
            return Ok(());
        }

        // Then the windows that hold a histogram or a start time get another result.
        samples.all.expect_distinct_timestamps()?;
        let sees_markers = self.signature.sees_markers() && self.settings.modifier.is_none();
        let all_values = samples.all.values;
        if samples.all.facts.has_markers() && !sees_markers {
            samples = filtered.filter(samples, |position| !is_stale_marker(all_values[position]));
        }
        events.find(samples, self.settings.function);
        let meter = &self.meter();
        let mut evaluation =
            MixedEvaluation { rollup: self, samples, events, calculator, meter, first, floats, histograms };
        let points = first..first + evaluation.floats.values.len();
        windows::each_tile(self, samples.all, points, &mut scratch.tile.search, |windows| {
            evaluation.evaluate(treatment, windows)
        })
    }

    fn uses_starts(&self) -> bool {
        use Function::{Increase, Irate, Rate, Resets, StartTimestamp};
        matches!(
            (self.settings.dialect, self.settings.modifier, self.settings.function),
            (Dialect::PromQl, None, Rate | Increase | Irate | Resets | StartTimestamp)
                | (_, Some(Modifier::Anchored), Resets)
        )
    }
}
