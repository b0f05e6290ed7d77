//! Pane states for PromQL's range functions, to keep in place of raw samples.

mod read;
mod words;

use super::common::Timeline;
use super::states::{
    Changed, Dropped, Fell, Greatest, LaneState, Least, Line, Mean, Pairs, Sample, Side, Variance,
};
use super::{PaneState, Span};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::samples::Samples;
use crate::simd::{Floats, Scalar};
use crate::time::TimeUnit;

crate::named_enum! {
    /// What a [`Summary`] remembers, and so which functions it answers.
    pub enum SummaryKind {
        Edges = "edges",
        Sum = "sum",
        Extremes = "extremes",
        Variance = "variance",
        Changes = "changes",
        Line = "line",
        Values = "values",
    }
}

impl SummaryKind {
    /// The kind that answers a PromQL range function.
    pub fn of(function: Function) -> Option<Self> {
        use Function::*;
        Some(match function {
            Rate | Increase | Delta | Irate | Idelta | FirstOverTime | LastOverTime | TsOfFirstOverTime
            | TsOfLastOverTime | CountOverTime | PresentOverTime => Self::Edges,
            SumOverTime | AvgOverTime => Self::Sum,
            MinOverTime | MaxOverTime | TsOfMinOverTime | TsOfMaxOverTime => Self::Extremes,
            StddevOverTime | StdvarOverTime => Self::Variance,
            Changes | Resets => Self::Changes,
            Deriv | PredictLinear => Self::Line,
            QuantileOverTime | MadOverTime | DoubleExponentialSmoothing => Self::Values,
            _ => return None,
        })
    }
}

/// The [`PaneState`] of PromQL's range functions. [`read`](Self::read) answers any of its kind.
///
/// ```
/// use windrow_kernels::pane::{Pane, Span, Summary, SummaryKind};
/// use windrow_kernels::{Function, Samples, TimeUnit::Milliseconds};
///
/// let empty = Summary::new(SummaryKind::Edges);
/// let (mut pane, mut next) = (Pane::new(&empty), Pane::new(&empty));
/// pane.add(Samples::new(&[0, 10], &[5.0, 7.0], Milliseconds)?)?;
/// next.add(Samples::new(&[20, 30], &[1.0, 3.0], Milliseconds)?)?;
/// pane.merge(&next)?; // The reset between the panes is not lost.
///
/// let window = Span { start: 0, end: 30, unit: Milliseconds };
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
    /// The changes, and the resets.
    Changes([Scalar; 4], [Scalar; 4]),
    /// Its times count from the first sample's, which is given with its unit.
    Line(Option<(i64, TimeUnit)>, [Scalar; 7]),
    Values(Vec<f64>),
}

#[derive(Clone, Copy, Debug, Default)]
struct Edges {
    count: u64,
    /// The sum of what the counter lost in resets.
    dropped: f64,
    first: Timed,
    second_last: Timed,
    last: Timed,
}

impl Edges {
    #[inline]
    fn of(run: &Samples<'_>) -> Self {
        let Some(last) = run.len().checked_sub(1) else {
            return Self::default();
        };
        let sample = |at: usize| Timed { time: run.timestamps[at], value: run.values[at] };
        let drops = run.values.windows(2).filter(|pair| pair[1] < pair[0]);
        let dropped = drops.fold(-0.0, |dropped, pair| dropped + pair[0]);
        Self {
            count: run.len() as u64,
            dropped,
            first: sample(0),
            second_last: sample(last.saturating_sub(1)),
            last: sample(last),
        }
    }

    #[inline]
    fn merge(&mut self, later: &Self) {
        if self.count == 0 {
            *self = *later;
        } else if later.count > 0 {
            let between =
                Pairs(Dropped).term(Scalar(self.last.value), Scalar(later.first.value), Scalar::mask(true));
            self.dropped = self.dropped + between.0 + later.dropped;
            self.second_last = if later.count > 1 { later.second_last } else { self.last };
            self.last = later.last;
            self.count = self.count.saturating_add(later.count);
        }
    }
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
    *state = run.timestamps.iter().zip(run.values).fold(*state, |state, (&timestamp, &value)| {
        rules.push(
            state,
            Sample { value: Scalar(value), time: Scalar(time(timestamp)), active: Scalar::mask(true) },
        )
    });
}

impl Summary {
    /// A summary of no samples.
    #[inline]
    pub fn new(kind: SummaryKind) -> Self {
        Self(match kind {
            SummaryKind::Edges => State::Edges(Edges::default()),
            SummaryKind::Sum => State::Sum(Mean::empty()),
            SummaryKind::Extremes => State::Extremes(None),
            SummaryKind::Variance => State::Variance(Variance::empty()),
            SummaryKind::Changes => State::Changes(Pairs::<Changed>::empty(), Pairs::<Fell>::empty()),
            SummaryKind::Line => State::Line(None, Line::empty()),
            SummaryKind::Values => State::Values(Vec::new()),
        })
    }

    /// What it remembers.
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
    #[inline]
    fn empty(&self) -> Self {
        Self::new(self.kind())
    }

    #[inline]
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
            State::Changes(changes, resets) => {
                push_all(Pairs(Changed), changes, &run, untimed);
                push_all(Pairs(Fell), resets, &run, untimed);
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

    #[inline]
    fn merge(&mut self, later: &Self) -> Result<()> {
        match (&mut self.0, &later.0) {
            (State::Edges(edges), State::Edges(later)) => edges.merge(later),
            (State::Sum(state), State::Sum(later)) => *state = Mean.merge(*state, *later),
            (State::Extremes(extremes), State::Extremes(later)) => {
                *extremes = later.iter().copied().fold(*extremes, merge_extremes)
            }
            (State::Variance(state), State::Variance(later)) => *state = Variance.merge(*state, *later),
            (State::Changes(changes, resets), State::Changes(later_changes, later_resets)) => {
                *changes = Pairs(Changed).merge(*changes, *later_changes);
                *resets = Pairs(Fell).merge(*resets, *later_resets);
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

    /// By kind: `increase`, `sum_over_time`, `max_over_time`, `stdvar_over_time`, `changes`,
    /// `deriv` or `mad_over_time`.
    fn finish(&self, window: Span) -> Option<f64> {
        let function = match self.kind() {
            SummaryKind::Edges => Function::Increase,
            SummaryKind::Sum => Function::SumOverTime,
            SummaryKind::Extremes => Function::MaxOverTime,
            SummaryKind::Variance => Function::StdvarOverTime,
            SummaryKind::Changes => Function::Changes,
            SummaryKind::Line => Function::Deriv,
            SummaryKind::Values => Function::MadOverTime,
        };
        self.read(function, &[], window, window.end).ok().flatten()
    }
}
