//! The times that one node reads, once the query's grid is known.

use std::ops::RangeInclusive;

use windrow_kernels::{Dialect, Function, Grid, Mode, RollupBuilder, TimeUnit};

use super::{INSTANT_STEP_MS, PREVIOUS_SAMPLE_MS};
use crate::error::{Result, TIME_OVERFLOW};
use crate::plan::{At, ByNode, Duration, Finish, Node, Op, Rollup, Selection};
use crate::time::{align_down, align_up, to_ticks};

/// The times that a whole query is asked for. Within a subquery, nodes have grids of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct QueryGrid {
    pub(crate) grid: Grid,
    pub(crate) mode: Mode,
}

impl QueryGrid {
    pub(crate) fn instant(time_ms: i64) -> Result<Self> {
        Ok(Self { grid: instant_grid(time_ms)?, mode: Mode::Range })
    }

    /// What `step()` and `1i` mean to a node that is evaluated on `grid`.
    pub(crate) fn step_ms(self, dialect: Dialect, grid: Grid) -> i64 {
        match dialect {
            Dialect::PromQl if self.grid.start() == self.grid.end() => 0,
            Dialect::PromQl => self.grid.step(),
            _ if self.mode == Mode::PerPoint => INSTANT_STEP_MS,
            _ => grid.step(),
        }
    }

    /// The grid whose ends `start()` and `end()` are to a node that is evaluated on `grid`.
    pub(crate) fn bounds(self, dialect: Dialect, grid: Grid) -> Grid {
        if dialect == Dialect::PromQl { self.grid } else { grid }
    }
}

/// The grid of an instant query at `time_ms`.
///
/// # Errors
///
/// If the time is too far from the epoch.
pub fn instant_grid(time_ms: i64) -> Result<Grid> {
    Ok(Grid::new(time_ms, time_ms, INSTANT_STEP_MS)?)
}

/// A rollup's [`Selection`] on a grid, with the query's step and bounds put in. All is in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) dialect: Dialect,
    pub(crate) grid: Grid,
    mode: Mode,
    window: Option<i64>,
    offset: i64,
    at: Option<i64>,
    /// The step of a subquery.
    step: i64,
}

impl Timing {
    pub(crate) fn new(query: QueryGrid, selection: &Selection, dialect: Dialect, grid: Grid) -> Result<Self> {
        let step_ms = query.step_ms(dialect, grid);
        let resolve = |duration: &Duration| duration.resolve(step_ms, query.grid.end() - query.grid.start());
        // To MetricsQL, zero is the same as nothing.
        let written = |duration: &Option<Duration>| -> Result<Option<i64>> {
            let Some(duration) = duration else { return Ok(None) };
            let ms = resolve(duration)?;
            Ok(if ms == 0 && dialect != Dialect::PromQl { None } else { Some(ms) })
        };
        let at = selection.at.map(|at| match at {
            At::Start => query.bounds(dialect, grid).start(),
            At::End => query.bounds(dialect, grid).end(),
            At::Time(ms) => ms,
        });
        Ok(Self {
            dialect,
            grid,
            mode: query.mode,
            window: written(&selection.window)?,
            offset: resolve(&selection.offset)?,
            at,
            step: written(&selection.step)?.unwrap_or(step_ms),
        })
    }

    /// Sorting by this puts rollups with equal windows side by side.
    pub(crate) fn windows_key(&self) -> impl Ord + use<> {
        (self.grid.start(), self.grid.step(), self.window, self.offset, self.at)
    }

    /// The times in the window of a rollup at its first point, if that is neither widened nor pinned.
    pub(crate) fn first_window(&self) -> RangeInclusive<i64> {
        let end = self.grid.start().saturating_sub(self.offset);
        end.saturating_sub(self.window.unwrap_or(self.grid.step()) - 1)..=end
    }

    /// The same selection on another `grid` of the same step.
    pub(crate) const fn on(self, grid: Grid) -> Self {
        Self { grid, ..self }
    }

    /// The kernel of `rollup` for samples in `unit`, still without its parameters.
    pub(crate) fn kernel(&self, rollup: &Rollup, unit: TimeUnit) -> Result<RollupBuilder> {
        let ticks = |ms: i64| to_ticks(ms, unit);
        let grid = Grid::new(ticks(self.grid.start())?, ticks(self.grid.end())?, ticks(self.grid.step())?)?;
        let window = self.window.map(ticks).transpose()?;
        let mut kernel = rollup.kernel(self.dialect, grid, window).unit(unit).mode(self.mode);
        kernel = kernel.offset(ticks(self.offset)?);
        if let Some(at) = self.at {
            kernel = kernel.at(ticks(at)?);
        }
        if let Some(lookback) = rollup.selection.lookback_ms
            && !rollup.is_instant(self.dialect)
        {
            kernel = kernel.lookback(ticks(lookback)?);
        }
        Ok(kernel)
    }

    /// The times of the raw samples that can affect `rollup`. The kernel knows them.
    pub(crate) fn times(&self, rollup: &Rollup) -> Result<RangeInclusive<i64>> {
        let mut kernel = self.kernel(rollup, TimeUnit::Milliseconds)?;
        for _ in &rollup.parameters {
            kernel = kernel.parameter(0.0);
        }
        let (start, end) = kernel.build()?.reach().into_inner();
        // A PromQL window is open at its start, and samples in finer units may lie just after that.
        Ok(start - i64::from(self.dialect == Dialect::PromQl)..=end)
    }
}

/// The grid that a subquery evaluates its input on. `None` if that has no point.
pub(crate) fn subquery_grid(rollup: &Rollup, timing: Timing) -> Result<Option<Grid>> {
    let Timing { dialect, grid, window, offset, at, step, .. } = timing;
    // Refuses a step that is not positive, before anything is divided by it.
    Grid::new(0, 0, step)?;
    let bounds = || {
        let moved = |time: i64| at.unwrap_or(time).checked_sub(offset);
        let start = moved(grid.start())?.checked_sub(window.unwrap_or(0))?;
        if dialect == Dialect::PromQl {
            let end = moved(grid.times().next_back()?)?;
            return align_up(start.checked_add(1)?, step).zip(align_down(end, step));
        }
        let ahead = if rollup.function == Function::RollupCandlestick { grid.step() } else { 0 };
        let start = start.checked_add(ahead)?.checked_sub(step)?.checked_sub(PREVIOUS_SAMPLE_MS)?;
        let end = moved(grid.end())?.checked_add(ahead)?.checked_add(step)?;
        align_down(start, step).zip(align_up(end, step))
    };
    let (start, end) = bounds().ok_or(TIME_OVERFLOW)?;
    if start > end {
        return Ok(None);
    }
    Ok(Some(Grid::new(start, end, step)?))
}

/// The times of the samples in all segments of `finish`, on `grid`.
pub(crate) fn finish_times(nodes: &ByNode<Node>, finish: &Finish, grid: Grid) -> Result<RangeInclusive<i64>> {
    // How far before the evaluation time the oldest segment starts, and the newest ends.
    let oldest = match finish.segments.first().map(|&segment| &nodes[segment].op) {
        Some(Op::Segment { window_ms, offset_ms, .. }) => window_ms + offset_ms,
        _ => 0,
    };
    let newest = match finish.segments.last().map(|&segment| &nodes[segment].op) {
        Some(Op::Segment { offset_ms, .. }) => *offset_ms,
        _ => 0,
    };
    let start = grid.start().checked_sub(oldest).ok_or(TIME_OVERFLOW)?;
    let end = grid.end().checked_sub(newest).ok_or(TIME_OVERFLOW)?;
    Ok(start..=end)
}
