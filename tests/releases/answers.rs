//! Opening what a release stored, and telling what comes of it as JSON.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};
use windrow::backfill::Backfill;
use windrow::io::{Format, Reader};
use windrow::kernels::is_stale_marker;
use windrow::stream::Runtime;
use windrow::{Answer, Dialect, Error, Executor, Grid, Plan, SeriesSet, TimeUnit};

const MINUTE: i64 = 60_000;

/// The input has half an hour of samples from this midnight on.
pub const START_MS: i64 = 1_700_006_400_000;

/// A stored runtime has seen the minutes before this one.
pub const SAVED_MINUTE: i64 = 15;

fn read(path: &Path) -> SeriesSet {
    Reader::new().read([path]).unwrap().series
}

fn samples(set: &SeriesSet, series: usize) -> impl Iterator<Item = (i64, f64)> {
    set.runs(series).flat_map(|run| run.timestamps().iter().copied().zip(run.values().iter().copied()))
}

/// JSON has no numbers for the values that are not finite.
fn number(value: f64) -> Value {
    match value {
        _ if is_stale_marker(value) => json!("stale"),
        _ if value.is_finite() => json!(value),
        _ => json!(value.to_string()),
    }
}

fn results(answer: &Answer) -> Vec<BTreeMap<String, Vec<Option<Value>>>> {
    let by_labels = answer.results().iter().map(|matrix| {
        let rows = matrix.iter().map(|(labels, points)| {
            (labels.to_string(), points.iter().map(|point| point.map(number)).collect())
        });
        rows.collect()
    });
    by_labels.collect()
}

/// Gives `runtime` the samples up to each of `minutes` in turn, and closes that time.
pub fn feed(runtime: &mut Runtime, input: &SeriesSet, minutes: Range<i64>) {
    for now in minutes.map(|minute| START_MS + minute * MINUTE) {
        let mut batch = SeriesSet::builder(TimeUnit::Milliseconds);
        for series in 0..input.len() {
            let id = batch.series(input.labels(series).unwrap().iter()).unwrap();
            for (time, value) in
                samples(input, series).filter(|&(time, _)| now - MINUTE < time && time <= now)
            {
                batch.push(id, time, value).unwrap();
            }
        }
        runtime.push(&batch.build().unwrap()).unwrap();
        runtime.advance(now).unwrap();
    }
}

pub fn input(release: &Path) -> SeriesSet {
    read(&release.join("input.jsonl"))
}

pub fn backfill(release: &Path, format: Format) -> Backfill {
    let rules = std::fs::read_to_string(release.join("rules.yaml")).unwrap();
    Backfill::new(Dialect::PromQl).rules("rules.yaml", rules).format(format).chunk_ms(10 * MINUTE)
}

pub fn of_plan(release: &Path, stored: &Path) -> Value {
    let plan = Plan::from_json(&std::fs::read_to_string(stored).unwrap()).unwrap();
    let grid = Grid::new(START_MS + 10 * MINUTE, START_MS + 30 * MINUTE, 4 * MINUTE).unwrap();
    let answer = Executor::new().run(&plan, &input(release), grid).unwrap();
    let views = plan.materialized_views();
    let views = views.iter().map(|view| json!([view.node(), view.refresh(), view.retention_ms()]));
    json!({"queries": plan.query_texts(), "views": Vec::from_iter(views), "results": results(&answer)})
}

pub fn of_state(release: &Path, stored: &Path) -> Value {
    let plan = Runtime::saved_plan(&std::fs::read(stored).unwrap()).unwrap();
    let input = input(release);
    let mut runtime = Runtime::restore(stored, plan.clone(), Executor::new()).unwrap();
    let mut outcomes = Vec::new();
    for minute in SAVED_MINUTE..SAVED_MINUTE + 3 {
        feed(&mut runtime, &input, minute..minute + 1);
        for query in 0..plan.query_texts().len() {
            outcomes.push(match runtime.evaluate_at(query, START_MS + minute * MINUTE) {
                // A query that looks ahead must wait for later samples.
                Err(Error::Unavailable(unavailable)) => json!(format!("{:?}", unavailable.reason)),
                // A window of `step()` has no length in an instant query.
                Err(Error::Kernel(_)) => json!("refused"),
                answer => json!(results(&answer.unwrap())),
            });
        }
    }
    json!({"queries": plan.query_texts(), "results": outcomes})
}

pub fn of_backfill(release: &Path, stored: &Path) -> Value {
    let folder = tempfile::tempdir().unwrap();
    for file in crate::entries(stored) {
        std::fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    let format = Format::from_name(stored.file_name().unwrap().to_str().unwrap()).unwrap();
    let summary = backfill(release, format).run([release.join("input.jsonl")], folder.path()).unwrap();
    let rules =
        summary.rules.iter().map(|rule| json!([rule.most_series, rule.points, rule.failed_evaluations]));

    let written = read(folder.path());
    let series = (0..written.len()).map(|series| {
        let samples = samples(&written, series).map(|(time, value)| json!([time - START_MS, number(value)]));
        (written.labels(series).unwrap().to_string(), Vec::from_iter(samples))
    });
    json!({
        "chunks": summary.chunks,
        "finished_before": summary.resumed_chunks,
        "left_out": [summary.markers_left_out, summary.nans_left_out, summary.conflicts],
        "rules": Vec::from_iter(rules),
        "samples": BTreeMap::from_iter(series),
    })
}
