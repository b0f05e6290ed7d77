//! The times to evaluate.

use std::ops::RangeInclusive;

use clap::Args;
use windrow::plan::ScanReach;
use windrow::time::{format_duration, format_time};
use windrow::{Answer, Error, Executor, Grid, Mode, Plan, Result, SeriesSet, Source};

use crate::arguments::{end_for_server, positive_duration, time};
use crate::interval::shortest_interval_ms;

/// Without `--step`, the first of these that gives at most [`DEFAULT_POINTS`] points.
const ROUND_STEPS_S: [i64; 15] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1_800, 3_600, 10_800, 21_600, 43_200];
const DEFAULT_POINTS: i64 = 250;
const YEAR_10000_MS: i64 = 253_402_300_800_000;
const DAY_MS: i64 = 86_400_000;

#[derive(Args)]
#[command(next_help_heading = "Time")]
pub struct Range {
    /// The first time: RFC 3339, a date, Unix seconds, now or now-6h [default: the data's first; without --step, up to a step later, so that a point lies on the end]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    start: Option<i64>,
    /// The last time, included [default: the data's last]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    end: Option<i64>,
    /// The distance between times, such as 15s [default: a round step that suits the span]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    step: Option<i64>,
    /// Evaluate at this one time, and keep the order of sort and topk
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true, conflicts_with_all = ["start", "end", "step"])]
    time: Option<i64>,
    /// Evaluate each point as its own instant query, as rules are
    #[arg(long)]
    per_point: bool,
}

impl Range {
    /// The same, with the defaults for input that may be a server.
    pub fn for_input(&self, has_server: bool) -> Self {
        Self { end: if has_server { end_for_server(self.start, self.end) } else { self.end }, ..*self }
    }

    /// The same times, each evaluated on its own.
    pub fn per_point(&self) -> Self {
        Self { per_point: true, ..*self }
    }

    /// Whether [`grid_over`](Self::grid_over) has a use for the data's span: as a default, or to doubt a time.
    pub fn needs_span(&self) -> bool {
        [self.time.or(self.start), self.time.or(self.end)]
            .iter()
            .any(|time| time.is_none_or(|ms| ms >= YEAR_10000_MS))
    }

    /// The grid for data of this span.
    pub fn grid_over(&self, span_ms: Option<RangeInclusive<i64>>) -> Result<Grid> {
        let first = span_ms.as_ref().map(|span| *span.start());
        let last = span_ms.as_ref().map(|span| *span.end());
        let given_start = self.time.or(self.start);
        let given_end = self.time.or(self.end);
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
        let step = self.step.unwrap_or_else(|| round_step(span));
        if given_start.is_none() && self.step.is_none() {
            // The latest samples matter most, so the points count back from the end.
            start += span % step;
        }
        Ok(Grid::new(start, end, step)?)
    }

    /// What the defaults of `grid` leave unseen of the input, of which `some_series` are typical.
    pub fn blind_spots(&self, grid: Grid, some_series: impl FnOnce() -> Option<SeriesSet>) -> Vec<String> {
        let mut notes = Vec::new();
        if self.step.is_none()
            && grid.points() > 1
            && let Some(interval) = some_series()
                .as_ref()
                .and_then(shortest_interval_ms)
                .filter(|&interval| interval < grid.step() / 2)
        {
            let [step, interval] = [grid.step(), interval].map(format_duration);
            notes.push(format!(
                "the default step is {step}, so what happens between two points may not show; \
                 --step {interval} is as fine as the samples"
            ));
        }
        let last_point = grid.times().next_back().unwrap_or(grid.end());
        if self.end.is_none() && last_point < grid.end() {
            let [point, sample] = [last_point, grid.end()].map(format_time);
            notes.push(format!(
                "the last point is at {point}, and so misses the last samples, up to {sample}"
            ));
        }
        notes
    }

    /// `executor`, in the mode of the flags.
    pub fn executor(&self, executor: &Executor) -> Executor {
        executor.clone().mode(self.mode())
    }

    /// Runs `plan` on a grid that this range gave.
    pub fn run(&self, executor: &Executor, plan: &Plan, source: &dyn Source, grid: Grid) -> Result<Answer> {
        let executor = self.executor(executor);
        match self.time {
            Some(time) => executor.run_instant(plan, source, time),
            None => executor.run(plan, source, grid),
        }
    }

    /// What `plan` reads, unless that depends on the data's span.
    pub fn scans<'a>(&self, plan: &'a Plan) -> Option<Result<Vec<ScanReach<'a>>>> {
        self.time.or(self.start.and(self.end))?;
        Some(self.grid_over(None).and_then(|grid| plan.scans(grid, self.mode())))
    }

    pub fn mode(&self) -> Mode {
        if self.per_point { Mode::PerPoint } else { Mode::Range }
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
