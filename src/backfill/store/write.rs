//! Adding samples to a store.

use std::collections::BTreeMap;

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{STALE_MARKER, TimeUnit};

use super::blocks::{Block, Origin, Store};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::LabelTable;
use crate::sync::lock;

/// How many words an appender holds before it writes them.
const BUFFERED_WORDS: usize = 1 << 19;

/// A mixed run has no more samples than this, so that its words can be counted in 32 bits.
const LONGEST_MIXED_RUN: usize = 1 << 12;

/// Collects samples of one origin into blocks. They are stored once it is flushed.
pub(in crate::backfill) struct Appender<'a> {
    store: &'a Store,
    spill: &'a Spill,
    origin: Origin,
    unit: TimeUnit,
    /// The blocks that are being filled, by their bucket and by whether they are mixed.
    open: BTreeMap<(i64, bool), OpenBlock>,
    words: usize,
}

#[derive(Default)]
struct OpenBlock {
    words: Vec<u64>,
    directory: Vec<u64>,
    last: Option<i64>,
}

impl Store {
    pub(in crate::backfill) fn appender<'a>(
        &'a self,
        spill: &'a Spill,
        origin: Origin,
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
        origin: Origin,
    ) -> Result<()> {
        let mut appender = self.appender(spill, origin, TimeUnit::Milliseconds);
        for number in self.number(series, 0..series.len())? {
            appender.push(number, &[time_ms], &[STALE_MARKER])?;
        }
        appender.flush()
    }
}

impl Appender<'_> {
    /// Adds samples in time order.
    pub(in crate::backfill) fn push(
        &mut self,
        series: u32,
        mut timestamps: &[i64],
        mut values: &[f64],
    ) -> Result<()> {
        while !timestamps.is_empty() {
            let len = self.in_first_bucket(timestamps).min(BUFFERED_WORDS / 2);
            let words = [bytemuck::cast_slice(&timestamps[..len]), bytemuck::cast_slice(&values[..len])];
            self.add_run(series, timestamps[len - 1], false, &words);
            (timestamps, values) = (&timestamps[len..], &values[len..]);
        }
        self.flush_if_full()
    }

    /// [`push`](Self::push) for samples that may be histograms or have start times.
    pub(in crate::backfill) fn push_mixed(
        &mut self,
        series: u32,
        mut samples: MixedSamples<'_>,
    ) -> Result<()> {
        if let Some(floats) = samples.as_floats().filter(|_| !samples.has_starts()) {
            return self.push(series, floats.timestamps(), floats.values());
        }
        while !samples.is_empty() {
            let last =
                samples.timestamps()[self.in_first_bucket(samples.timestamps()).min(LONGEST_MIXED_RUN) - 1];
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
    fn add_run(&mut self, series: u32, last_time: i64, is_mixed: bool, parts: &[&[u64]]) {
        let OpenBlock { words, directory, last } =
            self.open.entry((self.bucket_of(last_time), is_mixed)).or_default();
        *last = Some(last_time).max(*last);
        let len: usize = parts.iter().map(|part| part.len()).sum();
        for part in parts {
            words.extend_from_slice(part);
        }
        directory.push(u64::from(series) << 32 | len as u64);
        self.words += len;
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.words >= BUFFERED_WORDS { self.flush() } else { Ok(()) }
    }

    pub(in crate::backfill) fn flush(&mut self) -> Result<()> {
        self.words = 0;
        for ((bucket, is_mixed), OpenBlock { mut words, directory, last }) in std::mem::take(&mut self.open) {
            let run_words = words.len();
            let runs = directory.len();
            let series = directory.iter().map(|&entry| (entry >> 32) as u32);
            let series =
                series.fold((u32::MAX, 0), |(least, greatest), one| (least.min(one), greatest.max(one)));
            words.extend(directory);
            let place = self.store.keep(&words, self.spill)?;
            let last_ms = last.unwrap_or(i64::MAX).div_euclid(self.unit.per_millisecond());
            let block = Block {
                origin: self.origin,
                unit: self.unit,
                place,
                is_mixed,
                words: run_words,
                runs,
                series,
                last_ms,
            };
            lock(&self.store.content).buckets.entry(bucket).or_default().push(block);
        }
        Ok(())
    }
}
