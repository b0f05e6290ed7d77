//! The result of each window that holds a histogram or a start time.

use super::marks::Types;
use super::series::Formulas;
use super::sums::{Dropped, float_sums};
use super::treatment::Treatment;
use super::windows::Window;
use crate::error::Result;
use crate::function::Function;
use crate::histogram::{Note, Total, Value};
use crate::mixed::change::{Ends, Later, of_last_pair};

/// The rows at the ends of a window are asked for this many windows ahead. They lie far apart.
const PREFETCH_DISTANCE: usize = 3;

impl Formulas<'_> {
    pub(super) fn evaluate(&mut self, treatment: Treatment, windows: &[Window]) -> Result<()> {
        self.meter.charge(windows.len())?;
        let mut filled = windows.iter().filter(|window| !window.samples.is_empty());
        match treatment {
            Treatment::AnySample => {}
            Treatment::Pick => self.pick(filled)?,
            Treatment::StartTime => filled.for_each(|window| self.start_time(window)),
            Treatment::Pairs => filled.for_each(|window| self.count_pairs(window)),
            Treatment::LastPair => filled.try_for_each(|window| self.last_pair(window))?,
            Treatment::Change => self.changes(windows)?,
            Treatment::Extended => self.extended(windows)?,
            Treatment::Sum => self.sums(windows)?,
            Treatment::FloatsOnly => {
                let has_both = filled.any(|window| self.types(&window.samples) == Types::Both);
                self.calculator.notes.add_if(has_both, Note::HistogramsIgnored);
            }
        }
        Ok(())
    }

    fn pick<'w>(&mut self, windows: impl Iterator<Item = &'w Window>) -> Result<()> {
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

    fn start_time(&mut self, window: &Window) {
        let newest = self.samples.at(window.samples.end - 1);
        self.set_float(window, (!newest.is_marker()).then(|| window.times.unit.seconds(newest.start)));
    }

    fn count_pairs(&mut self, window: &Window) {
        let first = self.rollup.settings.modifier.and_then(|_| self.anchor(window));
        let samples = first.unwrap_or(window.samples.start)..window.samples.end;
        self.set_float(window, Some(self.marks.pairs.between(&samples).len() as f64));
    }

    fn last_pair(&mut self, window: &Window) -> Result<()> {
        self.set_float(window, None);
        if window.samples.len() < 2 {
            return Ok(());
        }
        let last = window.samples.end - 1;
        let pair = [self.samples.at(last - 1), self.samples.at(last)];
        match of_last_pair(
            self.calculator,
            self.function(),
            pair,
            self.samples.is_reset_at(last),
            window.times.unit,
        ) {
            Some(Value::Float(value)) => self.set_float(window, Some(value)),
            Some(Value::Histogram(_)) => self.set_histogram(window)?,
            None => {}
        }
        Ok(())
    }

    /// `sum_over_time` and `avg_over_time`.
    fn sums(&mut self, windows: &[Window]) -> Result<()> {
        let merged = |window: &Window| {
            let merges =
                self.types(&window.samples) == Types::Histograms && self.adds_in_any_order(&window.samples);
            if merges { window.samples.clone() } else { 0..0 }
        };
        let totals = self.totals(&windows.iter().map(merged).collect::<Vec<_>>(), |term| term)?;
        for (nth, window) in windows.iter().enumerate() {
            let walked: Total;
            let total = match self.types(&window.samples) {
                Types::Floats => continue,
                Types::Both => {
                    self.refuse_both(window);
                    continue;
                }
                Types::Histograms if self.adds_in_any_order(&window.samples) => &totals[nth],
                Types::Histograms => {
                    walked = self.totals(std::slice::from_ref(&window.samples), |term| term)?.remove(0);
                    &walked
                }
            };
            if total.load(self.calculator, self.function() == Function::AvgOverTime).is_some() {
                self.set_histogram(window)?;
            }
        }
        Ok(())
    }

    /// `rate`, `increase` and `delta`.
    fn changes(&mut self, windows: &[Window]) -> Result<()> {
        let Self { samples, marks, .. } = *self;
        let of_type = |window: &Window, types: Types, skipped: usize| {
            let range = &window.samples;
            if marks.types(&samples, range) == types { range.start + skipped..range.end } else { 0..0 }
        };
        // A reset between the first two histograms replaces the first, so it adds nothing.
        let dropped = self.dropped(windows.iter().map(|window| of_type(window, Types::Histograms, 1)))?;
        let mut dropped_floats = Vec::new();
        if !samples.starts.is_empty() {
            let resets = windows.iter().map(|window| marks.pairs.between(&of_type(window, Types::Floats, 0)));
            let before = |reset: usize| samples.all.values[marks.pairs.0[reset] as usize - 1];
            dropped_floats = float_sums(&resets.collect::<Vec<_>>(), before)?;
        }

        for (nth, window) in windows.iter().enumerate().filter(|(_, window)| !window.samples.is_empty()) {
            if let Some(ahead) = windows.get(nth + PREFETCH_DISTANCE) {
                samples.prefetch_row(ahead.samples.start);
                samples.prefetch_row(ahead.samples.end.wrapping_sub(1));
            }
            let range = &window.samples;
            let ends = Ends {
                function: self.function(),
                window: window.times,
                count: range.len() as u64,
                first: samples.at(range.start),
                last: samples.at(range.end - 1),
            };
            self.calculator.notes.add_if(!marks.overlaps.between(range).is_empty(), Note::OverlappingStart);
            match self.types(range) {
                Types::Both => self.refuse_both(window),
                Types::Histograms => self.change_of_histograms(window, &ends, &dropped, nth)?,
                Types::Floats if samples.starts.is_empty() => {}
                Types::Floats if ends.starts_inside() || !marks.pairs.between(range).is_empty() => {
                    self.set_float(
                        window,
                        ends.of_floats(dropped_floats.get(nth).copied().unwrap_or_default()),
                    );
                }
                Types::Floats => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn change_of_histograms(
        &mut self,
        window: &Window,
        ends: &Ends<'_>,
        dropped: &Dropped<'_>,
        nth: usize,
    ) -> Result<()> {
        let Self { samples, marks, .. } = *self;
        let rest = window.samples.start + 1..window.samples.end;
        let second =
            samples.histogram(rest.start).filter(|_| !rest.is_empty() && samples.is_reset_at(rest.start));
        let later = Later {
            schemas: marks.schemas(&samples, &rest),
            after_reset: second.map(|second| second.layout),
        };
        if ends.of_histograms(self.calculator, later, |calculator| dropped.add(nth, calculator)).is_none() {
            return Ok(());
        }
        self.calculator.notes.add_if(!marks.gauges.within(&window.samples).is_empty(), Note::NotACounter);
        self.set_histogram(window)
    }
}
