//! Whole series to read: of a set, of a storage, or the points of a subquery.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Dialect, Samples, TimeUnit};

use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::resources::SeriesBuffers;
use crate::labels::LabelTable;
use crate::series::{Matrix, SeriesSet, SetReader, Sharing, conflict_error, mixed_at, samples_at};
use crate::storage::{Catalog, LongSeries, MergeBuffers};

/// Samples between two checks for cancellation.
const CHECK_INTERVAL: usize = 1 << 17;

/// Some whole series that a pass gives to its readers together. A series is named by its *row* in `labels`.
pub(in crate::exec) struct Batch<'a> {
    pub(in crate::exec) labels: &'a LabelTable,
    /// The rows of `labels` that were selected.
    pub(in crate::exec) rows: Vec<u32>,
    pub(super) unit: TimeUnit,
    /// Whether no other batch comes before or after.
    pub(in crate::exec) holds_all_series: bool,
    /// About how many samples the selected series have, to share out the work.
    sample_count: usize,
    content: BatchContent<'a>,
    /// Whether any series may have histograms or start times.
    has_mixed_series: bool,
    samples_read: AtomicUsize,
}

enum BatchContent<'a> {
    /// A series set, with the times that are wanted of it unless all its samples are.
    Set(SetReader<'a>, Option<RangeInclusive<i64>>),
    /// The chunks that a storage has listed.
    Chunks(&'a Catalog<'a>),
    /// The inner result of a subquery, whose points serve as samples.
    Points(&'a Matrix),
}

impl<'a> Batch<'a> {
    pub(in crate::exec) fn of_set(
        set: &'a SeriesSet,
        rows: Vec<u32>,
        times: RangeInclusive<i64>,
        holds_all_series: bool,
    ) -> Self {
        let reader = set.reader();
        let has_all_rows = rows.len() == set.len();
        let sample_count =
            if has_all_rows { set.sample_count() } else { rows.iter().map(|&row| reader.len(row)).sum() };
        let content = BatchContent::Set(reader, (!set.lies_within(&times)).then_some(times));
        let samples_read = AtomicUsize::new(0);
        Self {
            labels: set.label_table(),
            rows,
            unit: set.unit(),
            holds_all_series,
            sample_count,
            content,
            has_mixed_series: set.has_mixed_series(),
            samples_read,
        }
    }

    pub(super) fn of_catalog(catalog: &'a Catalog<'a>) -> Self {
        Self::of_all(
            catalog.labels(),
            catalog.unit(),
            catalog.listed_samples(),
            BatchContent::Chunks(catalog),
        )
    }

    pub(super) fn of_points(matrix: &'a Matrix) -> Self {
        let points = matrix.len() * matrix.points_each();
        Self::of_all(&matrix.labels, TimeUnit::Milliseconds, points, BatchContent::Points(matrix))
    }

    fn of_all(
        labels: &'a LabelTable,
        unit: TimeUnit,
        sample_count: usize,
        content: BatchContent<'a>,
    ) -> Self {
        let samples_read = AtomicUsize::new(0);
        let has_mixed_series = match content {
            BatchContent::Set(ref reader, _) => reader.set.has_mixed_series(),
            BatchContent::Chunks(catalog) => catalog.has_mixed_chunks(),
            BatchContent::Points(matrix) => matrix.has_histograms(),
        };
        Self {
            labels,
            rows: labels.all_rows(),
            unit,
            holds_all_series: true,
            sample_count,
            content,
            has_mixed_series,
            samples_read,
        }
    }

    /// Whether `labels` has more than those that the query groups by.
    pub(super) fn has_all_labels(&self) -> bool {
        !matches!(self.content, BatchContent::Chunks(catalog) if !catalog.has_all_labels())
    }

    /// Whether a series has histograms, or start times that the run uses. It must then be read by
    /// [`BatchCursor::mixed`].
    #[inline]
    pub(super) fn is_mixed(&self, context: Context<'_>, row: u32) -> bool {
        self.has_mixed_series
            && match &self.content {
                BatchContent::Set(reader, _) => reader.set.is_mixed(row as usize, context.uses_starts),
                BatchContent::Chunks(catalog) => catalog.is_mixed(row),
                BatchContent::Points(matrix) => matrix.mixed_row(row as usize).has_histograms(),
            }
    }

    /// About how many samples a series has.
    pub(super) fn samples_each(&self) -> usize {
        self.sample_count / self.rows.len().max(1)
    }

    /// How many samples were read since the last call.
    pub(super) fn take_samples_read(&self) -> usize {
        self.samples_read.swap(0, Ordering::Relaxed)
    }

    pub(super) fn count_as_read(&self, samples: usize) {
        self.samples_read.fetch_add(samples, Ordering::Relaxed);
    }

    /// The selected rows that have a sample at `times`. All of a subquery's series count.
    pub(super) fn rows_seen(&self, times: &RangeInclusive<i64>) -> Result<Vec<u32>> {
        let mut rows = Vec::with_capacity(self.rows.len());
        let mut buffers = MergeBuffers::default();
        for &row in &self.rows {
            let is_seen = match &self.content {
                BatchContent::Set(reader, _) => reader.set.has_sample(row, times),
                BatchContent::Chunks(catalog) => catalog.has_sample(row, times, &mut buffers)?,
                BatchContent::Points(_) => true,
            };
            if is_seen {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// The times within which a series has its samples, and about how many those are.
    #[inline]
    pub(super) fn extent(&self, row: u32) -> (RangeInclusive<i64>, usize) {
        match &self.content {
            BatchContent::Set(reader, _) => {
                let series = row as usize;
                (reader.set.first_timestamp(series)..=reader.set.last_timestamp(series), reader.len(row))
            }
            BatchContent::Chunks(catalog) => catalog.extent(row),
            BatchContent::Points(matrix) => {
                let span = matrix.mixed_row(row as usize).span();
                (span.times(matrix.grid()), span.len())
            }
        }
    }

    /// Which series have the same timestamps. A storage declares that by lending the same memory.
    pub(super) fn sharing(&self) -> Cow<'a, Sharing> {
        match &self.content {
            BatchContent::Set(reader, _) => Cow::Borrowed(reader.set.sharing()),
            BatchContent::Chunks(catalog) => Cow::Owned(Sharing::by_address(self.labels.len(), |row| {
                catalog.in_place(row).map_or(&[], |samples| samples.timestamps())
            })),
            BatchContent::Points(_) => Cow::default(),
        }
    }

    /// Reads the addresses of these series, only to bring them into the cache.
    pub(super) fn prefetch_metadata(&self, rows: impl Iterator<Item = u32>) {
        match &self.content {
            BatchContent::Set(reader, _) => reader.prefetch_entries(rows),
            BatchContent::Chunks(catalog) => catalog.prefetch_entries(rows),
            BatchContent::Points(_) => {}
        }
    }

    /// Where a series starts in the host's memory, to prefetch it.
    #[inline(always)]
    pub(super) fn first_run(&self, row: u32) -> Option<Samples<'a>> {
        match &self.content {
            BatchContent::Set(reader, _) => reader.first_run(row).ok(),
            BatchContent::Chunks(catalog) => catalog.first_run(row),
            BatchContent::Points(_) => None,
        }
    }

    /// Whether any row is a [`long_series`](Self::long_series).
    pub(super) fn has_long_series(&self) -> bool {
        matches!(self.content, BatchContent::Chunks(catalog) if catalog.has_long_series())
    }

    /// A series that has too many samples to be put together in one buffer.
    pub(super) fn long_series(&self, row: u32) -> Option<LongSeries<'a>> {
        match self.content {
            BatchContent::Chunks(catalog) => LongSeries::new(catalog, row),
            BatchContent::Set(..) | BatchContent::Points(_) => None,
        }
    }

    /// A cursor that reads series as `dialect` does, to evaluate them at this many `points`.
    pub(in crate::exec) fn cursor<'b>(
        &'b self,
        context: Context<'b>,
        dialect: Dialect,
        points: usize,
        copies: &'b mut SeriesBuffers,
    ) -> BatchCursor<'b> {
        BatchCursor { batch: self, context, dialect, points, copies, samples_read: 0 }
    }
}

/// One thread's access to the samples of a batch.
pub(in crate::exec) struct BatchCursor<'a> {
    batch: &'a Batch<'a>,
    context: Context<'a>,
    dialect: Dialect,
    points: usize,
    copies: &'a mut SeriesBuffers,
    /// Added to the batch's count at the end, so that threads do not contend for it.
    samples_read: usize,
}

impl BatchCursor<'_> {
    /// The wanted samples of a series, contiguous in memory.
    #[inline(always)]
    pub(super) fn samples(&mut self, row: u32) -> Result<Samples<'_>> {
        let batch = self.batch;
        let SeriesBuffers { joined, deduplicated, chunks, unchecked_work, .. } = self.copies;
        let samples = match &batch.content {
            BatchContent::Set(reader, None) => reader.samples(row, &(i64::MIN..=i64::MAX), joined)?,
            BatchContent::Set(reader, Some(times)) => samples_at(&reader.samples(row, times, joined)?, times),
            BatchContent::Chunks(catalog) => catalog.samples(row, chunks)?,
            BatchContent::Points(matrix) => matrix.row(row as usize).to_samples(matrix.grid(), joined)?,
        };
        self.samples_read += samples.len();
        *unchecked_work += samples.len() + self.points;
        if *unchecked_work > CHECK_INTERVAL {
            *unchecked_work = 0;
            self.context.workers.check()?;
        }
        if self.dialect != Dialect::PromQl || !samples.facts().has_duplicates() {
            return Ok(samples);
        }
        let conflict = |time| conflict_error(batch.labels.row(row as usize), time, batch.unit);
        self.context.duplicates.deduplicate(&samples, deduplicated).map_err(conflict)?;
        deduplicated.samples(batch.unit)
    }

    /// The wanted samples of any series, with its histograms and the start times that the run uses.
    pub(in crate::exec) fn mixed(&mut self, row: u32) -> Result<MixedSamples<'_>> {
        let Self { batch, context, .. } = *self;
        if !batch.is_mixed(context, row) {
            return self.samples(row).map(MixedSamples::new);
        }
        context.workers.check()?;
        let SeriesBuffers { chunks, mixed: copy, .. } = self.copies;
        let samples = match &batch.content {
            BatchContent::Set(reader, times) => {
                let all = reader.set.mixed(row as usize).expect("a series that is mixed has such samples");
                let wanted = times.as_ref().map_or(all, |times| mixed_at(&all, times));
                let conflict = |time| conflict_error(batch.labels.row(row as usize), time, batch.unit);
                match self.dialect {
                    Dialect::PromQl => {
                        context.duplicates.deduplicate_mixed(wanted, copy).map_err(conflict)?
                    }
                    _ => wanted,
                }
            }
            BatchContent::Chunks(catalog) => catalog.mixed(row, chunks)?,
            BatchContent::Points(matrix) => matrix.mixed_row(row as usize).to_samples(matrix.grid(), copy)?,
        };
        self.samples_read += samples.len();
        Ok(if context.uses_starts { samples } else { samples.without_starts() })
    }
}

impl Drop for BatchCursor<'_> {
    fn drop(&mut self) {
        self.batch.count_as_read(self.samples_read);
    }
}
