//! Pane states for PromQL's range functions, to keep in place of raw samples.

mod kind;
mod mixed;
mod neighbours;
mod read;
mod states;
mod words;

pub use kind::SummaryKind;
#[doc(hidden)]
pub use mixed::MixedSummary;

use self::states::{ChangeCounts, EdgeSummary, Extremes, LineOrigin, TimedValue, push_all};
use crate::error::{Error, Result};
use crate::pane::PaneState;
use crate::pane::states::{Line, Mean, StateRules, Variance};
use crate::samples::Samples;
use crate::simd::Scalar;

/// The [`PaneState`] of PromQL's range functions. [`read`](Self::read) answers every function of its
/// [`SummaryKind`].
///
/// PromQL has one sample per timestamp. A summary does not check that, and takes all as they come.
///
/// All its samples must have one unit of time, which a [`Pane`](crate::pane::Pane) checks. Of the summaries
/// only a line records its unit: merging two lines in different units gives [`Error::UnitMismatch`].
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
pub struct Summary(SummaryState);

#[derive(Clone, Debug)]
enum SummaryState {
    Edges(EdgeSummary),
    Sum([Scalar; 5]),
    /// `None` until there is a sample.
    Extremes(Option<Extremes>),
    Variance([Scalar; 4]),
    /// `None` until there is a sample.
    Changes(Option<ChangeCounts>),
    /// The sums of a least-squares line. It has an origin once there is a sample.
    Line(Option<LineOrigin>, [Scalar; 7]),
    Values(Vec<f64>),
}

impl Summary {
    /// A summary of no samples.
    #[inline(always)]
    pub fn new(kind: SummaryKind) -> Self {
        Self(match kind {
            SummaryKind::Edges => SummaryState::Edges(EdgeSummary::default()),
            SummaryKind::Sum => SummaryState::Sum(Mean::empty()),
            SummaryKind::Extremes => SummaryState::Extremes(None),
            SummaryKind::Variance => SummaryState::Variance(Variance::empty()),
            SummaryKind::Changes => SummaryState::Changes(None),
            SummaryKind::Line => SummaryState::Line(None, Line::empty()),
            SummaryKind::Values => SummaryState::Values(Vec::new()),
        })
    }

    fn is_empty(&self) -> bool {
        match &self.0 {
            SummaryState::Edges(edges) => edges.count == 0,
            SummaryState::Sum([count, ..]) | SummaryState::Variance([count, ..]) => count.0 == 0.0,
            SummaryState::Extremes(extremes) => extremes.is_none(),
            SummaryState::Changes(changes) => changes.is_none(),
            SummaryState::Line(origin, _) => origin.is_none(),
            SummaryState::Values(values) => values.is_empty(),
        }
    }

    /// The kind of summary, which decides the functions that it answers.
    #[inline]
    pub const fn kind(&self) -> SummaryKind {
        match self.0 {
            SummaryState::Edges(_) => SummaryKind::Edges,
            SummaryState::Sum(_) => SummaryKind::Sum,
            SummaryState::Extremes(_) => SummaryKind::Extremes,
            SummaryState::Variance(_) => SummaryKind::Variance,
            SummaryState::Changes(..) => SummaryKind::Changes,
            SummaryState::Line(..) => SummaryKind::Line,
            SummaryState::Values(_) => SummaryKind::Values,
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
            SummaryState::Edges(edges) => edges.merge(&EdgeSummary::of(&run)),
            SummaryState::Sum(state) => push_all(Mean, state, &run, untimed),
            SummaryState::Extremes(extremes) => {
                let samples = run.timestamps.iter().zip(run.values);
                let singles = samples.map(|(&time, &value)| Extremes::of(TimedValue { time, value }));
                *extremes = singles.fold(*extremes, Extremes::merged);
            }
            SummaryState::Variance(state) => push_all(Variance, state, &run, untimed),
            SummaryState::Changes(counts) => {
                let singles = run.values.iter().map(|&value| ChangeCounts::of(value));
                *counts = singles.fold(*counts, ChangeCounts::merged);
            }
            SummaryState::Line(origin, state) => {
                if let Some(&first) = run.timestamps.first() {
                    let origin = *origin.get_or_insert(LineOrigin { time: first, unit: run.unit });
                    push_all(Line, state, &run, |time| origin.timeline().time(time));
                }
            }
            SummaryState::Values(values) => values.extend_from_slice(run.values),
        }
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> Result<()> {
        match (&mut self.0, &later.0) {
            (SummaryState::Edges(edges), SummaryState::Edges(later)) => edges.merge(later),
            (SummaryState::Sum(state), SummaryState::Sum(later)) => *state = Mean.merge(*state, *later),
            (SummaryState::Extremes(extremes), SummaryState::Extremes(later)) => {
                if let Some(later) = *later {
                    *extremes = Extremes::merged(*extremes, later);
                }
            }
            (SummaryState::Variance(state), SummaryState::Variance(later)) => {
                *state = Variance.merge(*state, *later)
            }
            (SummaryState::Changes(counts), SummaryState::Changes(later)) => {
                if let Some(later) = *later {
                    *counts = ChangeCounts::merged(*counts, later);
                }
            }
            (SummaryState::Line(origin, state), SummaryState::Line(later_origin, later)) => {
                if let Some(later_origin) = *later_origin {
                    let origin = *origin.get_or_insert(later_origin);
                    if origin.unit != later_origin.unit {
                        return Err(Error::UnitMismatch);
                    }
                    let delay = origin.timeline().time(later_origin.time);
                    *state = Line.merge(*state, Line::delayed(*later, Scalar(delay)));
                }
            }
            (SummaryState::Values(values), SummaryState::Values(later)) => values.extend_from_slice(later),
            _ => return Err(Error::InvalidSummary),
        }
        Ok(())
    }
}
