//! Completing the histograms of the API's replies, once all files have been read.
//!
//! A reply shows only the populated buckets. Were each read on its own, one series could get other bounds,
//! or even another kind, in each reply; and that would look like a reset.

use std::collections::BTreeMap;

use super::api_histogram::{ApiHistogram, ApiHistogramSeries, KnownBounds};
use crate::error::Result;
use crate::io::read::fragment::FragmentBuilder;
use crate::io::read::loaded::HeldBack;
use crate::io::read::sink::{Fragment, FragmentSink, InputPosition};
use crate::series::SeriesSet;

/// Writes the histograms of each file as a table after its others.
pub(in crate::io::read) fn write_histograms(files: &[HeldBack], sink: &dyn FragmentSink) -> Result<()> {
    let mut by_metric: BTreeMap<&str, Vec<&ApiHistogram>> = BTreeMap::new();
    for series in files.iter().flat_map(|file| &file.series) {
        by_metric
            .entry(series.metric_name())
            .or_default()
            .extend(series.samples.iter().map(|(_, histogram)| histogram));
    }
    let known: BTreeMap<_, _> =
        by_metric.into_iter().map(|(name, all)| (name, KnownBounds::of(&all))).collect();
    for file in files {
        let series =
            complete(&file.series, &known).map_err(|error| error.at_place(file.file_name.clone()))?;
        let position = InputPosition { file: file.file_number, offset: usize::MAX };
        sink.write_last(Fragment::owned(position, series))?;
    }
    Ok(())
}

fn complete(all: &[ApiHistogramSeries], known: &BTreeMap<&str, KnownBounds>) -> Result<SeriesSet> {
    let mut fragment = FragmentBuilder::new(0);
    for series in all {
        let id = fragment
            .builder()
            .series(series.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())))?;
        for (time, histogram) in &series.samples {
            let (time, _) = fragment.ticks(*time, None)?;
            let builder = fragment.builder();
            let histogram = histogram.complete(&known[series.metric_name()]);
            let histogram = histogram.map_err(|reason| builder.invalid_histogram(id, time, reason))?;
            builder.push_histogram(id, time, 0, &histogram)?;
        }
    }
    fragment.build()
}
