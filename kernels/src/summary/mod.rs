//! Pane states for PromQL's range functions, to keep in place of raw samples.

mod kind;
mod mixed;
mod neighbours;
mod read;
mod words;

pub use kind::SummaryKind;
#[doc(hidden)]
pub use mixed::MixedSummary;

use crate::error::{Error, Result};
use crate::interrupt::Meter;
use crate::mergeable::common::Timeline;
use crate::pane::states::{
    Changed, Fell, Greatest, LaneState, Least, Line, Mean, PairTerm, Side, Sum, Value, Variance,
};
use crate::pane::{Columns, LaneSample, PaneState, Runs};
use crate::samples::Samples;
use crate::simd::{Backend, LANES, Lanes, Mask, Numbers, Scalar, dispatch, vectorized};
use crate::time::TimeUnit;

/// The [`PaneState`] of PromQL's range functions. [`read`](Self::read) answers every function of its
/// [`SummaryKind`].
///
/// PromQL has one sample per timestamp. A summary does not check that, and takes all as they come.
///
/// ```
/// use windrow_kernels::pane::{Pane, Span};
/// use windrow_kernels::summary::{Summary, SummaryKind};
/// use windrow_kernels::{Function, Samples, TimeUnit::Milliseconds};
///
/// let empty = Summary::new(SummaryKind::Edges);
/// let (mut pane, mut next) = (Pane::new(&empty), Pane::new(&empty));
/// pane.add(Samples::new(&[0, 10], &[5.0, 7.0], Milliseconds)?)?;
/// next.add(Samples::new(&[20, 30], &[1.0, 3.0], Milliseconds)?)?;
/// pane.merge(&next)?; // The reset between the panes is not lost.
///
/// let window = Span::new(0, 30, Milliseconds);
/// assert_eq!(pane.state().read(Function::Increase, &[], window, 30)?, Some(5.0));
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Summary(State);

#[derive(Clone, Copy, Debug, Default)]
struct Timed {
    time: i64,
    value: f64,
}

#[derive(Clone, Debug)]
enum State {
    Edges(Edges),
    Sum([Scalar; 5]),
    /// The least and the greatest, once there is a sample.
    Extremes(Option<[Timed; 2]>),
    Variance([Scalar; 4]),
    Changes(Option<Changes>),
    /// A least-squares line, after its origin: the first sample's time and unit, from which its times count.
    Line(Option<(i64, TimeUnit)>, [Scalar; 7]),
    Values(Vec<f64>),
}

#[derive(Clone, Copy, Debug, Default)]
struct Edges {
    count: u64,
    /// The sum of what the counter lost in resets, and its rounding error.
    dropped: [Scalar; 2],
    first: Timed,
    second_last: Timed,
    last: Timed,
}

impl Edges {
    #[inline(always)]
    fn of(run: &Samples<'_>) -> Self {
        let Some(last) = run.len().checked_sub(1) else {
            return Self::default();
        };
        let sample = |at: usize| Timed { time: run.timestamps[at], value: run.values[at] };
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
    fn merge(&mut self, later: &Self) {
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

/// The sum of no drops. Adding it changes nothing, not even the sign of a zero.
const NO_DROP: [Scalar; 2] = [Scalar(-0.0), Scalar(0.0)];

#[derive(Clone, Copy, Debug)]
struct Changes {
    changes: f64,
    resets: f64,
    first: f64,
    last: f64,
}

fn merge_changes(earlier: Option<Changes>, later: Changes) -> Option<Changes> {
    Some(earlier.map_or(later, |Changes { changes, resets, first, last }| {
        let between = |(one, counts): (Scalar, Scalar)| (one & counts).0;
        Changes {
            changes: changes + between(Changed.of(Scalar(last), Scalar(later.first))) + later.changes,
            resets: resets + between(Fell.of(Scalar(last), Scalar(later.first))) + later.resets,
            first,
            last: later.last,
        }
    }))
}

fn merge_extremes(earlier: Option<[Timed; 2]>, later: [Timed; 2]) -> Option<[Timed; 2]> {
    fn pick<S: Side>(earlier: Timed, later: Timed) -> Timed {
        let later_wins =
            earlier.value.is_nan() || S::ties_or_beats(Scalar(later.value), Scalar(earlier.value)).any();
        if later_wins { later } else { earlier }
    }
    Some(earlier.map_or(later, |[least, greatest]| {
        [pick::<Least>(least, later[0]), pick::<Greatest>(greatest, later[1])]
    }))
}

#[inline]
fn push_all<S: LaneState<N>, const N: usize>(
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
        rules.push(
            state,
            LaneSample { value: Scalar(value), time: Scalar(time(timestamp)), active: Scalar::mask(true) },
        )
    });
}

/// From this length on, a run is worth spreading over vector lanes.
const LONG_RUN: usize = 64;

#[inline(never)]
fn build_in_lanes<S: LaneState<N>, const N: usize>(rules: S, values: &[f64]) -> [Scalar; N] {
    let run = Runs::new(Columns::of(values), [0; LANES], [values.len() as u32, 0, 0, 0]);
    dispatch!(Backend::detect(), V => {
        let built = vectorized!(V, run.build::<V, S, N>(rules, &Meter::new(None)));
        built.map_or_else(|_| S::empty(), |fields| fields.map(|field| Scalar(field.to_array()[0])))
    })
}

impl Summary {
    /// A summary of no samples.
    #[inline(always)]
    pub fn new(kind: SummaryKind) -> Self {
        Self(match kind {
            SummaryKind::Edges => State::Edges(Edges::default()),
            SummaryKind::Sum => State::Sum(Mean::empty()),
            SummaryKind::Extremes => State::Extremes(None),
            SummaryKind::Variance => State::Variance(Variance::empty()),
            SummaryKind::Changes => State::Changes(None),
            SummaryKind::Line => State::Line(None, Line::empty()),
            SummaryKind::Values => State::Values(Vec::new()),
        })
    }

    fn is_empty(&self) -> bool {
        match &self.0 {
            State::Edges(edges) => edges.count == 0,
            State::Sum([count, ..]) | State::Variance([count, ..]) => count.0 == 0.0,
            State::Extremes(extremes) => extremes.is_none(),
            State::Changes(changes) => changes.is_none(),
            State::Line(origin, _) => origin.is_none(),
            State::Values(values) => values.is_empty(),
        }
    }

    /// The kind of summary, which decides the functions that it answers.
    #[inline]
    pub const fn kind(&self) -> SummaryKind {
        match self.0 {
            State::Edges(_) => SummaryKind::Edges,
            State::Sum(_) => SummaryKind::Sum,
            State::Extremes(_) => SummaryKind::Extremes,
            State::Variance(_) => SummaryKind::Variance,
            State::Changes(..) => SummaryKind::Changes,
            State::Line(..) => SummaryKind::Line,
            State::Values(_) => SummaryKind::Values,
        }
    }
}

impl PaneState for Summary {
    #[inline(always)]
    fn empty(&self) -> Self {
        Self::new(self.kind())
    }

    // Panes of a few samples are common, and a call would cost more than adding them.
    #[inline(always)]
    fn add(&mut self, run: Samples<'_>) {
        let untimed = |_| 0.0;
        match &mut self.0 {
            State::Edges(edges) => edges.merge(&Edges::of(&run)),
            State::Sum(state) => push_all(Mean, state, &run, untimed),
            State::Extremes(extremes) => {
                let samples =
                    run.timestamps.iter().zip(run.values).map(|(&time, &value)| [Timed { time, value }; 2]);
                *extremes = samples.fold(*extremes, merge_extremes);
            }
            State::Variance(state) => push_all(Variance, state, &run, untimed),
            State::Changes(changes) => {
                let samples = run.values.iter().map(|&value| Changes {
                    changes: 0.0,
                    resets: 0.0,
                    first: value,
                    last: value,
                });
                *changes = samples.fold(*changes, merge_changes);
            }
            State::Line(origin, state) => {
                if let Some(&first) = run.timestamps.first() {
                    let &mut (origin, unit) = origin.get_or_insert((first, run.unit));
                    push_all(Line, state, &run, |time| Timeline::at(origin, unit).time(time));
                }
            }
            State::Values(values) => values.extend_from_slice(run.values),
        }
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> Result<()> {
        match (&mut self.0, &later.0) {
            (State::Edges(edges), State::Edges(later)) => edges.merge(later),
            (State::Sum(state), State::Sum(later)) => *state = Mean.merge(*state, *later),
            (State::Extremes(extremes), State::Extremes(later)) => {
                *extremes = later.iter().copied().fold(*extremes, merge_extremes)
            }
            (State::Variance(state), State::Variance(later)) => *state = Variance.merge(*state, *later),
            (State::Changes(changes), State::Changes(later)) => {
                *changes = later.iter().copied().fold(*changes, merge_changes)
            }
            (State::Line(origin, state), State::Line(later_origin, later)) => {
                if let Some((later_origin, unit)) = *later_origin {
                    let &mut (origin, _) = origin.get_or_insert((later_origin, unit));
                    *state = Line.merge(
                        *state,
                        Line::delayed(*later, Scalar(Timeline::at(origin, unit).time(later_origin))),
                    );
                }
            }
            (State::Values(values), State::Values(later)) => values.extend_from_slice(later),
            _ => return Err(Error::InvalidSummary),
        }
        Ok(())
    }
}
