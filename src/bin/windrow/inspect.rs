//! `windrow inspect`

use std::collections::BTreeMap;

use clap::Args;
use windrow::time::{format_duration, format_time};
use windrow::{METRIC_NAME, Result, ScanRequest, SeriesSet, Source};

use crate::arguments::Times;
use crate::console::print;
use crate::input::Input;
use crate::interval::{gaps_ms, scrape_interval_ms};

/// The gaps of each series, and of each metric, that go into the scrape interval.
const GAPS_PER_SERIES: usize = 100;
const GAPS_PER_METRIC: usize = 10_000;

/// A longer name overflows its column.
const MOST_PADDING: usize = 100;

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    input: Input,
}

#[derive(Default)]
struct Metric {
    series: usize,
    samples: usize,
    has_histograms: bool,
    has_starts: bool,
    gaps_ms: Vec<i64>,
    span_ms: Option<(i64, i64)>,
}

impl Inspect {
    pub fn run(&self) -> Result<()> {
        let times = self.times.range_ms(self.input.has_server())?;
        let mut reader = self.input.reader()?;
        if let Some(times) = &times {
            reader = reader.needed_times_ms(times.clone());
        }
        let dataset = self.input.open(&reader)?;
        for file in dataset.files() {
            print(format_args!("{}: {}\n", file.name, file.format))?;
            let columns: Vec<_> = file.columns.iter().map(|(name, role)| (printable(name), role)).collect();
            let width =
                columns.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(MOST_PADDING);
            for (name, role) in columns {
                print(format_args!("  {name:width$}  {role}\n"))?;
            }
        }
        let request = ScanRequest::new(&[], times.unwrap_or(i64::MIN..=i64::MAX));
        let mut metrics = BTreeMap::new();
        for batch in dataset.scan(&request)? {
            add_series(&mut metrics, &batch?, &request);
        }
        let spans = metrics.values().filter_map(|metric: &Metric| metric.span_ms);
        let Some((first_ms, last_ms)) = spans.reduce(hull) else { return print("\nno series\n") };
        let all_series: usize = metrics.values().map(|metric| metric.series).sum();
        let all_samples: usize = metrics.values().map(|metric| metric.samples).sum();
        let metrics: BTreeMap<_, _> =
            metrics.into_iter().map(|(name, metric)| (printable(&name), metric)).collect();
        let width = metrics
            .keys()
            .map(|name| name.chars().count())
            .fold("metric".len(), usize::max)
            .min(MOST_PADDING);
        print(format_args!(
            "\n{:width$}  {:>8}  {:>11}  {:>8}\n",
            "metric", "series", "samples", "interval"
        ))?;
        let count = metrics.len();
        for (name, Metric { series, samples, has_histograms, has_starts, mut gaps_ms, .. }) in metrics {
            let interval = scrape_interval_ms(&mut gaps_ms).map(format_duration).unwrap_or_default();
            let histograms = if has_histograms { "  native histograms" } else { "" };
            let starts = if has_starts { "  start times" } else { "" };
            print(format_args!(
                "{name:width$}  {series:8}  {samples:11}  {interval:>8}{histograms}{starts}\n"
            ))?;
        }
        print(format_args!(
            "{count} metric{}, {all_series} series, {all_samples} samples, {} to {}\n",
            if count == 1 { "" } else { "s" },
            format_time(first_ms),
            format_time(last_ms)
        ))
    }
}

/// Counts the samples of `set` at the times of `request`.
fn add_series(metrics: &mut BTreeMap<String, Metric>, set: &SeriesSet, request: &ScanRequest<'_>) {
    let after = request.times(set.unit()).start().saturating_sub(1);
    let until = *request.times(set.unit()).end();
    let in_ms = |ticks: &i64| ticks.div_euclid(set.unit().per_millisecond());
    for (series, labels) in (0..).map_while(|series| Some((series, set.labels(series)?))) {
        let runs: Vec<_> = set
            .mixed_runs(series)
            .map(|run| run.between(after, until))
            .filter(|run| !run.is_empty())
            .collect();
        if runs.is_empty() {
            continue;
        }
        let metric = metrics.entry(labels.get(METRIC_NAME).to_owned()).or_default();
        metric.series += 1;
        for run in runs {
            metric.samples += run.len();
            metric.has_histograms |= run.has_histograms();
            metric.has_starts |= run.has_starts();
            let span_ms = run.timestamps().first().map(in_ms).zip(run.timestamps().last().map(in_ms));
            metric.span_ms = metric.span_ms.into_iter().chain(span_ms).reduce(hull);
        }
        if metric.gaps_ms.len() < GAPS_PER_METRIC {
            metric.gaps_ms.extend(gaps_ms(set, series).take(GAPS_PER_SERIES));
        }
    }
}

fn hull(one: (i64, i64), other: (i64, i64)) -> (i64, i64) {
    (one.0.min(other.0), one.1.max(other.1))
}

/// Quotes text that is empty, or could steer a terminal or turn the line around.
fn printable(text: &str) -> String {
    // Rust escapes all that is not printable, and else only quotes and backslashes.
    let is_unprintable = |c: char| c.escape_debug().len() > 1 && !matches!(c, '"' | '\'' | '\\');
    if text.is_empty() || text.contains(is_unprintable) { format!("{text:?}") } else { text.to_owned() }
}
