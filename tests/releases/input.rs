//! A release's input, and how it is given to what the release stores. Recording and checking share this.

use std::ops::Range;
use std::path::Path;

use windrow::backfill::Backfill;
use windrow::io::{Format, Reader, TsdbWriter};
use windrow::stream::Runtime;
use windrow::{Dialect, Executor, Grid, Partial, Plan, SeriesSet, TimeUnit};

pub const MINUTE: i64 = 60_000;

/// The input has half an hour of samples from this midnight on.
pub const START_MS: i64 = 1_700_006_400_000;

/// A stored runtime has seen the minutes before this one.
pub const SAVED_MINUTE: i64 = 15;

pub fn read(path: &Path) -> SeriesSet {
    Reader::new().read([path]).unwrap().series
}

pub fn input(release: &Path) -> SeriesSet {
    read(&release.join("input.jsonl"))
}

pub fn plan_at(path: &Path) -> Plan {
    Plan::from_json(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Whether the plan at `path` gives a string or raw samples, which only an instant query can.
pub fn is_instant(path: &Path) -> bool {
    path.ends_with("instant.json")
}

pub fn executor() -> Executor {
    Executor::new().start_timestamps(true)
}

pub fn grid() -> Grid {
    Grid::new(START_MS + 10 * MINUTE, START_MS + 30 * MINUTE, 4 * MINUTE).unwrap()
}

/// The samples of the `chosen` series of `input` that lie after `after_ms`, up to `until_ms`.
fn part_of(
    input: &SeriesSet,
    chosen: impl Iterator<Item = usize>,
    after_ms: i64,
    until_ms: i64,
) -> SeriesSet {
    let mut part = SeriesSet::builder(TimeUnit::Milliseconds);
    for series in chosen {
        let id = part.series(input.labels(series).unwrap().iter()).unwrap();
        for run in input.mixed_runs(series) {
            part.extend_mixed(id, run.between(after_ms, until_ms)).unwrap();
        }
    }
    part.build().unwrap()
}

/// Gives `runtime` the samples up to each of `minutes` in turn, and closes that time.
pub fn feed(runtime: &mut Runtime, input: &SeriesSet, minutes: Range<i64>) {
    for now in minutes.map(|minute| START_MS + minute * MINUTE) {
        runtime.push(&part_of(input, 0..input.len(), now - MINUTE, now)).unwrap();
        runtime.advance(now).unwrap();
    }
}

/// The partial of `node` 0 or 1. The two nodes take the series in turn, in the order of their labels.
pub fn partial(plan: &Plan, input: &SeriesSet, node: usize) -> windrow::Result<Partial> {
    let mut all_series = Vec::from_iter(0..input.len());
    all_series.sort_by_key(|&series| input.labels(series).unwrap().to_string());
    let own = part_of(input, all_series.into_iter().skip(node).step_by(2), i64::MIN, i64::MAX);
    executor().run_partial(plan, &own, grid())
}

/// The backfill that writes the folder of this `name`.
pub fn backfill(release: &Path, name: &str) -> Backfill {
    let rules = std::fs::read_to_string(release.join("rules.yaml")).unwrap();
    let in_dialect = |dialect| Backfill::new(dialect).rules("rules.yaml", &rules).alerts(true);
    let to_files = |dialect, format| in_dialect(dialect).format(format).chunk_ms(10 * MINUTE);
    match name {
        // A chunk is a block of two hours, and the second shard needs one too.
        "tsdb" => in_dialect(Dialect::PromQl).blocks(TsdbWriter::new()).end_ms(START_MS + 125 * MINUTE),
        "metricsql" => to_files(Dialect::MetricsQl, Format::Csv),
        format => to_files(Dialect::PromQl, Format::from_name(format).unwrap()),
    }
}
