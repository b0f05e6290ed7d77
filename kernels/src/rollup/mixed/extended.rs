//! PromQL's `anchored` and `smoothed` selectors on histograms.

use std::ops::Range;

use super::evaluation::MixedEvaluation;
use super::events::SampleTypes;
use super::sums::DroppedHistograms;
use super::windows::MixedWindow;
use crate::error::Result;
use crate::function::Function;
use crate::histogram::{HistogramBuf, Note, ResetHint};
use crate::mixed::change::{finish_as_gauge, note_counters};
use crate::rollup::Modifier;

/// The samples that give a window's two boundaries, and those between them.
#[derive(Clone, Default)]
struct Bracket {
    samples: Range<usize>,
    /// Whether the window's start lies between two samples, so that its value is interpolated.
    interpolates_left: bool,
    /// Whether the window's end lies between two samples, so that its value is interpolated.
    interpolates_right: bool,
}

impl MixedEvaluation<'_> {
    pub(super) fn extended(&mut self, windows: &[MixedWindow]) -> Result<()> {
        let mut brackets = Vec::with_capacity(windows.len());
        for window in windows {
            let types = self.types(&self.visible_samples(window));
            if types == SampleTypes::Both {
                self.refuse_mixed_types(window);
            }
            let bracket = if types == SampleTypes::Histograms { self.bracket(window) } else { None };
            brackets.push(bracket.unwrap_or_default());
        }
        // The pairs at both ends are compared with the boundaries' own values.
        let inner = |bracket: &Bracket| bracket.samples.start + 1..bracket.samples.end.saturating_sub(1);
        let dropped = self.dropped(brackets.iter().map(inner))?;
        for (nth, (window, bracket)) in windows.iter().zip(&brackets).enumerate() {
            if bracket.samples.is_empty() {
                continue;
            }
            let loaded = match self.function() {
                Function::InstantSelector => self.smoothed_sample(window, bracket),
                _ => self.change_between(window, bracket, &dropped, nth),
            };
            if loaded.is_some() {
                self.set_histogram(window)?;
            }
        }
        Ok(())
    }

    /// The newest sample before a window, if it is within the lookback.
    pub(super) fn anchor(&self, window: &MixedWindow) -> Option<usize> {
        window.samples.start.checked_sub(1).filter(|anchor| self.visible_samples(window).contains(anchor))
    }

    /// The samples of a window, and those within the lookback around it that the selector reads.
    fn visible_samples(&self, window: &MixedWindow) -> Range<usize> {
        let frame = &self.rollup.frame;
        self.samples
            .positions_between(window.times.end - frame.horizon - 1, window.times.end + frame.lookahead)
    }

    fn bracket(&self, window: &MixedWindow) -> Option<Bracket> {
        let MixedWindow { samples: inside, times, .. } = window;
        let anchor = self.anchor(window);
        let first = anchor.unwrap_or(inside.start);
        if self.rollup.settings.modifier == Some(Modifier::Anchored) {
            return (!inside.is_empty())
                .then(|| Bracket { samples: first..inside.end, ..Bracket::default() });
        }
        let timestamps = self.samples.timestamps();
        let has_successor = self.visible_samples(window).contains(&inside.end);
        if inside.is_empty() && !(anchor.is_some() && has_successor) {
            return None;
        }
        let interpolates_right = has_successor && timestamps[inside.end - 1] < times.end;
        Some(Bracket {
            samples: first..inside.end + usize::from(interpolates_right),
            interpolates_left: anchor.is_some_and(|anchor| timestamps[anchor] < times.start),
            interpolates_right,
        })
    }

    /// Loads the result of the instant selector `m smoothed` into the calculator.
    fn smoothed_sample(&mut self, window: &MixedWindow, bracket: &Bracket) -> Option<()> {
        let newest = window.samples.end - 1;
        let histogram = self.samples.histogram(newest)?;
        if bracket.interpolates_right {
            self.expect_one_kind(&(newest..newest + 2))?;
            let hints = [histogram.hint, self.samples.histogram(newest + 1)?.hint];
            return self.load_interpolated(newest, window.times.end, hints != [ResetHint::Gauge; 2]);
        }
        let is_carried = self.samples.timestamps()[newest] < window.times.end;
        self.calculator.load(if is_carried { histogram.with_hint(ResetHint::Unknown) } else { histogram });
        Some(())
    }

    /// Loads the `rate`, `increase` or `delta` of the `nth` window into the calculator.
    fn change_between(
        &mut self,
        window: &MixedWindow,
        bracket: &Bracket,
        dropped: &DroppedHistograms<'_>,
        nth: usize,
    ) -> Option<()> {
        let samples = self.samples;
        let first = bracket.samples.start;
        let last = bracket.samples.end - 1;
        let is_counter = self.function() != Function::Delta;
        self.expect_one_kind(&bracket.samples)?;
        let mut interpolate = |from: usize, time: i64| -> Option<HistogramBuf> {
            self.load_interpolated(from, time, is_counter)?;
            Some(HistogramBuf::copy_of(self.calculator.current()))
        };
        let interpolated_left =
            if bracket.interpolates_left { interpolate(first, window.times.start) } else { None };
        let interpolated_right =
            if bracket.interpolates_right { interpolate(last - 1, window.times.end) } else { None };
        let ends = [samples.histogram(first)?, samples.histogram(last)?];
        let left = interpolated_left.as_ref().map_or(ends[0], HistogramBuf::view);
        let right = interpolated_right.as_ref().map_or(ends[1], HistogramBuf::view);

        let calculator = &mut *self.calculator;
        calculator.load(right);
        calculator.subtract(left)?;
        if !is_counter {
            note_counters(calculator, ends);
        } else if first < last {
            let has_inner = first + 1 < last;
            let after_left = if has_inner { samples.histogram(first + 1)? } else { right };
            // Interpolating across a reset starts from zero, which takes that reset into account.
            let is_accounted = bracket.interpolates_left && samples.falls_at(first + 1);
            if !is_accounted && after_left.is_reset_after(left) {
                calculator.add(left)?;
            }
            dropped.add(nth, calculator)?;
            let before_right = samples.histogram(last - 1)?;
            if has_inner && right.is_reset_after(before_right) {
                calculator.add(before_right)?;
            }
        }
        calculator.notes.add_if(!self.events.gauges.within(&bracket.samples).is_empty(), Note::NotACounter);
        finish_as_gauge(calculator);
        if self.rollup.settings.function == Function::Rate {
            calculator.divide(window.times.unit.seconds(window.times.end - window.times.start));
        }
        Some(())
    }

    /// `None`, with a note, if `range` has both exponential and custom histograms.
    fn expect_one_kind(&mut self, range: &Range<usize>) -> Option<()> {
        if self.events.schemas(&self.samples, range).has_both_kinds() {
            return self.calculator.notes.refuse(Note::ExponentialAndCustom);
        }
        Some(())
    }

    /// Loads into the calculator the histogram at `time`, interpolated between sample `from` and the next.
    fn load_interpolated(&mut self, from: usize, time: i64, is_counter: bool) -> Option<()> {
        let (earlier, later) = self.samples.histogram(from).zip(self.samples.histogram(from + 1))?;
        let timestamps = self.samples.timestamps();
        let share = (time - timestamps[from]) as f64 / (timestamps[from + 1] - timestamps[from]) as f64;
        self.calculator.load(later);
        if is_counter && self.samples.falls_at(from + 1) {
            self.calculator.multiply(share);
            return Some(());
        }
        self.calculator.subtract(earlier)?;
        self.calculator.multiply(share);
        self.calculator.add(earlier)
    }
}
