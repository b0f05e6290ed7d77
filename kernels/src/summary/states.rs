//! What a summary of floats remembers, and how samples are added to it.

use crate::interrupt::Meter;
use crate::mergeable::common::Timeline;
use crate::pane::states::{ChangeCount, Greatest, Least, PairTerm, ResetCount, Side, StateRules, Sum, Value};
use crate::pane::{Columns, LaneSample, Runs};
use crate::samples::Samples;
use crate::simd::{Backend, LANES, Lanes, Mask, Numbers, Scalar, dispatch, vectorized};
use crate::time::TimeUnit;

/// From this length on, a run is worth spreading over vector lanes.
const LONG_RUN: usize = 64;

/// The sum of no drops. Adding it changes nothing, not even the sign of a zero.
const NO_DROP: [Scalar; 2] = [Scalar(-0.0), Scalar(0.0)];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TimedValue {
    pub(super) time: i64,
    pub(super) value: f64,
}

/// What the edge functions need: the samples at both ends, and the resets between them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct EdgeSummary {
    pub(super) count: u64,
    /// The sum of what the counter lost in resets, and its rounding error.
    pub(super) dropped: [Scalar; 2],
    pub(super) first: TimedValue,
    pub(super) second_last: TimedValue,
    pub(super) last: TimedValue,
}

impl EdgeSummary {
    #[inline(always)]
    pub(super) fn of(run: &Samples<'_>) -> Self {
        let Some(last) = run.len().checked_sub(1) else {
            return Self::default();
        };
        let sample = |at: usize| TimedValue { time: run.timestamps[at], value: run.values[at] };
        let drops = run.values.windows(2).filter(|pair| pair[1] < pair[0]);
        let dropped =
            drops.fold(NO_DROP, |dropped, pair| Sum(Value).merge(dropped, [Scalar(pair[0]), Scalar::zero()]));
        Self {
            count: run.len() as u64,
            dropped,
            first: sample(0),
            second_last: sample(last.saturating_sub(1)),
            last: sample(last),
        }
    }

    #[inline(always)]
    pub(super) fn merge(&mut self, later: &Self) {
        if self.count == 0 {
            *self = *later;
        } else if later.count > 0 {
            if later.first.value < self.last.value {
                self.dropped = Sum(Value).merge(self.dropped, [Scalar(self.last.value), Scalar::zero()]);
            }
            self.dropped = Sum(Value).merge(self.dropped, later.dropped);
            self.second_last = if later.count > 1 { later.second_last } else { self.last };
            self.last = later.last;
            self.count = self.count.saturating_add(later.count);
        }
    }
}

/// How many neighbouring samples differ or fall, and the values at both ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChangeCounts {
    pub(super) changes: f64,
    pub(super) resets: f64,
    pub(super) first: f64,
    pub(super) last: f64,
}

impl ChangeCounts {
    #[inline]
    pub(super) fn of(value: f64) -> Self {
        Self { changes: 0.0, resets: 0.0, first: value, last: value }
    }

    /// The counts of the `earlier` samples, if there are any, followed by the `later` ones.
    #[inline]
    pub(super) fn merged(earlier: Option<Self>, later: Self) -> Option<Self> {
        let Some(Self { changes, resets, first, last }) = earlier else { return Some(later) };
        // The pair of samples at the boundary adds 1 or 0 to each count.
        let one_or_zero = |(one, counts): (Scalar, Scalar)| (one & counts).0;
        Some(Self {
            changes: changes + one_or_zero(ChangeCount.of(Scalar(last), Scalar(later.first))) + later.changes,
            resets: resets + one_or_zero(ResetCount.of(Scalar(last), Scalar(later.first))) + later.resets,
            first,
            last: later.last,
        })
    }
}

/// The least and the greatest sample. Among equal values, the latest counts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    pub(super) least: TimedValue,
    pub(super) greatest: TimedValue,
}

impl Extremes {
    #[inline]
    pub(super) fn of(sample: TimedValue) -> Self {
        Self { least: sample, greatest: sample }
    }

    /// The extremes of the `earlier` samples, if there are any, and the `later` ones.
    #[inline]
    pub(super) fn merged(earlier: Option<Self>, later: Self) -> Option<Self> {
        let Some(earlier) = earlier else { return Some(later) };
        Some(Self {
            least: more_extreme::<Least>(earlier.least, later.least),
            greatest: more_extreme::<Greatest>(earlier.greatest, later.greatest),
        })
    }
}

fn more_extreme<S: Side>(earlier: TimedValue, later: TimedValue) -> TimedValue {
    let later_wins =
        earlier.value.is_nan() || S::ties_or_beats(Scalar(later.value), Scalar(earlier.value)).any();
    if later_wins { later } else { earlier }
}

/// The time of a line's first sample, from which the line counts its times.
#[derive(Clone, Copy, Debug)]
pub(super) struct LineOrigin {
    pub(super) time: i64,
    pub(super) unit: TimeUnit,
}

impl LineOrigin {
    #[inline]
    pub(super) fn timeline(self) -> Timeline {
        Timeline::at(self.time, self.unit)
    }
}

/// Adds the samples of `run` to a `state`. `time` converts a timestamp, for the states that read it.
#[inline]
pub(super) fn push_all<S: StateRules<N>, const N: usize>(
    rules: S,
    state: &mut [Scalar; N],
    run: &Samples<'_>,
    time: impl Fn(i64) -> f64,
) {
    if !S::TIMED && run.len() >= LONG_RUN {
        *state = rules.merge(*state, build_in_lanes(rules, run.values));
        return;
    }
    *state = run.timestamps.iter().zip(run.values).fold(*state, |state, (&timestamp, &value)| {
        let sample =
            LaneSample { value: Scalar(value), time: Scalar(time(timestamp)), active: Scalar::mask(true) };
        rules.push(state, sample)
    });
}

/// The state of `values`, built with vector instructions.
#[inline(never)]
fn build_in_lanes<S: StateRules<N>, const N: usize>(rules: S, values: &[f64]) -> [Scalar; N] {
    let run = Runs::new(Columns::of(values), [0; LANES], [values.len() as u32, 0, 0, 0]);
    dispatch!(Backend::detect(), V => {
        let built = vectorized!(V, run.build::<V, S, N>(rules, &Meter::new(None)));
        built.map_or_else(|_| S::empty(), |fields| fields.map(|field| Scalar(field.to_array()[0])))
    })
}
