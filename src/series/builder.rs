//! Collecting samples into series, without copying those that are in order already.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use windrow_kernels::{Facts, Samples, TimeUnit};

use super::SeriesSet;
use super::copy::SampleCopy;
use super::set::{Columns, Content, Entry, Run};
use super::shared::Sharing;
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::labels::LabelIndex;

/// A further run shorter than this is copied: its bookkeeping would outweigh its samples.
const LEAST_SHARED_RUN: usize = 16;

/// Stands for a series' own copy where a run names its columns.
const OWN_COPY: u32 = u32::MAX;

/// A series in a [`SeriesSetBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesId(Id);

/// A pair of columns in a [`SeriesSetBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnsId(Id);

/// A position in the builder that has this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Id {
    builder: u32,
    position: u32,
}

/// Numbers the builders, so that each can refuse the ids of another.
static NEXT_BUILDER: AtomicU32 = AtomicU32::new(0);

/// Builds a [`SeriesSet`]. Samples may come in any order; each series is sorted stably.
///
/// ```
/// use windrow::{SeriesSet, TimeUnit};
///
/// // Two series in one pair of columns, which are not copied.
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let columns = builder.columns(vec![0, 10, 0, 10], vec![1.0, 2.0, 5.0, 7.0])?;
/// for (job, rows) in [("api", 0..2), ("web", 2..4)] {
///     let series = builder.series([("job", job)])?;
///     builder.share(series, columns, rows)?;
/// }
/// assert_eq!(builder.build()?.sample_count(), 4);
/// # Ok::<(), windrow::Error>(())
/// ```
pub struct SeriesSetBuilder {
    number: u32,
    unit: TimeUnit,
    labels: LabelIndex,
    columns: Vec<Columns>,
    series: Vec<Pending>,
}

/// One series' samples, in order of arrival: its runs, then the copies that no run covers yet.
#[derive(Default)]
struct Pending {
    runs: Vec<Run>,
    copies: SampleCopy,
    covered_copies: usize,
}

impl Pending {
    fn cover_copies(&mut self) -> Result<()> {
        let rows = self.covered_copies..self.copies.values.len();
        self.covered_copies = rows.end;
        self.add_run(OWN_COPY, rows)
    }

    fn add_run(&mut self, columns: u32, rows: Range<usize>) -> Result<()> {
        if !rows.is_empty() {
            self.runs.push(Run { start: rows.start, len: checked_len(rows.len())?, columns });
        }
        Ok(())
    }
}

fn checked_len(found: usize) -> Result<u32> {
    if found > Samples::MAX_LEN {
        Err(windrow_kernels::Error::TooManySamples { found }.into())
    } else {
        Ok(found as u32)
    }
}

fn expect_pairs(timestamps: &[i64], values: &[f64]) -> Result<()> {
    if timestamps.len() == values.len() {
        return Ok(());
    }
    Err(windrow_kernels::Error::Length {
        what: "values, one per timestamp",
        expected: timestamps.len(),
        found: values.len(),
    }
    .into())
}

fn foreign_id() -> Error {
    Error::input("series set", "an id or a range of rows is not from this builder")
}

impl SeriesSetBuilder {
    pub(super) fn new(unit: TimeUnit) -> Self {
        let number = NEXT_BUILDER.fetch_add(1, Ordering::Relaxed);
        Self { number, unit, labels: LabelIndex::default(), columns: Vec::new(), series: Vec::new() }
    }

    /// The position of a series of this builder.
    #[inline]
    fn row_of(&self, SeriesId(series): SeriesId) -> Result<usize> {
        let is_own = series.builder == self.number && (series.position as usize) < self.series.len();
        if is_own { Ok(series.position as usize) } else { Err(foreign_id()) }
    }

    /// The series with these labels, in any order. It is added if it is new.
    pub fn series<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<SeriesId> {
        self.series_of(&mut labels.into_iter().collect())
    }

    /// [`Self::series`] for a list that the caller reuses.
    pub(crate) fn series_of(&mut self, labels: &mut Vec<(&str, &str)>) -> Result<SeriesId> {
        labels.retain(|(_, value)| !value.is_empty());
        if labels.is_sorted_by(|a, b| a.0 < b.0) {
            return Ok(self.sorted_series(labels.iter().copied()));
        }
        labels.sort_unstable();
        labels.dedup();
        if let Some(pair) = labels.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::input(
                format_args!("label {:?}", pair[0].0),
                "one series has two values for it",
            ));
        }
        Ok(self.sorted_series(labels.iter().copied()))
    }

    /// [`Self::series`] for labels that are sorted, distinct and not empty.
    pub(crate) fn sorted_series<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    ) -> SeriesId {
        let row = self.labels.intern(labels);
        self.series.resize_with(self.labels.len(), Pending::default);
        SeriesId(Id { builder: self.number, position: row })
    }

    /// Copies one sample.
    #[inline]
    pub fn push(&mut self, series: SeriesId, timestamp: i64, value: f64) -> Result<()> {
        let row = self.row_of(series)?;
        self.series[row].copies.push(timestamp, value);
        Ok(())
    }

    /// Copies samples.
    pub fn extend(&mut self, series: SeriesId, timestamps: &[i64], values: &[f64]) -> Result<()> {
        expect_pairs(timestamps, values)?;
        let row = self.row_of(series)?;
        self.series[row].copies.extend_from_slices(timestamps, values);
        Ok(())
    }

    /// Takes a pair of columns for [`share`](Self::share): vectors, Arrow buffers, or any other
    /// owners of slices that do not change.
    pub fn columns(
        &mut self,
        timestamps: impl AsRef<[i64]> + Send + Sync + 'static,
        values: impl AsRef<[f64]> + Send + Sync + 'static,
    ) -> Result<ColumnsId> {
        expect_pairs(timestamps.as_ref(), values.as_ref())?;
        self.columns.push(Columns { timestamps: Arc::new(timestamps), values: Arc::new(values) });
        Ok(ColumnsId(Id { builder: self.number, position: self.columns.len() as u32 - 1 }))
    }

    /// Adds `rows` of `columns` to a series without copying them, unless they need sorting.
    pub fn share(&mut self, series: SeriesId, columns: ColumnsId, rows: Range<usize>) -> Result<()> {
        let row = self.row_of(series)?;
        let pending = &mut self.series[row];
        let ColumnsId(columns) = columns;
        let shared = self.columns.get(columns.position as usize).filter(|_| columns.builder == self.number);
        let (timestamps, values) = shared.ok_or_else(foreign_id)?.slices();
        let timestamps = timestamps.get(rows.clone()).ok_or_else(foreign_id)?;
        if rows.len() < LEAST_SHARED_RUN && !pending.runs.is_empty() {
            pending.copies.extend_from_slices(timestamps, &values[rows]);
            return Ok(());
        }
        pending.cover_copies()?;
        pending.add_run(columns.position, rows)
    }

    /// Adds every series of `set`, whose unit must be this one or coarser.
    pub fn append(&mut self, set: &SeriesSet) -> Result<()> {
        if set.unit() > self.unit {
            return Err(windrow_kernels::Error::UnitMismatch.into());
        }
        let scale = self.unit.per_millisecond() / set.unit().per_millisecond();
        let first_columns = self.columns.len() as u32;
        if scale == 1 {
            self.columns.extend(set.0.columns.iter().cloned());
        }
        for (row, entry) in set.0.entries.iter().enumerate() {
            let series = self.sorted_series(set.0.labels.row(row).iter());
            if scale == 1 {
                set.runs_of(entry).try_for_each(|run| {
                    let columns =
                        ColumnsId(Id { builder: self.number, position: first_columns + run.columns });
                    self.share(series, columns, run.rows())
                })?;
                continue;
            }
            for (&timestamp, &value) in
                set.runs(row).flat_map(|run| run.timestamps().iter().zip(run.values()))
            {
                self.push(series, timestamp.checked_mul(scale).ok_or(TIME_OVERFLOW)?, value)?;
            }
        }
        Ok(())
    }

    /// Validates every series, once for all queries. Series without samples are left out.
    pub fn build(self) -> Result<SeriesSet> {
        let Self { unit, labels, mut columns, series, .. } = self;
        let (mut rows, mut entries, mut spans, mut more_runs) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut small_copies = SampleCopy::default();
        let small_copies_id = columns.len() as u32;
        columns.push(owned(SampleCopy::default()));
        for (row, mut pending) in (0..).zip(series) {
            pending.cover_copies()?;
            let Some(Validated { facts, span, len }) = pending.validate_or_sort(&columns, unit)? else {
                continue;
            };
            // Large copies keep their memory. Small ones are packed, to be read in one stream.
            let (id, start) = if pending.copies.values.len() < 1 << 12 {
                small_copies.extend_from_slices(&pending.copies.timestamps, &pending.copies.values);
                (small_copies_id, small_copies.values.len() - pending.copies.values.len())
            } else {
                columns.push(owned(pending.copies));
                (columns.len() as u32 - 1, 0)
            };
            let placed = |run: &Run| {
                if run.columns == OWN_COPY {
                    Run { start: start + run.start, columns: id, ..*run }
                } else {
                    *run
                }
            };
            let first_more = more_runs.len() as u32;
            more_runs.extend(pending.runs[1..].iter().map(placed));
            entries.push(Entry {
                run: placed(&pending.runs[0]),
                more_runs: first_more..more_runs.len() as u32,
                len,
                facts,
            });
            spans.push(span);
            rows.push(row);
        }
        columns[small_copies_id as usize] = owned(small_copies);
        let span = spans.iter().copied().reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
        let labels = labels.table().take(&rows, |_| true);
        let sample_count = entries.iter().map(|entry| entry.len as usize).sum();
        let sharing = Sharing::by_content(entries.len(), |series| {
            let Entry { run, more_runs, facts, .. } = &entries[series as usize];
            let is_plain = more_runs.is_empty() && !facts.has_duplicates();
            if is_plain { &columns[run.columns as usize].slices().0[run.rows()] } else { &[] }
        });
        Ok(SeriesSet(Arc::new(Content {
            labels,
            unit,
            columns,
            entries,
            spans,
            span,
            sample_count,
            more_runs,
            sharing,
        })))
    }
}

#[cfg(feature = "io")]
impl SeriesSetBuilder {
    pub(crate) fn unit(&self) -> TimeUnit {
        self.unit
    }

    /// Changes to a finer unit. Only copied samples can follow, so none may have been shared.
    pub(crate) fn refine(&mut self, unit: TimeUnit) -> Result<()> {
        if unit < self.unit || !self.columns.is_empty() {
            return Err(windrow_kernels::Error::UnitMismatch.into());
        }
        let scale = unit.per_millisecond() / std::mem::replace(&mut self.unit, unit).per_millisecond();
        for timestamp in self.series.iter_mut().flat_map(|pending| &mut pending.copies.timestamps) {
            *timestamp = timestamp.checked_mul(scale).ok_or(TIME_OVERFLOW)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for SeriesSetBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SeriesSetBuilder").field("series", &self.series.len()).finish_non_exhaustive()
    }
}

fn owned(mut copy: SampleCopy) -> Columns {
    copy.timestamps.shrink_to_fit();
    copy.values.shrink_to_fit();
    Columns { timestamps: Arc::new(copy.timestamps), values: Arc::new(copy.values) }
}

struct Validated {
    facts: Facts,
    span: (i64, i64),
    len: u32,
}

impl Pending {
    fn slices<'a>(&'a self, run: Run, columns: &'a [Columns]) -> (&'a [i64], &'a [f64]) {
        let (timestamps, values) = match run.columns {
            OWN_COPY => (&self.copies.timestamps[..], &self.copies.values[..]),
            shared => columns[shared as usize].slices(),
        };
        (&timestamps[run.rows()], &values[run.rows()])
    }

    /// Leaves runs that are in time order. `None` if there is no sample.
    fn validate_or_sort(&mut self, columns: &[Columns], unit: TimeUnit) -> Result<Option<Validated>> {
        let len = checked_len(self.runs.iter().map(|run| run.len as usize).sum())?;
        let is_fragmented =
            self.runs.len() > 1 && self.runs.iter().any(|run| run.columns == OWN_COPY && 2 * run.len > len);
        if let Some(validated) = self.validate(columns, unit, len).filter(|_| !is_fragmented) {
            return Ok(Some(validated));
        }
        let mut sorted = SampleCopy::default();
        for &run in &self.runs {
            let (timestamps, values) = self.slices(run, columns);
            sorted.extend_from_slices(timestamps, values);
        }
        sorted.sort();
        *self = Self { copies: sorted, ..Self::default() };
        self.cover_copies()?;
        Ok(self.validate(columns, unit, len))
    }

    fn validate(&self, columns: &[Columns], unit: TimeUnit, len: u32) -> Option<Validated> {
        self.runs.iter().try_fold(None, |so_far: Option<Validated>, &run| {
            let (timestamps, values) = self.slices(run, columns);
            let (facts, first, last) =
                (Samples::new(timestamps, values, unit).ok()?.facts(), timestamps[0], *timestamps.last()?);
            let Some(Validated { facts: earlier, span, .. }) = so_far else {
                return Some(Some(Validated { facts, span: (first, last), len }));
            };
            (span.1 <= first).then(|| {
                Some(Validated { facts: earlier.joined(facts, span.1 == first), span: (span.0, last), len })
            })
        })?
    }
}
