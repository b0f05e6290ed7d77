//! Reading a store in batches of whole series, in the order of their labels.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;
use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};

use super::buckets::Store;
use super::deduplicate::{deduplicate_floats, deduplicate_mixed};
use super::labels::{StoredSeriesId, has_id_within};
use super::page::{SampleOrigin, SamplePage};
use crate::error::{Result, TIME_OVERFLOW};
use crate::labels::{LabelTable, Matcher};
use crate::period::Period;
use crate::series::{SampleCopy, SeriesSet, push_scaled};
use crate::sync::lock;

/// Runs are read together if no more words than this lie between them.
const MOST_SKIPPED_WORDS: usize = 1 << 10;

/// Some series of a store, and the pages that may hold their samples.
pub(in crate::backfill) struct StoredSelection {
    /// The labels of the series, sorted. A series' row here is its *position*.
    labels: LabelTable,
    /// Each position with each id that its series has, sorted.
    ids_by_position: Vec<(usize, StoredSeriesId)>,
    position_by_id: HashMap<StoredSeriesId, usize>,
    /// The size of each series, by position.
    sizes: Vec<SeriesSize>,
    /// The pages to read, each with the times that are wanted of it.
    pages: Vec<(SamplePage, Period)>,
    unit: TimeUnit,
}

/// The samples of some series of a selection.
pub(in crate::backfill) struct LoadedBatch {
    pub(in crate::backfill) series: SeriesSet,
    /// How many values of rules lost to an earlier rule's for the same series and time.
    pub(in crate::backfill) conflicts: usize,
}

#[derive(Clone, Copy, Default)]
struct SeriesSize {
    /// How many samples a series has at most. A histogram counts as the floats that would take its room.
    samples: usize,
    /// Whether it has a run in a mixed page.
    is_mixed: bool,
}

impl SeriesSize {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.is_mixed |= other.is_mixed;
    }
}

/// A run in a page, of the series at `position` in a selection.
struct SelectedRun {
    position: usize,
    words: Range<usize>,
}

impl Store {
    /// The series that pass `matchers`, at `times`; of each origin, only the `visible` part of them.
    ///
    /// It fails if their labels take more than `budget`.
    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
        visible: impl Fn(SampleOrigin) -> Option<Period>,
        budget: usize,
    ) -> Result<StoredSelection> {
        let mut content = lock(&self.content);
        let candidates = content.labels.candidates(matchers);
        let mut pages = Vec::new();
        for (_, bucket) in content.buckets.range_mut(times.slots(self.bucket_ms)) {
            bucket.sort_by_key(|page| page.origin);
            for page in bucket.iter().filter(|page| page.last_ms >= times.first) {
                if let Some(wanted) = visible(page.origin).and_then(|visible| visible.overlap(times))
                    && candidates.has_any(&page.series)
                {
                    pages.push((page.clone(), wanted));
                }
            }
        }
        let unit = content.unit;
        drop(content);

        // The directories tell which candidates live at these times, so only their labels are looked up.
        let mut size_by_id = HashMap::<StoredSeriesId, SeriesSize>::new();
        let mut buffer = Vec::new();
        for (page, _) in &pages {
            for (id, words) in page.runs(&mut buffer)? {
                if candidates.has_any(&(id..=id)) {
                    let size = SeriesSize { samples: words.len() / 2, is_mixed: page.is_mixed };
                    size_by_id.entry(id).or_default().add(size);
                }
            }
        }
        let mut ids: Vec<StoredSeriesId> = size_by_id.keys().copied().collect();
        ids.sort_unstable();
        let lookup = lock(&self.content).labels.look_up(&ids);
        let (table, rows) = lookup.finish(matchers, budget)?;

        let mut order = table.all_rows();
        table.sort_rows(&mut order);
        let mut position_of_row = vec![0; order.len()];
        for (position, &row) in order.iter().enumerate() {
            position_of_row[row as usize] = position;
        }
        let mut ids_by_position: Vec<_> =
            rows.into_iter().map(|(id, row)| (position_of_row[row as usize], id)).collect();
        ids_by_position.sort_unstable();
        let mut sizes = vec![SeriesSize::default(); order.len()];
        for (position, id) in &ids_by_position {
            sizes[*position].add(size_by_id[id]);
        }
        let position_by_id = ids_by_position.iter().map(|&(position, id)| (id, position)).collect();
        let labels = table.take(&order, |_| true);
        Ok(StoredSelection { labels, ids_by_position, position_by_id, sizes, pages, unit })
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

    /// The samples of the series at the positions `batch`.
    pub(in crate::backfill) fn load(&self, batch: Range<usize>) -> Result<LoadedBatch> {
        // The series of floats share one pair of columns. Each has room there for its most samples, and
        // its `rows` grow into that room.
        let mut rows: Vec<Range<usize>> = Vec::with_capacity(batch.len());
        let mut len = 0;
        for size in &self.sizes[batch.clone()] {
            rows.push(len..len);
            if !size.is_mixed {
                len += size.samples;
            }
        }
        let mut floats = SampleCopy { timestamps: vec![0; len], values: vec![0.0; len] };
        let mut mixed: BTreeMap<usize, MixedBuffer> = BTreeMap::new();
        let mut is_from_rules = vec![false; batch.len()];
        let mut buffer = Vec::new();
        self.visit_pages(batch.clone(), |page, times, runs| {
            for near in runs.chunk_by(|run, next| next.words.start - run.words.end <= MOST_SKIPPED_WORDS) {
                let first_word = near[0].words.start;
                let words = page.read(first_word..near[near.len() - 1].words.end, &mut buffer)?;
                for run in near {
                    let nth = run.position - batch.start;
                    is_from_rules[nth] |= !matches!(page.origin, SampleOrigin::Input { .. });
                    let run_words = &words[run.words.start - first_word..run.words.end - first_word];
                    if self.sizes[run.position].is_mixed {
                        self.copy_mixed_run(run_words, page, times, mixed.entry(nth).or_default())?;
                    } else {
                        rows[nth].end +=
                            self.copy_run(run_words, page.unit, times, &mut floats, rows[nth].end)?;
                    }
                }
            }
            Ok(())
        })?;

        // Duplicates within the input are left to the executor's policy.
        let mut conflicts = 0;
        for nth in (0..batch.len()).filter(|&nth| is_from_rules[nth]) {
            conflicts += match mixed.get_mut(&nth) {
                Some(samples) => deduplicate_mixed(samples),
                None => deduplicate_floats(&mut floats, &mut rows[nth]),
            };
        }

        let mut builder = SeriesSet::builder(self.unit);
        let columns = builder.columns(floats.timestamps, floats.values)?;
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
        Ok(LoadedBatch { series: builder.build()?, conflicts })
    }

    /// Copies the samples that `run` has at `times` to `out`, from `row` on, and returns their number.
    fn copy_run(
        &self,
        run: &[u64],
        unit: TimeUnit,
        times: Period,
        out: &mut SampleCopy,
        row: usize,
    ) -> Result<usize> {
        let (timestamps, values) = run.split_at(run.len() / 2);
        let timestamps: &[i64] = bytemuck::cast_slice(timestamps);
        let ticks = times.ticks(unit);
        let start = timestamps.partition_point(|time| time < ticks.start());
        let end = timestamps.partition_point(|time| time <= ticks.end());
        let rows = row..row + (end - start);
        out.values[rows.clone()].copy_from_slice(bytemuck::cast_slice(&values[start..end]));
        out.timestamps[rows.clone()].copy_from_slice(&timestamps[start..end]);
        if unit != self.unit {
            let scale = self.unit.per_millisecond() / unit.per_millisecond();
            for time in &mut out.timestamps[rows.clone()] {
                *time = time.checked_mul(scale).ok_or(TIME_OVERFLOW)?;
            }
        }
        Ok(rows.len())
    }

    /// Copies the samples of a `run` at `times`, for a series that has mixed runs.
    fn copy_mixed_run(
        &self,
        run: &[u64],
        page: &SamplePage,
        times: Period,
        out: &mut MixedBuffer,
    ) -> Result<()> {
        let ticks = times.ticks(page.unit);
        let is_wanted = |sample: &MixedSample<'_>| ticks.contains(&sample.time);
        let scale = self.unit.per_millisecond() / page.unit.per_millisecond();
        if page.is_mixed {
            return push_scaled(out, MixedBuffer::from_words(run)?.iter().filter(is_wanted), scale);
        }
        let (timestamps, values) = run.split_at(run.len() / 2);
        let sample = |(&time, &bits)| MixedSample::new(time as i64, Value::Float(f64::from_bits(bits)));
        push_scaled(out, timestamps.iter().zip(values).map(sample).filter(is_wanted), scale)
    }

    /// Shows `visit` each page that may hold series of a batch, its wanted times, and their runs.
    fn visit_pages(
        &self,
        batch: Range<usize>,
        mut visit: impl FnMut(&SamplePage, Period, &[SelectedRun]) -> Result<()>,
    ) -> Result<()> {
        let start = self.ids_by_position.partition_point(|&(position, _)| position < batch.start);
        let end = self.ids_by_position.partition_point(|&(position, _)| position < batch.end);
        let mut ids: Vec<StoredSeriesId> =
            self.ids_by_position[start..end].iter().map(|&(_, id)| id).collect();
        ids.sort_unstable();
        let mut buffer = Vec::new();
        let mut runs = Vec::new();
        for (page, times) in &self.pages {
            if !has_id_within(&ids, &page.series) {
                continue;
            }
            runs.clear();
            for (id, words) in page.runs(&mut buffer)? {
                if let Some(&position) = self.position_by_id.get(&id)
                    && batch.contains(&position)
                {
                    runs.push(SelectedRun { position, words });
                }
            }
            visit(page, *times, &runs)?;
        }
        Ok(())
    }
}
