//! A series that is merged one period at a time, since all of it would not fit in the cache.

use std::ops::RangeInclusive;

use windrow_kernels::Samples;

use super::catalog::{Catalog, LONG_SERIES};
use super::chunk::{Chunk, ChunkPlace};
use super::merge::MergeBuffers;
use crate::error::Result;

/// A period has about this many samples.
const PERIOD_SAMPLES: usize = 1 << 16;

pub(crate) struct LongSeries<'a> {
    catalog: &'a Catalog<'a>,
    row: u32,
    /// The places of its chunks, by their first times.
    order: Vec<ChunkPlace>,
    /// For each chunk in that order, the latest time in it or in any chunk before it.
    latest: Vec<i64>,
}

impl<'a> LongSeries<'a> {
    /// `None` if the series is short, or can be read in place.
    pub(crate) fn new(catalog: &'a Catalog<'a>, row: u32) -> Option<Self> {
        let listed_samples: usize = catalog.places(row).map(|place| catalog.chunk(place).len()).sum();
        if listed_samples <= LONG_SERIES || catalog.in_place(row).is_some() {
            return None;
        }
        let mut order = Vec::new();
        catalog.order_chunks(row, &mut order);
        let mut latest = Vec::with_capacity(order.len());
        let mut latest_so_far = i64::MIN;
        for &place in &order {
            latest_so_far = latest_so_far.max(catalog.chunk(place).last);
            latest.push(latest_so_far);
        }
        Some(Self { catalog, row, order, latest })
    }

    /// Cuts `times` into periods, at the starts of chunks.
    pub(crate) fn periods(&self, times: RangeInclusive<i64>) -> Vec<RangeInclusive<i64>> {
        let mut periods = Vec::new();
        let mut start = *times.start();
        let mut samples = 0;
        for (_, chunk) in self.chunks_at(&times) {
            if samples >= PERIOD_SAMPLES && start < chunk.first {
                periods.push(start..=chunk.first - 1);
                start = chunk.first;
                samples = 0;
            }
            samples += chunk.len();
        }
        periods.push(start..=*times.end());
        periods
    }

    /// Its samples at `times`, one per time.
    pub(crate) fn samples<'b>(
        &self,
        times: &RangeInclusive<i64>,
        buffers: &'b mut MergeBuffers,
    ) -> Result<Samples<'b>> {
        buffers.order.clear();
        buffers.order.extend(self.chunks_at(times).map(|(place, _)| place));
        self.catalog.merge(self.row, times, buffers)
    }

    /// The chunks that meet `times`, with their places.
    fn chunks_at(&self, times: &RangeInclusive<i64>) -> impl Iterator<Item = (ChunkPlace, &Chunk<'a>)> {
        let ended = self.latest.partition_point(|latest| latest < times.start());
        let others = self.order[ended..].iter().map(|&place| (place, self.catalog.chunk(place)));
        others.take_while(|(_, chunk)| chunk.first <= *times.end()).filter(|(_, chunk)| chunk.meets(times))
    }
}
