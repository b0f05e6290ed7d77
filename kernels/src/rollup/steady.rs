//! Where a MetricsQL rollup gives the same points whatever the bounds of its query.
//!
//! Those bounds matter in three ways: they hide samples before and after a window, they decide which gaps the
//! scrape interval is estimated from, and they decide how many resets are added up. None of that shows in a
//! *steady* period of a series, where finite values come at even gaps.
//!
//! ```text
//! samples   · · · · · · · · ·     · · · · · · · ×
//! steady   ├─────────────────┤   ├─────────────┤
//! ```
//!
//! So queries that see only one such period can share one evaluation.

use std::ops::{Range, RangeInclusive};

use super::Rollup;
use super::gap_limit::{EVEN_GAP_PARTS, LAST_GAPS, LEAST_EVEN_GAP_MS, most_gap_limit};
use crate::function::Function;
use crate::samples::{HUGE, Samples};

/// If at least this many of the [`LAST_GAPS`] are even, the scrape interval is an even gap too.
const LEAST_EVEN_GAPS: usize = 17;

/// Adding resets up to this many times a value costs less than 1e-12 of it in rounding.
const MOST_CORRECTION: f64 = 1e3;

/// Whole numbers below this are added without rounding.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// The steady periods of one series, for one rollup.
#[derive(Debug, Default)]
pub struct Steady {
    /// The times of each period, in order.
    periods: Vec<RangeInclusive<i64>>,
    /// The time of the second sample. A query that ends before it sees no gap to estimate the interval from.
    second_time: i64,
}

impl Steady {
    /// Whether a query that sees these `times` gives the points that the rollup gives for the whole series.
    #[inline]
    pub fn holds_at(&self, times: &RangeInclusive<i64>) -> bool {
        let found = self.periods.partition_point(|period| period.end() < times.end());
        self.second_time <= *times.end()
            && self.periods.get(found).is_some_and(|period| period.start() <= times.start())
    }
}

/// What a series must keep to, to be steady for one rollup.
struct EvenGaps {
    /// The gaps between samples that count as even.
    even: RangeInclusive<i64>,
    /// Whether the window has the same length in every query.
    has_fixed_window: bool,
}

impl Rollup {
    /// Whether it reads nothing but the samples in a window of fixed length, so that every series is steady.
    #[doc(hidden)]
    pub fn reads_only_its_window(&self) -> bool {
        let is_fixed =
            self.settings.window.is_some() || !self.signature.widens_window() || self.frame.per_point;
        is_fixed
            && !self.signature.looks_further_back()
            && !self.signature.removes_resets()
            && !self.reads_uncertain_neighbours()
    }

    /// Whether it reads a sample beside its window that a query may not see, however steady the series is.
    fn reads_uncertain_neighbours(&self) -> bool {
        use Function::*;
        matches!(self.settings.function, ModeOverTime | HoltWinters | ZscoreOverTime | Integrate)
    }

    /// The steady periods of `samples`.
    #[doc(hidden)]
    pub fn steady(&self, samples: Samples<'_>) -> Steady {
        let ignored =
            samples.values.iter().rev().take_while(|value| value.is_nan() && !self.signature.sees_markers());
        let samples = samples.slice(0..samples.len() - ignored.count());
        let Some(EvenGaps { even, has_fixed_window }) = self.even_gaps(&samples) else {
            return Steady::default();
        };
        let timestamps = samples.timestamps;
        // The per-point mode hides the sample after a series' first, which `increase` and `delta` use to
        // judge whether the counter started at zero.
        let needs_next =
            self.frame.per_point && matches!(self.settings.function, Function::Increase | Function::Delta);

        // A period reaches a gap beyond its samples, but not as far as another sample. Where the series
        // begins or ends, every query sees the same nothing.
        let times_of = |run: Range<usize>| {
            let from = timestamps[run.start].saturating_sub(even.end() - 1);
            let until = timestamps[run.end - 1].saturating_add(even.end() - 1);
            let from = match run.start.checked_sub(1) {
                Some(previous) => from.max(timestamps[previous] + 1),
                None if needs_next => from,
                None => i64::MIN,
            };
            let until = match timestamps.get(run.end) {
                Some(next) => until.min(next - 1),
                None if has_fixed_window => i64::MAX,
                None => until,
            };
            from..=until
        };
        let runs = self.steady_runs(&samples, &even).into_iter().filter(|run| run.len() > 1);
        Steady {
            periods: runs.map(times_of).collect(),
            second_time: timestamps.get(1).copied().unwrap_or(i64::MAX),
        }
    }

    /// The positions of consecutive samples that have ordinary values and `even` gaps.
    fn steady_runs(&self, samples: &Samples<'_>, even: &RangeInclusive<i64>) -> Vec<Range<usize>> {
        let adds_resets = self.signature.removes_resets() && !self.frame.per_point;
        let mut runs = Vec::new();
        let mut first = 0;
        let mut previous = f64::NAN;
        let mut correction = 0.0;
        for (nth, &value) in samples.values.iter().enumerate() {
            if adds_resets && value < previous {
                correction += previous.abs() + value.abs();
            }
            if !value.is_nan() {
                previous = value;
            }
            if !survives_correction(value, correction) {
                runs.push(first..nth);
                first = nth + 1;
            } else if nth > first && !even.contains(&(samples.timestamps[nth] - samples.timestamps[nth - 1]))
            {
                runs.push(first..nth);
                first = nth;
            }
        }
        runs.push(first..samples.len());
        runs
    }

    /// `None` if the settings or the series allow no steady period.
    fn even_gaps(&self, samples: &Samples<'_>) -> Option<EvenGaps> {
        let settings = &self.settings;
        let five_minutes = settings.unit.five_minutes();
        let even;
        let most_gap;
        let gap_limit;
        if self.frame.per_point
            && let Some(inner) = settings.subquery
        {
            // In the per-point mode, the gap limit is five minutes whatever the samples are.
            even = inner.step()..=inner.step();
            most_gap = five_minutes;
            gap_limit = five_minutes;
        } else {
            even = usual_gaps(samples.timestamps, settings.unit.per_millisecond())?;
            most_gap = five_minutes / 2;
            gap_limit = most_gap_limit(*even.end(), settings.unit);
        }
        let is_widened = self.widens_window();
        let width = self.frame.edges.width;
        let has_fixed_window = !is_widened || width >= gap_limit;
        // However far the window of a bare selector is widened, it has the same last sample.
        let has_fixed_samples = (has_fixed_window && width >= *even.end())
            || (is_widened && settings.function == Function::DefaultRollup);
        let may_be_steady =
            has_fixed_samples && *even.end() <= most_gap && !self.reads_uncertain_neighbours();
        may_be_steady.then_some(EvenGaps { even, has_fixed_window })
    }
}

/// The range of even gaps around the median of the last gaps of a series. `None` unless nearly all of the
/// last gaps are in that range.
fn usual_gaps(timestamps: &[i64], ticks_per_ms: i64) -> Option<RangeInclusive<i64>> {
    let recent = timestamps.last_chunk::<{ LAST_GAPS + 1 }>()?;
    let mut gaps: [i64; LAST_GAPS] = std::array::from_fn(|nth| recent[nth + 1] - recent[nth]);
    let (_, &mut usual, _) = gaps.select_nth_unstable(LAST_GAPS / 2);
    let even = usual - usual / EVEN_GAP_PARTS..=usual.saturating_add(usual / EVEN_GAP_PARTS);
    let is_usual = usual >= LEAST_EVEN_GAP_MS * ticks_per_ms
        && gaps.iter().filter(|gap| even.contains(gap)).count() >= LEAST_EVEN_GAPS;
    is_usual.then_some(even)
}

/// Whether `value` is finite, and loses next to nothing if up to `correction` is added to it.
#[inline]
fn survives_correction(value: f64, correction: f64) -> bool {
    let is_whole = |number: f64| (number as i64) as f64 == number;
    value.abs() < HUGE
        && (correction <= MOST_CORRECTION * value.abs()
            || (is_whole(value) && is_whole(correction) && correction + value.abs() < EXACT_INTEGERS))
}
