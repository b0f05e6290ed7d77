//! The result of each window that holds a histogram or a start time.

use super::evaluation::MixedEvaluation;
use super::events::SampleTypes;
use super::sums::{DroppedHistograms, float_sums};
use super::treatment::Treatment;
use super::windows::MixedWindow;
use crate::error::Result;
use crate::function::Function;
use crate::histogram::{HistogramSum, Note, Value};
use crate::mixed::change::{AfterFirst, MixedEnds, last_pair_change};

/// The rows at the ends of a window are prefetched this many windows ahead. They lie far apart.
const PREFETCH_DISTANCE: usize = 3;

impl MixedEvaluation<'_> {
    pub(super) fn evaluate(&mut self, treatment: Treatment, windows: &[MixedWindow]) -> Result<()> {
        self.meter.charge(windows.len())?;
        let mut filled = windows.iter().filter(|window| !window.samples.is_empty());
        match treatment {
            Treatment::TimesOnly => {}
            Treatment::OneSample => self.one_sample(filled)?,
            Treatment::StartTime => {
                for window in filled {
                    self.start_time(window);
                }
            }
            Treatment::CountPairs => {
                for window in filled {
                    self.count_pairs(window);
                }
            }
            Treatment::LastPair => {
                for window in filled {
                    self.last_pair(window)?;
                }
            }
            Treatment::Change => self.changes(windows)?,
            Treatment::Extended => self.extended(windows)?,
            Treatment::Sum => self.sums(windows)?,
            Treatment::FloatsOnly => {
                let has_both = filled.any(|window| self.types(&window.samples) == SampleTypes::Both);
                self.calculator.notes.add_if(has_both, Note::HistogramsIgnored);
            }
        }
        Ok(())
    }

    /// The instant selector, `first_over_time` and `last_over_time`.
    fn one_sample<'w>(&mut self, windows: impl Iterator<Item = &'w MixedWindow>) -> Result<()> {
        let mut last_picked = None;
        for window in windows {
            let is_first = self.function() == Function::FirstOverTime;
            let position = if is_first { window.samples.start } else { window.samples.end - 1 };
            let Some(histogram) = self.samples.histogram(position) else { continue };
            self.set_float(window, None);
            if last_picked.replace(position) == Some(position) {
                self.histograms.repeat(window.point)?;
            } else {
                self.histograms.push(window.point, histogram)?;
            }
        }
        Ok(())
    }

    fn start_time(&mut self, window: &MixedWindow) {
        let newest = self.samples.at(window.samples.end - 1);
        self.set_float(window, (!newest.is_marker()).then(|| window.times.unit.seconds(newest.start)));
    }

    /// `changes` and `resets`.
    fn count_pairs(&mut self, window: &MixedWindow) {
        let anchor = if self.rollup.settings.modifier.is_some() { self.anchor(window) } else { None };
        let samples = anchor.unwrap_or(window.samples.start)..window.samples.end;
        self.set_float(window, Some(self.events.pairs.between(&samples).len() as f64));
    }

    /// `irate` and `idelta`.
    fn last_pair(&mut self, window: &MixedWindow) -> Result<()> {
        self.set_float(window, None);
        if window.samples.len() < 2 {
            return Ok(());
        }
        let last = window.samples.end - 1;
        let pair = [self.samples.at(last - 1), self.samples.at(last)];
        let is_reset = self.samples.is_reset_at(last);
        match last_pair_change(self.calculator, self.function(), pair, is_reset, window.times.unit) {
            Some(Value::Float(value)) => self.set_float(window, Some(value)),
            Some(Value::Histogram(_)) => self.set_histogram(window)?,
            None => {}
        }
        Ok(())
    }

    /// `sum_over_time` and `avg_over_time`.
    fn sums(&mut self, windows: &[MixedWindow]) -> Result<()> {
        // The windows that cannot be merged from panes get an empty range.
        let merged_range = |window: &MixedWindow| {
            let merges = self.types(&window.samples) == SampleTypes::Histograms
                && self.adds_in_any_order(&window.samples);
            if merges { window.samples.clone() } else { 0..0 }
        };
        let merged_ranges: Vec<_> = windows.iter().map(merged_range).collect();
        let totals = self.histogram_sums(&merged_ranges, |term| term)?;
        for (nth, window) in windows.iter().enumerate() {
            let added_in_order: HistogramSum;
            let total = match self.types(&window.samples) {
                SampleTypes::Floats => continue,
                SampleTypes::Both => {
                    self.refuse_mixed_types(window);
                    continue;
                }
                SampleTypes::Histograms if self.adds_in_any_order(&window.samples) => &totals[nth],
                SampleTypes::Histograms => {
                    added_in_order =
                        self.histogram_sums(std::slice::from_ref(&window.samples), |term| term)?.remove(0);
                    &added_in_order
                }
            };
            if total.load(self.calculator, self.function() == Function::AvgOverTime).is_some() {
                self.set_histogram(window)?;
            }
        }
        Ok(())
    }

    /// `rate`, `increase` and `delta`.
    fn changes(&mut self, windows: &[MixedWindow]) -> Result<()> {
        let Self { samples, events, .. } = *self;
        // The samples of a window but for the first `skipped`, if they have these `types`.
        let of_type = |window: &MixedWindow, types: SampleTypes, skipped: usize| {
            let range = &window.samples;
            if events.types(&samples, range) == types { range.start + skipped..range.end } else { 0..0 }
        };
        // A reset between the first two histograms replaces the first, so it adds nothing.
        let dropped =
            self.dropped(windows.iter().map(|window| of_type(window, SampleTypes::Histograms, 1)))?;
        let mut dropped_floats = Vec::new();
        if !samples.starts.is_empty() {
            let resets =
                windows.iter().map(|window| events.pairs.between(&of_type(window, SampleTypes::Floats, 0)));
            let before = |reset: usize| samples.all.values[events.pairs.sample_before(reset)];
            dropped_floats = float_sums(&resets.collect::<Vec<_>>(), before)?;
        }

        for (nth, window) in windows.iter().enumerate().filter(|(_, window)| !window.samples.is_empty()) {
            if let Some(ahead) = windows.get(nth + PREFETCH_DISTANCE) {
                samples.prefetch_row(ahead.samples.start);
                samples.prefetch_row(ahead.samples.end.wrapping_sub(1));
            }
            let range = &window.samples;
            let ends = MixedEnds {
                function: self.function(),
                window: window.times,
                count: range.len() as u64,
                first: samples.at(range.start),
                last: samples.at(range.end - 1),
            };
            self.calculator.notes.add_if(!events.overlaps.between(range).is_empty(), Note::OverlappingStart);
            match self.types(range) {
                SampleTypes::Both => self.refuse_mixed_types(window),
                SampleTypes::Histograms => self.change_of_histograms(window, &ends, &dropped, nth)?,
                // The result of the kernels for floats stands, unless start times change it.
                SampleTypes::Floats if samples.starts.is_empty() => {}
                SampleTypes::Floats if ends.starts_inside() || !events.pairs.between(range).is_empty() => {
                    let dropped = dropped_floats.get(nth).copied().unwrap_or_default();
                    self.set_float(window, ends.of_floats(dropped));
                }
                SampleTypes::Floats => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn change_of_histograms(
        &mut self,
        window: &MixedWindow,
        ends: &MixedEnds<'_>,
        dropped: &DroppedHistograms<'_>,
        nth: usize,
    ) -> Result<()> {
        let Self { samples, events, .. } = *self;
        let rest = window.samples.start + 1..window.samples.end;
        let after_reset = match samples.histogram(rest.start) {
            Some(second) if !rest.is_empty() && samples.is_reset_at(rest.start) => Some(second.layout),
            _ => None,
        };
        let after_first = AfterFirst { schemas: events.schemas(&samples, &rest), after_reset };
        let loaded =
            ends.of_histograms(self.calculator, after_first, |calculator| dropped.add(nth, calculator));
        if loaded.is_none() {
            return Ok(());
        }
        self.calculator.notes.add_if(!events.gauges.within(&window.samples).is_empty(), Note::NotACounter);
        self.set_histogram(window)
    }
}
