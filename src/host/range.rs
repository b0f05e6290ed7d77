//! The times of a query as a user gives them, and the defaults for those left out.

use std::ops::RangeInclusive;

use windrow_kernels::{Grid, Mode};

use crate::error::{Error, Result};
use crate::exec::{Answer, Executor};
use crate::plan::{Plan, ScanReach};
use crate::storage::Source;

/// Without a step, the first of these that gives at most [`DEFAULT_POINTS`] points.
const ROUND_STEPS_S: [i64; 15] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1_800, 3_600, 10_800, 21_600, 43_200];
const DEFAULT_POINTS: i64 = 250;
const YEAR_10000_MS: i64 = 253_402_300_800_000;
const DAY_MS: i64 = 86_400_000;

/// What `now` means in a user's times. Whole seconds keep the times of a result short.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_second() * 1_000
}

/// A server's data has no last time that could be the default, so a range that has a start ends now.
pub fn end_for_server(start_ms: Option<i64>, end_ms: Option<i64>, now_ms: i64) -> Option<i64> {
    end_ms.or(start_ms.map(|start| start.max(now_ms)))
}

/// When to evaluate a query.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueryRange {
    /// By default the data's first time. Without a step, it is up to a step later, so that a point lies on
    /// the end.
    pub start_ms: Option<i64>,
    /// By default the data's last time.
    pub end_ms: Option<i64>,
    /// By default a round step that suits the span.
    pub step_ms: Option<i64>,
    /// The time of an instant query, in place of those three.
    pub time_ms: Option<i64>,
    /// Whether each point is an instant query of its own.
    pub mode: Mode,
}

impl QueryRange {
    /// Whether [`grid_over`](Self::grid_over) has a use for the data's span: as a default, or to doubt a
    /// time.
    pub fn needs_span(&self) -> bool {
        self.given_bounds().iter().any(|time| time.is_none_or(|ms| ms >= YEAR_10000_MS))
    }

    fn given_bounds(&self) -> [Option<i64>; 2] {
        [self.time_ms.or(self.start_ms), self.time_ms.or(self.end_ms)]
    }

    /// The grid for data of this span.
    ///
    /// # Errors
    ///
    /// If the times make no grid, or look like milliseconds that were given for seconds.
    pub fn grid_over(&self, span_ms: Option<RangeInclusive<i64>>) -> Result<Grid> {
        let first = span_ms.as_ref().map(|span| *span.start());
        let last = span_ms.as_ref().map(|span| *span.end());
        let [given_start, given_end] = self.given_bounds();
        if let Some(given) = given_start.max(given_end).filter(|&given| given >= YEAR_10000_MS)
            && last.is_some_and(|last| last < YEAR_10000_MS)
        {
            let reason = "that is after the year 9999; times are in seconds, so is it in milliseconds?";
            return Err(Error::input(format_args!("the time {}", given / 1_000), reason));
        }
        // A default never lies on the wrong side of a bound that was given.
        let mut start = given_start.or(first.into_iter().chain(given_end).min()).unwrap_or(0);
        let end = given_end.or(last.max(Some(start))).unwrap_or(start);
        let span = end.saturating_sub(start);
        let step = self.step_ms.unwrap_or_else(|| round_step(span));
        if given_start.is_none() && self.step_ms.is_none() {
            // The latest samples matter most, so the points count back from the end.
            start += span % step;
        }
        Ok(Grid::new(start, end, step)?)
    }

    /// Runs `plan` on a grid that this range gave.
    ///
    /// # Errors
    ///
    /// As [`Executor::run`].
    pub fn run(&self, executor: &Executor, plan: &Plan, source: &dyn Source, grid: Grid) -> Result<Answer> {
        let executor = executor.clone().mode(self.mode);
        match self.time_ms {
            Some(time) => executor.run_instant(plan, source, time),
            None => executor.run(plan, source, grid),
        }
    }

    /// What `plan` reads, unless that depends on the data's span.
    pub fn scans<'a>(&self, plan: &'a Plan) -> Option<Result<Vec<ScanReach<'a>>>> {
        self.time_ms.or(self.start_ms.and(self.end_ms))?;
        Some(self.grid_over(None).and_then(|grid| plan.scans(grid, self.mode)))
    }
}

fn round_step(span_ms: i64) -> i64 {
    if span_ms == 0 {
        // To MetricsQL, an instant query has this step.
        return 300_000;
    }
    let least = span_ms / DEFAULT_POINTS;
    ROUND_STEPS_S
        .iter()
        .map(|seconds| seconds * 1_000)
        .find(|&step| step >= least)
        .unwrap_or((least / DAY_MS + 1) * DAY_MS)
}
