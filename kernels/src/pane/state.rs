//! The public face of panes: states that an embedder implements, and their sliding merge.

use std::ops::Range;

use super::cuts::{Cuts, window_ranges};
use super::slide::slide;
use crate::asof::{Search, WindowEdges, Windows};
use crate::error::{Error, Result, expect_len, expect_positive};
use crate::filter::{SampleBuffer, Unwanted};
use crate::interrupt::Meter;
use crate::points::PointsMut;
use crate::prefetch::PrefetchQueue;
use crate::samples::{Facts, Samples};
use crate::simd::{Backend, dispatch};
use crate::time::{Grid, TimeUnit};

/// What a rollup remembers of a run of consecutive samples.
///
/// Cutting a series anywhere, adding each run to an empty state, and merging the states in time
/// order must give the state of the whole series.
///
/// ```
/// use windrow_kernels::pane::{PaneRollup, PaneState, Span, roll_up};
/// use windrow_kernels::{Grid, PointsBuffer, Result, Samples, TimeUnit};
///
/// /// How many samples are negative.
/// #[derive(Clone)]
/// struct Negatives(usize);
///
/// impl PaneState for Negatives {
///     fn empty(&self) -> Self {
///         Self(0)
///     }
///     fn add(&mut self, run: Samples<'_>) {
///         self.0 += run.values().iter().filter(|&&value| value < 0.0).count();
///     }
///     fn merge(&mut self, later: &Self) -> Result<()> {
///         self.0 += later.0;
///         Ok(())
///     }
/// }
///
/// impl PaneRollup for Negatives {
///     fn finish(&self, _window: Span) -> Option<f64> {
///         Some(self.0 as f64)
///     }
/// }
///
/// let samples = Samples::new(&[1, 2, 3], &[-1.0, 5.0, -2.0], TimeUnit::Milliseconds)?;
/// let mut out = PointsBuffer::new(4);
/// roll_up(&Negatives(0), samples, Grid::new(0, 3, 1)?, 3, out.as_points_mut())?;
/// assert_eq!(out.to_vec(), [None, Some(1.0), Some(1.0), Some(2.0)]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
pub trait PaneState: Clone {
    /// The state of no samples, with the settings of this one.
    fn empty(&self) -> Self;

    /// Adds samples that follow all those added so far. `run` is not empty and has no staleness markers.
    fn add(&mut self, run: Samples<'_>);

    /// Adds a state whose samples follow all those added so far.
    ///
    /// # Errors
    ///
    /// If the two states cannot be combined, for a reason of the implementation's own. A
    /// [`Summary`](crate::summary::Summary) gives [`Error::InvalidSummary`] if `later` is of another kind.
    fn merge(&mut self, later: &Self) -> Result<()>;
}

/// A state that gives one result, and so is a rollup. [`PaneState`] has an example.
pub trait PaneRollup: PaneState {
    /// The result for the `window` that this state covers. It holds at least one sample.
    fn finish(&self, window: Span) -> Option<f64>;
}

/// The time `(start, end]` of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The time just before the window: a sample at `start` is not in it.
    pub start: i64,
    /// The window's last time: a sample at `end` is in it.
    pub end: i64,
    /// The unit of `start` and `end`.
    pub unit: TimeUnit,
}

impl Span {
    /// The window `(start, end]`, in `unit`.
    pub const fn new(start: i64, end: i64, unit: TimeUnit) -> Self {
        Self { start, end, unit }
    }
}

/// A state with the times of its first and last sample, which keep merges in time order.
#[derive(Clone, Debug)]
pub struct Pane<S> {
    state: S,
    times: Option<(i64, i64, TimeUnit)>,
}

impl<S: PaneState> Pane<S> {
    /// An empty pane with the settings of `prototype`.
    #[inline]
    pub fn new(prototype: &S) -> Self {
        Self { state: prototype.empty(), times: None }
    }

    /// The state of the pane's samples.
    pub const fn state(&self) -> &S {
        &self.state
    }

    /// Puts together again a pane that was taken apart by [`state`](Self::state) and [`times`](Self::times).
    pub const fn from_parts(state: S, times: Option<(i64, i64, TimeUnit)>) -> Self {
        Self { state, times }
    }

    /// The timestamps of the pane's first and last sample, and their unit. `None` if it is empty.
    pub const fn times(&self) -> Option<(i64, i64, TimeUnit)> {
        self.times
    }

    /// Whether it holds no sample.
    pub const fn is_empty(&self) -> bool {
        self.times.is_none()
    }

    /// Adds samples that follow all those in the pane. Staleness markers are left out.
    ///
    /// # Errors
    ///
    /// [`Error::Overlap`] if `run` starts before the pane's last sample, and [`Error::UnitMismatch`] if it is
    /// in another unit than the pane's samples. The pane is then unchanged.
    #[inline(always)]
    pub fn add(&mut self, run: Samples<'_>) -> Result<()> {
        let Samples { timestamps, values, unit, facts } = run;
        if facts.has_markers() {
            self.add_filtered(timestamps, values, unit, facts)
        } else {
            self.add_without_markers(run)
        }
    }

    /// Adds a run that may have markers. It takes the run's fields one by one, so that the common case never
    /// has to put them in memory.
    #[inline(never)]
    fn add_filtered(
        &mut self,
        timestamps: &[i64],
        values: &[f64],
        unit: TimeUnit,
        facts: Facts,
    ) -> Result<()> {
        let run = Samples { timestamps, values, unit, facts };
        let mut buffer = SampleBuffer::default();
        self.add_without_markers(run.without(Unwanted::Markers, Backend::detect(), &mut buffer))
    }

    #[inline(always)]
    fn add_without_markers(&mut self, run: Samples<'_>) -> Result<()> {
        if let (Some(&first), Some(&last)) = (run.timestamps.first(), run.timestamps.last()) {
            self.times = Some(self.times_until((first, last, run.unit))?);
            self.state.add(run);
        }
        Ok(())
    }

    /// Adds a later pane, which may start at the timestamp where this one ends.
    ///
    /// # Errors
    ///
    /// [`Error::Overlap`] if `later` starts before this pane's last sample, since the jump back in time would
    /// look like a counter reset. [`Error::UnitMismatch`] if their units differ. Any error of
    /// [`PaneState::merge`].
    #[inline(always)]
    pub fn merge(&mut self, later: &Self) -> Result<()> {
        if let Some(times) = later.times {
            let times = self.times_until(times)?;
            self.state.merge(&later.state)?;
            self.times = Some(times);
        }
        Ok(())
    }

    /// The result for the `window` that this pane covers, or `None` if it is empty.
    pub fn finish(&self, window: Span) -> Option<f64>
    where
        S: PaneRollup,
    {
        if self.is_empty() { None } else { self.state.finish(window) }
    }

    /// The times that the pane has once samples at the `later` times are added, if those may follow its own.
    #[inline]
    fn times_until(&self, later: (i64, i64, TimeUnit)) -> Result<(i64, i64, TimeUnit)> {
        let (later_start, later_end, later_unit) = later;
        match self.times {
            Some((.., unit)) if unit != later_unit => Err(Error::UnitMismatch),
            Some((_, earlier_end, _)) if later_start < earlier_end => {
                Err(Error::Overlap { earlier_end, later_start })
            }
            Some((start, ..)) => Ok((start, later_end, later_unit)),
            None => Ok(later),
        }
    }
}

/// Gives `emit` the index and the merged panes of each of `windows`. On average a pane takes at most two
/// merges and a window one more, however long the windows are.
///
/// The windows are ranges of `panes`; neither their starts nor their ends may decrease.
///
/// ```
/// use windrow_kernels::pane::{Pane, merge_sliding};
/// use windrow_kernels::summary::{Summary, SummaryKind};
/// use windrow_kernels::{Samples, TimeUnit::Milliseconds};
///
/// let empty = Summary::new(SummaryKind::Sum);
/// let mut panes = vec![Pane::new(&empty); 3];
/// for (pane, time) in panes.iter_mut().zip([10, 20, 30]) {
///     pane.add(Samples::new(&[time], &[1.0], Milliseconds)?)?;
/// }
/// let mut times = Vec::new();
/// merge_sliding(&empty, panes, &[0..2, 1..3], |_, window| times.extend(window.times()))?;
/// assert_eq!(times, [(10, 20, Milliseconds), (20, 30, Milliseconds)]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::WrongWindow`] if a window is reversed, reaches past the last pane, or starts or ends before the
/// previous window does. Any error of [`Pane::merge`].
pub fn merge_sliding<S: PaneState>(
    prototype: &S,
    mut panes: Vec<Pane<S>>,
    windows: &[Range<usize>],
    emit: impl FnMut(usize, Pane<S>),
) -> Result<()> {
    let mut previous = &(0..0);
    for (point, window) in windows.iter().enumerate() {
        let moves_back = window.start < previous.start || window.end < previous.end;
        if moves_back || window.end < window.start || window.end > panes.len() {
            return Err(Error::WrongWindow { point });
        }
        previous = window;
    }
    let merge = |mut earlier: Pane<S>, later: &Pane<S>| earlier.merge(later).map(|()| earlier);
    slide(&mut panes, windows.iter().cloned(), &Pane::new(prototype), merge, emit)
}

/// Gives `emit` each point of `grid`, with one pane that holds all samples in its window `(T − window, T]`.
/// `prototype` gives the settings of the states.
///
/// # Errors
///
/// - [`Error::TooManyPoints`] if the grid has more than [`Rollup::MAX_POINTS`](crate::Rollup::MAX_POINTS).
/// - [`Error::NotPositive`] if `window` is zero or negative.
/// - [`Error::TimeOverflow`] if the first window's start, or the time from there to the grid's end, does not
///   fit in an `i64`.
/// - Any error of [`PaneState::merge`].
pub fn window_panes<S: PaneState>(
    prototype: &S,
    samples: Samples<'_>,
    grid: Grid,
    window: i64,
    emit: impl FnMut(usize, Pane<S>),
) -> Result<()> {
    grid.expect_few_points()?;
    expect_positive("window", window)?;
    let earliest = grid.start().checked_sub(window).ok_or(Error::TimeOverflow)?;
    if grid.end().checked_sub(earliest).is_none() {
        return Err(Error::TimeOverflow);
    }
    let backend = Backend::detect();
    let mut buffer = SampleBuffer::default();
    let samples = samples.between(earliest, grid.end()).without(Unwanted::Markers, backend, &mut buffer);

    let edges = WindowEdges::new(grid.start(), grid.step(), window, grid.points());
    let mut search = Search::default();
    let prefetch = &PrefetchQueue::default();
    let ranks = dispatch!(backend, V => {
        search.rank_windows::<V>(samples.timestamps, edges, None, prefetch, backend)
    });
    let meter = &Meter::new(None);
    let searched = Windows { samples, edges, ranks, out_offset: 0, meter, prefetch, backend };
    let mut cut_buffer = Vec::new();
    let cuts = Cuts::new(&searched, &mut cut_buffer);

    let mut panes = vec![Pane::new(prototype); cuts.panes()];
    for (index, pane) in panes.iter_mut().enumerate() {
        // If windows are shorter than the step, every second pane belongs to none.
        let is_between_windows =
            cuts.panes_per_window < cuts.panes_per_step && index % cuts.panes_per_step != 0;
        if !is_between_windows {
            pane.add(samples.slice(cuts.samples(index)))?;
        }
    }
    let windows: Vec<_> = window_ranges(cuts.panes_per_step, cuts.panes_per_window, grid.points()).collect();
    merge_sliding(prototype, panes, &windows, emit)
}

/// Evaluates the rollup that `prototype` is a state of, over `(T − window, T]` at each point of
/// `grid`. See [`PaneState`] for an example.
///
/// # Errors
///
/// [`Error::Length`] unless `out` has the grid's length, and the errors of [`window_panes`].
pub fn roll_up<S: PaneRollup>(
    prototype: &S,
    samples: Samples<'_>,
    grid: Grid,
    window: i64,
    mut out: PointsMut<'_>,
) -> Result<()> {
    expect_len("output points", grid.points(), out.values.len())?;
    out.clear();
    window_panes(prototype, samples, grid, window, |point, pane| {
        let span = grid.time(point).map(|end| Span { start: end - window, end, unit: samples.unit });
        out.set(point, span.and_then(|span| pane.finish(span)));
    })
}
