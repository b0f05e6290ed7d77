//! Reading a store in batches of whole series, in the order of their labels.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;
use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};

use super::blocks::{Block, Origin, Store};
use super::settle::{settle_floats, settle_mixed};
use crate::error::{Result, TIME_OVERFLOW};
use crate::labels::{LabelTable, Matcher};
use crate::period::Period;
use crate::series::{SampleCopy, SeriesSet, push_scaled};
use crate::sync::lock;

/// Runs are read together if no more words than this lie between them.
const MOST_SKIPPED_WORDS: usize = 1 << 10;

/// Some series of a store, and the blocks that may hold their samples.
pub(in crate::backfill) struct Selected {
    series: Vec<u32>,
    labels: LabelTable,
    /// The position of each series in `series`.
    positions: HashMap<u32, usize>,
    /// How many samples each has at most. A histogram counts as the floats that would take its room.
    lens: Vec<usize>,
    /// Whether each has a run in a mixed block.
    is_mixed: Vec<bool>,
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
            Selected {
                series,
                labels,
                positions,
                lens: Vec::new(),
                is_mixed: Vec::new(),
                blocks,
                unit: content.unit,
            }
        };
        let mut lens = vec![0; selected.series.len()];
        let mut is_mixed = vec![false; lens.len()];
        selected.each_block(0..lens.len(), |block, _, runs| {
            for (position, words) in runs {
                lens[*position] += words.len() / 2;
                is_mixed[*position] |= block.is_mixed;
            }
            Ok(())
        })?;
        (selected.lens, selected.is_mixed) = (lens, is_mixed);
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
        let float_lens =
            || batch.clone().map(|position| if self.is_mixed[position] { 0 } else { self.lens[position] });
        let starts = float_lens().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        let mut rows: Vec<Range<usize>> = starts.map(|start| start..start).collect();
        let len = float_lens().sum();
        let mut mixed: BTreeMap<usize, MixedBuffer> = BTreeMap::new();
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
                    if self.is_mixed[*position] {
                        self.copy_mixed_run(run, block, times, mixed.entry(nth).or_default())?;
                    } else {
                        rows[nth].end += self.copy_run(run, block.unit, times, &mut all, rows[nth].end)?;
                    }
                }
            }
            Ok(())
        })?;
        let mut conflicts = 0;
        for nth in (0..batch.len()).filter(|&nth| is_recorded[nth]) {
            conflicts +=
                mixed.get_mut(&nth).map_or_else(|| settle_floats(&mut all, &mut rows[nth]), settle_mixed);
        }

        let mut builder = SeriesSet::builder(self.unit);
        let columns = builder.columns(all.timestamps, all.values)?;
        for (nth, rows) in rows.into_iter().enumerate() {
            let labels = self.labels.row(batch.start + nth);
            if let Some(mut samples) = mixed.remove(&nth) {
                samples.sort();
                let series = builder.sorted_series(labels.iter());
                builder.extend_mixed(series, samples.samples(self.unit)?)?;
            } else if !rows.is_empty() {
                let series = builder.sorted_series(labels.iter());
                builder.share(series, columns, rows)?;
            }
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

    /// Copies the samples of a `run` at `times`, for a series that has mixed runs.
    fn copy_mixed_run(&self, run: &[u64], block: &Block, times: Period, out: &mut MixedBuffer) -> Result<()> {
        let per_ms = block.unit.per_millisecond();
        let ticks = times.first.saturating_mul(per_ms)..=times.last.saturating_mul(per_ms);
        let is_wanted = |sample: &MixedSample<'_>| ticks.contains(&sample.time);
        let scale = self.unit.per_millisecond() / per_ms;
        if block.is_mixed {
            return push_scaled(out, MixedBuffer::from_words(run)?.iter().filter(is_wanted), scale);
        }
        let (timestamps, values) = run.split_at(run.len() / 2);
        let sample = |(&time, &bits)| MixedSample::new(time as i64, Value::Float(f64::from_bits(bits)));
        push_scaled(out, timestamps.iter().zip(values).map(sample).filter(is_wanted), scale)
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
            let (directory, mut end) = (block.words..block.words + block.runs, 0);
            runs.clear();
            runs.extend(block.extent.read(directory, &mut buffer)?.iter().filter_map(|&entry| {
                let start = end;
                end += entry as u32 as usize;
                let position =
                    self.positions.get(&((entry >> 32) as u32)).filter(|found| batch.contains(found))?;
                Some((*position, start..end))
            }));
            visit(block, *times, &runs)?;
        }
        Ok(())
    }
}
