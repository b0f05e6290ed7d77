//! The times to evaluate.

use clap::Args;
use windrow::host::{QueryRange, end_for_server};
use windrow::time::{format_duration, format_time};
use windrow::{Grid, Mode, SeriesSet};

use crate::arguments::{NOW_MS, positive_duration, time};
use crate::interval::shortest_interval_ms;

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
        Self {
            end: if has_server { end_for_server(self.start, self.end, *NOW_MS) } else { self.end },
            ..*self
        }
    }

    /// The same times, each evaluated on its own.
    pub fn per_point(&self) -> Self {
        Self { per_point: true, ..*self }
    }

    /// The flags as the library takes them.
    pub fn times(&self) -> QueryRange {
        QueryRange {
            start_ms: self.start,
            end_ms: self.end,
            step_ms: self.step,
            time_ms: self.time,
            mode: if self.per_point { Mode::PerPoint } else { Mode::Range },
        }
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
}
