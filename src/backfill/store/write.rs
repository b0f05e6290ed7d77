//! Adding samples to a store.

use std::collections::BTreeMap;

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{STALE_MARKER, TimeUnit};

use super::buckets::Store;
use super::labels::StoredSeriesId;
use super::page::{SampleOrigin, SamplePage, directory_entry};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::LabelTable;
use crate::sync::lock;

/// How many words an appender holds before it writes them.
const BUFFERED_WORDS: usize = 1 << 19;

/// A mixed run has no more samples than this, so that its words can be counted in 32 bits.
const LONGEST_MIXED_RUN: usize = 1 << 12;

/// Collects samples of one origin into pages. They are stored once it is flushed.
pub(in crate::backfill) struct Appender<'a> {
    store: &'a Store,
    spill: &'a Spill,
    origin: SampleOrigin,
    unit: TimeUnit,
    /// The pages that are being filled.
    open: BTreeMap<PageKey, OpenPage>,
    /// How many words the runs in the open pages have.
    words: usize,
}

/// Which page a run goes to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PageKey {
    bucket: i64,
    is_mixed: bool,
}

struct OpenPage {
    words: Vec<u64>,
    directory: Vec<u64>,
    least_series: StoredSeriesId,
    greatest_series: StoredSeriesId,
    last_time: i64,
}

impl Store {
    pub(in crate::backfill) fn appender<'a>(
        &'a self,
        spill: &'a Spill,
        origin: SampleOrigin,
        unit: TimeUnit,
    ) -> Appender<'a> {
        self.refine(unit);
        Appender { store: self, spill, origin, unit, open: BTreeMap::new(), words: 0 }
    }

    /// Stores a staleness marker at `time_ms` for each of the series.
    pub(in crate::backfill) fn end_series(
        &self,
        series: &LabelTable,
        time_ms: i64,
        spill: &Spill,
        origin: SampleOrigin,
    ) -> Result<()> {
        let mut appender = self.appender(spill, origin, TimeUnit::Milliseconds);
        for id in self.series_ids(series, 0..series.len())? {
            appender.push(id, &[time_ms], &[STALE_MARKER])?;
        }
        appender.flush()
    }
}

impl Appender<'_> {
    /// Adds samples in time order.
    pub(in crate::backfill) fn push(
        &mut self,
        series: StoredSeriesId,
        mut timestamps: &[i64],
        mut values: &[f64],
    ) -> Result<()> {
        while !timestamps.is_empty() {
            let len = self.in_first_bucket(timestamps).min(BUFFERED_WORDS / 2);
            let words = [bytemuck::cast_slice(&timestamps[..len]), bytemuck::cast_slice(&values[..len])];
            self.add_run(series, timestamps[len - 1], false, &words);
            timestamps = &timestamps[len..];
            values = &values[len..];
        }
        self.flush_if_full()
    }

    /// [`push`](Self::push) for samples that may be histograms or have start times.
    pub(in crate::backfill) fn push_mixed(
        &mut self,
        series: StoredSeriesId,
        mut samples: MixedSamples<'_>,
    ) -> Result<()> {
        if let Some(floats) = samples.as_floats()
            && !samples.has_starts()
        {
            return self.push(series, floats.timestamps(), floats.values());
        }
        while !samples.is_empty() {
            let len = self.in_first_bucket(samples.timestamps()).min(LONGEST_MIXED_RUN);
            let last = samples.timestamps()[len - 1];
            self.add_run(series, last, true, &[&samples.until(last).to_words()]);
            samples = samples.between(last, i64::MAX);
        }
        self.flush_if_full()
    }

    fn bucket_of(&self, timestamp: i64) -> i64 {
        timestamp.div_euclid(self.unit.per_millisecond()).div_euclid(self.store.bucket_ms)
    }

    /// How many `timestamps` lie in the bucket of the first.
    fn in_first_bucket(&self, timestamps: &[i64]) -> usize {
        let ticks_per_bucket = i128::from(self.store.bucket_ms) * i128::from(self.unit.per_millisecond());
        let end = (i128::from(self.bucket_of(timestamps[0])) + 1) * ticks_per_bucket;
        timestamps.partition_point(|&timestamp| i128::from(timestamp) < end)
    }

    /// Adds the run of these `parts`, whose samples lie in one bucket and end at `last_time`.
    fn add_run(&mut self, series: StoredSeriesId, last_time: i64, is_mixed: bool, parts: &[&[u64]]) {
        let key = PageKey { bucket: self.bucket_of(last_time), is_mixed };
        let page = self.open.entry(key).or_insert_with(|| OpenPage {
            words: Vec::new(),
            directory: Vec::new(),
            least_series: series,
            greatest_series: series,
            last_time,
        });
        page.least_series = page.least_series.min(series);
        page.greatest_series = page.greatest_series.max(series);
        page.last_time = page.last_time.max(last_time);
        let len: usize = parts.iter().map(|part| part.len()).sum();
        for part in parts {
            page.words.extend_from_slice(part);
        }
        page.directory.push(directory_entry(series, len));
        self.words += len;
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.words >= BUFFERED_WORDS { self.flush() } else { Ok(()) }
    }

    pub(in crate::backfill) fn flush(&mut self) -> Result<()> {
        self.words = 0;
        for (PageKey { bucket, is_mixed }, open) in std::mem::take(&mut self.open) {
            let mut words = open.words;
            let directory_start = words.len();
            words.extend(open.directory);
            let page = SamplePage {
                origin: self.origin,
                unit: self.unit,
                location: self.store.keep(&words, self.spill)?,
                is_mixed,
                directory: directory_start..words.len(),
                series: open.least_series..=open.greatest_series,
                last_ms: open.last_time.div_euclid(self.unit.per_millisecond()),
            };
            lock(&self.store.content).buckets.entry(bucket).or_default().push(page);
        }
        Ok(())
    }
}
