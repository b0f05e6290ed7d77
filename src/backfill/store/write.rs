//! Adding samples to a store.

use std::collections::BTreeMap;

use windrow_kernels::TimeUnit;

use super::blocks::{Block, Origin, Store};
use super::spill::Spill;
use crate::error::Result;
use crate::sync::lock;

/// How many samples an appender holds before it writes them.
const BUFFERED_SAMPLES: usize = 1 << 18;

/// Collects samples of one origin into blocks. They are stored once it is flushed.
pub(in crate::backfill) struct Appender<'a> {
    store: &'a Store,
    spill: &'a Spill,
    origin: Origin,
    unit: TimeUnit,
    /// By bucket.
    open: BTreeMap<i64, OpenBlock>,
    samples: usize,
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
        Appender { store: self, spill, origin, unit, open: BTreeMap::new(), samples: 0 }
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
        let (per_ms, bucket_ms) = (self.unit.per_millisecond(), self.store.bucket_ms);
        while let Some(&first) = timestamps.first() {
            let bucket = first.div_euclid(per_ms).div_euclid(bucket_ms);
            let end = (i128::from(bucket) + 1) * i128::from(bucket_ms) * i128::from(per_ms);
            let len =
                timestamps.partition_point(|&timestamp| i128::from(timestamp) < end).min(BUFFERED_SAMPLES);
            let OpenBlock { words, directory, last } = self.open.entry(bucket).or_default();
            *last = Some(timestamps[len - 1]).max(*last);
            words.extend_from_slice(bytemuck::cast_slice(&timestamps[..len]));
            words.extend_from_slice(bytemuck::cast_slice(&values[..len]));
            directory.push(u64::from(series) << 32 | len as u64);
            (timestamps, values) = (&timestamps[len..], &values[len..]);
            self.samples += len;
        }
        if self.samples >= BUFFERED_SAMPLES { self.flush() } else { Ok(()) }
    }

    pub(in crate::backfill) fn flush(&mut self) -> Result<()> {
        self.samples = 0;
        for (bucket, OpenBlock { mut words, directory, last }) in std::mem::take(&mut self.open) {
            let (samples, runs) = (words.len() / 2, directory.len());
            let series = directory.iter().map(|&entry| (entry >> 32) as u32);
            let series =
                series.fold((u32::MAX, 0), |(least, greatest), one| (least.min(one), greatest.max(one)));
            words.extend(directory);
            let extent = self.spill.append(&words)?;
            let last_ms = last.unwrap_or(i64::MAX).div_euclid(self.unit.per_millisecond());
            let block =
                Block { origin: self.origin, unit: self.unit, extent, samples, runs, series, last_ms };
            lock(&self.store.content).buckets.entry(bucket).or_default().push(block);
        }
        Ok(())
    }
}
