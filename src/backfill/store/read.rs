//! Reading a store in batches of whole series, in the order of their labels.

use std::ops::Range;

use hashbrown::HashMap;
use windrow_kernels::{TimeUnit, is_stale_marker};

use super::blocks::{Block, Origin, Store};
use crate::error::{Result, TIME_OVERFLOW};
use crate::labels::{LabelTable, Matcher};
use crate::period::Period;
use crate::series::{Duplicates, SampleCopy, SeriesSet};
use crate::sync::lock;

/// Runs are read together if no more words than this lie between them.
const MOST_SKIPPED_WORDS: usize = 1 << 10;

/// Some series of a store, and the blocks that may hold their samples.
pub(in crate::backfill) struct Selected {
    series: Vec<u32>,
    labels: LabelTable,
    /// The position of each series in `series`.
    positions: HashMap<u32, usize>,
    /// How many samples each has at most.
    lens: Vec<usize>,
    /// Each with the times that are wanted of it.
    blocks: Vec<(Block, Period)>,
    unit: TimeUnit,
}

/// A run of a selected series: its position, and its words in the block.
type Run = (usize, Range<usize>);

impl Store {
    /// The series that pass `matchers`, at `times`; of each origin, only the `visible` part of them.
    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
        visible: impl Fn(Origin) -> Option<Period>,
    ) -> Result<Selected> {
        let mut selected = {
            let content = &mut *lock(&self.content);
            let (table, sorted) = (content.labels.table(), &mut content.sorted);
            if sorted.len() < table.len() {
                sorted.extend(sorted.len() as u32..table.len() as u32);
                sorted.sort_by(|&a, &b| table.row(a as usize).iter().cmp(table.row(b as usize).iter()));
            }
            let mut series = sorted.clone();
            matchers.iter().for_each(|matcher| matcher.retain(table, &mut series));
            let mut blocks = Vec::new();
            for (_, bucket) in content.buckets.range_mut(times.slots(self.bucket_ms)) {
                bucket.sort_by_key(|block| block.origin);
                let wanted = |block: &Block| {
                    visible(block.origin)?.overlap(times).filter(|times| times.first <= block.last_ms)
                };
                blocks.extend(
                    bucket.iter().filter_map(|block| wanted(block).map(|times| (block.clone(), times))),
                );
            }
            let (labels, positions) =
                (table.take(&series, |_| true), series.iter().copied().zip(0..).collect());
            Selected { series, labels, positions, lens: Vec::new(), blocks, unit: content.unit }
        };
        let mut lens = vec![0; selected.series.len()];
        selected.each_block(0..lens.len(), |_, _, runs| {
            runs.iter().for_each(|(position, words)| lens[*position] += words.len() / 2);
            Ok(())
        })?;
        selected.lens = lens;
        Ok(selected)
    }
}

impl Selected {
    pub(in crate::backfill) fn all(&self) -> Range<usize> {
        0..self.series.len()
    }

    /// How many samples there are at most.
    pub(in crate::backfill) fn sample_count(&self) -> usize {
        self.lens.iter().sum()
    }

    /// Cuts the series into batches of about `size` samples. A series counts as `extra` more.
    pub(in crate::backfill) fn batches(&self, size: usize, extra: usize) -> Vec<Range<usize>> {
        let (mut batches, mut first, mut held) = (Vec::new(), 0, 0);
        for (position, &len) in self.lens.iter().enumerate() {
            held += if len > 0 { len + extra } else { 0 };
            if held >= size || position + 1 == self.lens.len() {
                batches.push(first..position + 1);
                (first, held) = (position + 1, 0);
            }
        }
        batches
    }

    /// The samples of a batch, and how many values of rules lost to an earlier rule's at their time.
    pub(in crate::backfill) fn load(&self, batch: Range<usize>) -> Result<(SeriesSet, usize)> {
        let starts =
            self.lens[batch.clone()].iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        let mut rows: Vec<Range<usize>> = starts.map(|start| start..start).collect();
        let len = self.lens[batch.clone()].iter().sum();
        let mut all = SampleCopy { timestamps: vec![0; len], values: vec![0.0; len] };
        let (mut is_recorded, mut buffer) = (vec![false; batch.len()], Vec::new());
        self.each_block(batch.clone(), |block, times, runs| {
            for near in runs.chunk_by(|a, b| b.1.start - a.1.end <= MOST_SKIPPED_WORDS) {
                let first = near[0].1.start;
                let words = block.extent.read(first..near[near.len() - 1].1.end, &mut buffer)?;
                for (position, run) in near {
                    let nth = position - batch.start;
                    is_recorded[nth] |= matches!(block.origin, Origin::Unit(..));
                    let run = &words[run.start - first..run.end - first];
                    rows[nth].end += self.copy_run(run, block.unit, times, &mut all, rows[nth].end)?;
                }
            }
            Ok(())
        })?;
        let recorded = rows.iter_mut().zip(is_recorded).filter(|(_, is_recorded)| *is_recorded);
        let conflicts = recorded.map(|(rows, _)| settle_rules(&mut all, rows)).sum();

        let mut builder = SeriesSet::builder(self.unit);
        let columns = builder.columns(all.timestamps, all.values)?;
        for (position, rows) in batch.zip(rows).filter(|(_, rows)| !rows.is_empty()) {
            let series = builder.sorted_series(self.labels.row(position).iter());
            builder.share(series, columns, rows)?;
        }
        Ok((builder.build()?, conflicts))
    }

    /// Copies the samples of `run` at `times` to `row` and on, and returns their number.
    fn copy_run(
        &self,
        run: &[u64],
        unit: TimeUnit,
        times: Period,
        out: &mut SampleCopy,
        row: usize,
    ) -> Result<usize> {
        let (timestamps, values) = run.split_at(run.len() / 2);
        let (timestamps, per_ms): (&[i64], _) = (bytemuck::cast_slice(timestamps), unit.per_millisecond());
        let wanted = timestamps.partition_point(|&time| time < times.first.saturating_mul(per_ms))
            ..timestamps.partition_point(|&time| time <= times.last.saturating_mul(per_ms));
        let rows = row..row + wanted.len();
        out.values[rows.clone()].copy_from_slice(bytemuck::cast_slice(&values[wanted.clone()]));
        out.timestamps[rows.clone()].copy_from_slice(&timestamps[wanted]);
        if unit != self.unit {
            for time in &mut out.timestamps[rows.clone()] {
                *time = time.checked_mul(self.unit.per_millisecond() / per_ms).ok_or(TIME_OVERFLOW)?;
            }
        }
        Ok(rows.len())
    }

    /// Shows `visit` each block that may hold series of a batch, its wanted times, and their runs.
    fn each_block(
        &self,
        batch: Range<usize>,
        mut visit: impl FnMut(&Block, Period, &[Run]) -> Result<()>,
    ) -> Result<()> {
        let mut series = self.series[batch.clone()].to_vec();
        series.sort_unstable();
        let (mut buffer, mut runs) = (Vec::new(), Vec::new());
        for (block, times) in &self.blocks {
            let (least, greatest) = block.series;
            if series.get(series.partition_point(|&one| one < least)).is_none_or(|&one| one > greatest) {
                continue;
            }
            let (directory, mut end) = (2 * block.samples..2 * block.samples + block.runs, 0);
            runs.clear();
            runs.extend(block.extent.read(directory, &mut buffer)?.iter().filter_map(|&entry| {
                let start = end;
                end += 2 * (entry as u32 as usize);
                let position =
                    self.positions.get(&((entry >> 32) as u32)).filter(|found| batch.contains(found))?;
                Some((*position, start..end))
            }));
            visit(block, *times, &runs)?;
        }
        Ok(())
    }
}

/// Leaves one sample per time in the `rows` of a series that several rules may record: the first that
/// is no marker. Returns how many other values that drops.
fn settle_rules(all: &mut SampleCopy, rows: &mut Range<usize>) -> usize {
    let (timestamps, values) = (&mut all.timestamps[rows.clone()], &mut all.values[rows.clone()]);
    if timestamps.is_sorted_by(|a, b| a < b) {
        return 0;
    }
    let mut samples: Vec<_> = timestamps.iter().copied().zip(values.iter().copied()).collect();
    samples.sort_by_key(|&(time, value)| (time, is_stale_marker(value)));
    let mut conflicts = 0;
    samples.dedup_by(|later, kept| {
        let differs = !is_stale_marker(later.1) && Duplicates::Refuse.choose(kept.1, later.1).is_none();
        conflicts += usize::from(later.0 == kept.0 && differs);
        later.0 == kept.0
    });
    for (nth, &sample) in samples.iter().enumerate() {
        (timestamps[nth], values[nth]) = sample;
    }
    rows.end = rows.start + samples.len();
    conflicts
}
