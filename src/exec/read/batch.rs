//! Whole series to read: of a set, of a storage, or the points of a subquery.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Dialect, Samples, TimeUnit};

use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::resources::Copies;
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
    pub(in crate::exec) is_only: bool,
    /// About how many samples the selected series have, to share out the work.
    size: usize,
    content: Content<'a>,
    /// Whether any series may have histograms or start times.
    has_mixed_series: bool,
    samples_read: AtomicUsize,
}

enum Content<'a> {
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
        is_only: bool,
    ) -> Self {
        let reader = set.reader();
        let has_all_rows = rows.len() == set.len();
        let size =
            if has_all_rows { set.sample_count() } else { rows.iter().map(|&row| reader.len(row)).sum() };
        let content = Content::Set(reader, (!set.lies_within(&times)).then_some(times));
        let samples_read = AtomicUsize::new(0);
        Self {
            labels: set.label_table(),
            rows,
            unit: set.unit(),
            is_only,
            size,
            content,
            has_mixed_series: set.has_mixed_series(),
            samples_read,
        }
    }

    pub(super) fn of_catalog(catalog: &'a Catalog<'a>) -> Self {
        Self::of_all(catalog.labels(), catalog.unit(), catalog.listed_samples(), Content::Chunks(catalog))
    }

    pub(super) fn of_points(matrix: &'a Matrix) -> Self {
        Self::of_all(
            &matrix.labels,
            TimeUnit::Milliseconds,
            matrix.len() * matrix.points_each(),
            Content::Points(matrix),
        )
    }

    fn of_all(labels: &'a LabelTable, unit: TimeUnit, size: usize, content: Content<'a>) -> Self {
        let samples_read = AtomicUsize::new(0);
        let has_mixed_series = match content {
            Content::Set(ref reader, _) => reader.set.has_mixed_series(),
            Content::Chunks(catalog) => catalog.has_mixed_chunks(),
            Content::Points(matrix) => matrix.has_histograms(),
        };
        Self {
            labels,
            rows: labels.all_rows(),
            unit,
            is_only: true,
            size,
            content,
            has_mixed_series,
            samples_read,
        }
    }

    /// Whether `labels` has more than those that the query groups by.
    pub(super) fn has_all_labels(&self) -> bool {
        !matches!(self.content, Content::Chunks(catalog) if !catalog.has_all_labels())
    }

    /// Whether a series may be more than floats to a run, and so must be read by [`Cursor::mixed`].
    #[inline]
    pub(super) fn is_mixed(&self, context: Context<'_>, row: u32) -> bool {
        self.has_mixed_series
            && match &self.content {
                Content::Set(reader, _) => reader.set.is_mixed(row as usize, context.uses_starts),
                Content::Chunks(catalog) => catalog.is_mixed(row),
                Content::Points(matrix) => matrix.mixed_row(row as usize).has_histograms(),
            }
    }

    /// About how many samples a series has.
    pub(super) fn samples_each(&self) -> usize {
        self.size / self.rows.len().max(1)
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
                Content::Set(reader, _) => reader.set.has_sample(row, times),
                Content::Chunks(catalog) => catalog.has_sample(row, times, &mut buffers)?,
                Content::Points(_) => true,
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
            Content::Set(reader, _) => {
                let series = row as usize;
                (reader.set.first_timestamp(series)..=reader.set.last_timestamp(series), reader.len(row))
            }
            Content::Chunks(catalog) => catalog.extent(row),
            Content::Points(matrix) => {
                let span = matrix.mixed_row(row as usize).span();
                (span.times(matrix.grid()), span.len())
            }
        }
    }

    /// Which series have the same timestamps. A storage declares that by lending the same memory.
    pub(super) fn sharing(&self) -> Cow<'a, Sharing> {
        match &self.content {
            Content::Set(reader, _) => Cow::Borrowed(reader.set.sharing()),
            Content::Chunks(catalog) => Cow::Owned(Sharing::by_address(self.labels.len(), |row| {
                catalog.in_place(row).map_or(&[], |samples| samples.timestamps())
            })),
            Content::Points(_) => Cow::default(),
        }
    }

    /// Reads where these series are, only to have that in the cache.
    pub(super) fn load_places(&self, rows: impl Iterator<Item = u32>) {
        match &self.content {
            Content::Set(reader, _) => reader.load_places(rows),
            Content::Chunks(catalog) => catalog.load_places(rows),
            Content::Points(_) => {}
        }
    }

    /// Where a series starts in the host's memory, to prefetch it.
    #[inline(always)]
    pub(super) fn first_run(&self, row: u32) -> Option<Samples<'a>> {
        match &self.content {
            Content::Set(reader, _) => reader.first_run(row).ok(),
            Content::Chunks(catalog) => catalog.first_run(row),
            Content::Points(_) => None,
        }
    }

    /// Whether [`long_series`](Self::long_series) gives one for any row.
    pub(super) fn has_long_series(&self) -> bool {
        matches!(self.content, Content::Chunks(catalog) if catalog.has_long_series())
    }

    /// A series that has too many samples to be put together in one buffer.
    pub(super) fn long_series(&self, row: u32) -> Option<LongSeries<'a>> {
        match self.content {
            Content::Chunks(catalog) => LongSeries::new(catalog, row),
            Content::Set(..) | Content::Points(_) => None,
        }
    }

    /// A cursor that reads series as `dialect` does, to evaluate them at this many `points`.
    pub(in crate::exec) fn cursor<'b>(
        &'b self,
        context: Context<'b>,
        dialect: Dialect,
        points: usize,
        copies: &'b mut Copies,
    ) -> Cursor<'b> {
        Cursor { batch: self, context, dialect, points, copies, samples_read: 0 }
    }
}

/// One thread's way to the samples of a batch.
pub(in crate::exec) struct Cursor<'a> {
    batch: &'a Batch<'a>,
    context: Context<'a>,
    dialect: Dialect,
    points: usize,
    copies: &'a mut Copies,
    /// Added to the batch's count at the end, so that threads do not contend for it.
    samples_read: usize,
}

impl Cursor<'_> {
    /// The wanted samples of a series, in one piece.
    #[inline(always)]
    pub(super) fn samples(&mut self, row: u32) -> Result<Samples<'_>> {
        let batch = self.batch;
        let Copies { joined, settled, chunks, unchecked_work, .. } = self.copies;
        let samples = match &batch.content {
            Content::Set(reader, None) => reader.samples(row, &(i64::MIN..=i64::MAX), joined)?,
            Content::Set(reader, Some(times)) => samples_at(&reader.samples(row, times, joined)?, times),
            Content::Chunks(catalog) => catalog.samples(row, chunks)?,
            Content::Points(matrix) => matrix.row(row as usize).to_samples(matrix.grid(), joined)?,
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
        let settling = self.context.duplicates.settle(&samples, settled);
        settling.map_err(|time| conflict_error(batch.labels.row(row as usize), time, batch.unit))?;
        settled.samples(batch.unit)
    }

    /// The wanted samples of any series, with its histograms and the start times that the run uses.
    pub(in crate::exec) fn mixed(&mut self, row: u32) -> Result<MixedSamples<'_>> {
        let Self { batch, context, .. } = *self;
        if !batch.is_mixed(context, row) {
            return self.samples(row).map(MixedSamples::new);
        }
        context.workers.check()?;
        let Copies { chunks, mixed: copy, .. } = self.copies;
        let samples = match &batch.content {
            Content::Set(reader, times) => {
                let all = reader.set.mixed(row as usize).expect("a series that is mixed has such samples");
                let wanted = times.as_ref().map_or(all, |times| mixed_at(&all, times));
                let conflict = |time| conflict_error(batch.labels.row(row as usize), time, batch.unit);
                match self.dialect {
                    Dialect::PromQl => context.duplicates.settle_mixed(wanted, copy).map_err(conflict)?,
                    _ => wanted,
                }
            }
            Content::Chunks(catalog) => catalog.mixed(row, chunks)?,
            Content::Points(matrix) => matrix.mixed_row(row as usize).to_samples(matrix.grid(), copy)?,
        };
        self.samples_read += samples.len();
        Ok(if context.uses_starts { samples } else { samples.without_starts() })
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        self.batch.count_as_read(self.samples_read);
    }
}
