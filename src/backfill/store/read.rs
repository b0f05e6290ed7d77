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
pub(in crate::backfill) struct StoredSelection {
    /// The labels of the series, sorted. A series' row here is its *position*.
    labels: LabelTable,
    /// Each position with each number that its series has, sorted; and the position of each number.
    numbers: Vec<(usize, u32)>,
    positions: HashMap<u32, usize>,
    /// The size of each series, by position.
    sizes: Vec<Size>,
    /// The blocks to read, each with the times that are wanted of it.
    blocks: Vec<(Block, Period)>,
    unit: TimeUnit,
}

#[derive(Clone, Copy, Default)]
struct Size {
    /// How many samples a series has at most. A histogram counts as the floats that would take its room.
    samples: usize,
    /// Whether it has a run in a mixed block.
    is_mixed: bool,
}

impl Size {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.is_mixed |= other.is_mixed;
    }
}

/// A run of a selected series: its position, and its words in the block.
type Run = (usize, Range<usize>);

impl Store {
    /// The series that pass `matchers`, at `times`; of each origin, only the `visible` part of them.
    ///
    /// It fails if their labels take more than `budget`.
    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
        visible: impl Fn(Origin) -> Option<Period>,
        budget: usize,
    ) -> Result<StoredSelection> {
        let mut content = lock(&self.content);
        let candidates = content.labels.candidates(matchers);
        let mut blocks = Vec::new();
        for (_, bucket) in content.buckets.range_mut(times.slots(self.bucket_ms)) {
            bucket.sort_by_key(|block| block.origin);
            for block in bucket.iter().filter(|block| block.last_ms >= times.first) {
                let wanted = visible(block.origin).and_then(|visible| visible.overlap(times));
                let wanted = wanted.filter(|_| candidates.has_any(block.series.0, block.series.1));
                blocks.extend(wanted.map(|times| (block.clone(), times)));
            }
        }
        let unit = content.unit;
        drop(content);

        let mut alive = HashMap::<u32, Size>::new();
        let mut buffer = Vec::new();
        for (block, _) in &blocks {
            for (series, words) in block.directory(&mut buffer)? {
                if candidates.has_any(series, series) {
                    let size = Size { samples: words.len() / 2, is_mixed: block.is_mixed };
                    alive.entry(series).or_default().add(size);
                }
            }
        }
        let mut series: Vec<u32> = alive.keys().copied().collect();
        series.sort_unstable();
        let lookup = lock(&self.content).labels.look_up(&series);
        let (table, rows) = lookup.finish(matchers, budget)?;

        let mut order = table.all_rows();
        table.sort_rows(&mut order);
        let mut position_of_row = vec![0; order.len()];
        for (position, &row) in order.iter().enumerate() {
            position_of_row[row as usize] = position;
        }
        let mut numbers: Vec<_> =
            rows.into_iter().map(|(number, row)| (position_of_row[row as usize], number)).collect();
        numbers.sort_unstable();
        let mut sizes = vec![Size::default(); order.len()];
        for (position, number) in &numbers {
            sizes[*position].add(alive[number]);
        }
        let positions = numbers.iter().map(|&(position, number)| (number, position)).collect();
        Ok(StoredSelection { labels: table.take(&order, |_| true), numbers, positions, sizes, blocks, unit })
    }
}

impl StoredSelection {
    pub(in crate::backfill) fn labels(&self) -> &LabelTable {
        &self.labels
    }

    /// How many samples a series has at most.
    pub(in crate::backfill) fn samples_of(&self, position: usize) -> usize {
        self.sizes[position].samples
    }

    /// The samples of a batch, and how many values of rules lost to an earlier rule's at their time.
    pub(in crate::backfill) fn load(&self, batch: Range<usize>) -> Result<(SeriesSet, usize)> {
        let float_lens =
            || self.sizes[batch.clone()].iter().map(|size| if size.is_mixed { 0 } else { size.samples });
        let starts = float_lens().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        let mut rows: Vec<Range<usize>> = starts.map(|start| start..start).collect();
        let len = float_lens().sum();
        let mut mixed: BTreeMap<usize, MixedBuffer> = BTreeMap::new();
        let mut all = SampleCopy { timestamps: vec![0; len], values: vec![0.0; len] };
        let mut is_recorded = vec![false; batch.len()];
        let mut buffer = Vec::new();
        self.each_block(batch.clone(), |block, times, runs| {
            for near in runs.chunk_by(|a, b| b.1.start - a.1.end <= MOST_SKIPPED_WORDS) {
                let first = near[0].1.start;
                let words = block.read(first..near[near.len() - 1].1.end, &mut buffer)?;
                for (position, run) in near {
                    let nth = position - batch.start;
                    is_recorded[nth] |= !matches!(block.origin, Origin::Input(..));
                    let run = &words[run.start - first..run.end - first];
                    if self.sizes[*position].is_mixed {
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
        let [first, end] =
            [batch.start, batch.end].map(|edge| self.numbers.partition_point(|number| number.0 < edge));
        let mut series: Vec<u32> = self.numbers[first..end].iter().map(|number| number.1).collect();
        series.sort_unstable();
        let mut buffer = Vec::new();
        let mut runs = Vec::new();
        for (block, times) in &self.blocks {
            let (least, greatest) = block.series;
            if series.get(series.partition_point(|&one| one < least)).is_none_or(|&one| one > greatest) {
                continue;
            }
            runs.clear();
            runs.extend(block.directory(&mut buffer)?.filter_map(|(series, words)| {
                let position = self.positions.get(&series).filter(|found| batch.contains(found))?;
                Some((*position, words))
            }));
            visit(block, *times, &runs)?;
        }
        Ok(())
    }
}
