//! `windrow inspect`

use std::collections::BTreeMap;

use clap::Args;
use windrow::time::{format_duration, format_time};
use windrow::{METRIC_NAME, Result, SeriesSet};

use crate::console::print;
use crate::input::Input;
use crate::interval::{gaps_ms, scrape_interval_ms};

/// The gaps per series that go into the scrape interval.
const SAMPLED_GAPS: usize = 100;

/// A longer name overflows its column.
const MOST_PADDING: usize = 100;

#[derive(Args)]
pub struct Inspect {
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
}

impl Inspect {
    pub fn run(&self) -> Result<()> {
        let loaded = self.input.read(self.input.reader()?)?;
        for file in &loaded.files {
            print(format_args!("{}: {}\n", file.name, file.format))?;
            let columns: Vec<_> = file.columns.iter().map(|(name, role)| (printable(name), role)).collect();
            let width =
                columns.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(MOST_PADDING);
            columns.iter().try_for_each(|(name, role)| print(format_args!("  {name:width$}  {role}\n")))?;
        }
        let Some(span) = loaded.span_ms else { return print("\nno series\n") };
        let metrics = metrics(&loaded.series);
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
        for (name, Metric { series, samples, has_histograms, has_starts, mut gaps_ms }) in metrics {
            let interval = scrape_interval_ms(&mut gaps_ms).map(format_duration).unwrap_or_default();
            let histograms = if has_histograms { "  native histograms" } else { "" };
            let starts = if has_starts { "  start times" } else { "" };
            print(format_args!(
                "{name:width$}  {series:8}  {samples:11}  {interval:>8}{histograms}{starts}\n"
            ))?;
        }
        print(format_args!(
            "{count} metric{}, {} series, {} samples, {} to {}\n",
            if count == 1 { "" } else { "s" },
            loaded.series.len(),
            loaded.series.sample_count(),
            format_time(*span.start()),
            format_time(*span.end())
        ))
    }
}

fn metrics(set: &SeriesSet) -> BTreeMap<String, Metric> {
    let mut metrics = BTreeMap::<&str, Metric>::new();
    for (series, labels) in (0..).map_while(|series| Some((series, set.labels(series)?))) {
        let metric = metrics.entry(labels.get(METRIC_NAME)).or_default();
        metric.series += 1;
        for run in set.mixed_runs(series) {
            metric.samples += run.len();
            metric.has_histograms |= run.has_histograms();
            metric.has_starts |= run.has_starts();
        }
        metric.gaps_ms.extend(gaps_ms(set, series).take(SAMPLED_GAPS));
    }
    metrics.into_iter().map(|(name, metric)| (printable(name), metric)).collect()
}

/// Quotes text that is empty, or could steer a terminal or turn the line around.
fn printable(text: &str) -> String {
    // Rust escapes all that is not printable, and else only quotes and backslashes.
    let is_unprintable = |c: char| c.escape_debug().len() > 1 && !matches!(c, '"' | '\'' | '\\');
    if text.is_empty() || text.contains(is_unprintable) { format!("{text:?}") } else { text.to_owned() }
}
