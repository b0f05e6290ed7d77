//! Collecting samples into series, without copying those that are in order already.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedSample, MixedSamples};
use windrow_kernels::{Facts, TimeUnit};

use super::SeriesSet;
use super::assemble::assemble;
use super::histogram::NativeHistogram;
use super::pending::{PendingSeries, VouchedFloats, checked_len, push_scaled};
use super::set::SampleColumns;
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::labels::LabelIndex;

/// A further run shorter than this is copied: its bookkeeping would outweigh its samples.
const LEAST_SHARED_RUN: usize = 16;

/// A series in a [`SeriesSetBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesId(BuilderPosition);

/// A pair of columns in a [`SeriesSetBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnsId(BuilderPosition);

/// A position among the series or the columns of one builder, which is known by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct BuilderPosition {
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
    columns: Vec<SampleColumns>,
    series: Vec<PendingSeries>,
}

fn check_same_len(timestamps: &[i64], values: &[f64]) -> Result<()> {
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
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if a label has two different values.
    pub fn series<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<SeriesId> {
        self.series_of(&mut labels.into_iter().collect())
    }

    /// [`Self::series`] for a list that the caller reuses.
    pub(crate) fn series_of(&mut self, labels: &mut Vec<(&str, &str)>) -> Result<SeriesId> {
        labels.retain(|(_, value)| !value.is_empty());
        if labels.is_sorted_by(|(name, _), (next, _)| name < next) {
            return Ok(self.sorted_series(labels.iter().copied()));
        }
        labels.sort_unstable();
        labels.dedup();
        if let Some([(name, _), _]) = labels.array_windows().find(|[(name, _), (next, _)]| name == next) {
            return Err(Error::input(format_args!("label {name:?}"), "one series has two values for it"));
        }
        Ok(self.sorted_series(labels.iter().copied()))
    }

    /// [`Self::series`] for labels that are sorted, distinct and not empty.
    pub(crate) fn sorted_series<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    ) -> SeriesId {
        let row = self.labels.intern(labels);
        self.series.resize_with(self.labels.len(), PendingSeries::default);
        SeriesId(BuilderPosition { builder: self.number, position: row })
    }

    /// Copies one sample.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if `series` is from another builder.
    #[inline]
    pub fn push(&mut self, series: SeriesId, timestamp: i64, value: f64) -> Result<()> {
        let row = self.row_of(series)?;
        self.series[row].copies.push(timestamp, value);
        Ok(())
    }

    /// Copies samples.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`] if the slices differ in length, and [`Error::Input`] if `series` is from another
    /// builder.
    pub fn extend(&mut self, series: SeriesId, timestamps: &[i64], values: &[f64]) -> Result<()> {
        check_same_len(timestamps, values)?;
        let row = self.row_of(series)?;
        self.series[row].copies.extend_from_slices(timestamps, values);
        Ok(())
    }

    /// Copies one native histogram. Its counters began at `start`, or 0 if that is not known.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidHistogram`] if the histogram is not valid, and nothing is added then. Also as for
    /// [`push_sample`](Self::push_sample).
    pub fn push_histogram(
        &mut self,
        series: SeriesId,
        timestamp: i64,
        start: i64,
        histogram: &NativeHistogram,
    ) -> Result<()> {
        let labels = self.labels.table().row(self.row_of(series)?);
        let histogram = histogram.validate(|| labels.to_string(), timestamp, self.unit)?;
        self.push_sample(
            series,
            MixedSample::new(timestamp, Value::Histogram(histogram.view())).with_start(start),
        )
    }

    /// The error for a histogram of a `series` that a file gives in a wrong form.
    #[cfg(any(feature = "io", feature = "arrow_60"))]
    pub(crate) fn invalid_histogram(
        &self,
        SeriesId(series): SeriesId,
        time: i64,
        reason: &'static str,
    ) -> Error {
        let labels = self.labels.table().row(series.position as usize).to_string();
        super::histogram::invalid(
            labels,
            time,
            self.unit,
            windrow_kernels::Error::InvalidHistogram { reason },
        )
    }

    /// Copies one sample of either type, with its start time.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if `series` is from another builder, and [`Error::Kernel`] if it has too many
    /// samples.
    pub fn push_sample(&mut self, series: SeriesId, sample: MixedSample<'_>) -> Result<()> {
        if let (Value::Float(value), 0) = (sample.value, sample.start) {
            return self.push(series, sample.time, value);
        }
        let row = self.row_of(series)?;
        self.series[row].make_mixed(&self.columns)?.push(sample);
        Ok(())
    }

    /// Copies samples that may be histograms or have start times, and are in this builder's unit.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`] if the samples are in another unit. Also as for [`push_sample`](Self::push_sample).
    pub fn extend_mixed(&mut self, series: SeriesId, samples: MixedSamples<'_>) -> Result<()> {
        if samples.unit() != self.unit {
            return Err(windrow_kernels::Error::UnitMismatch.into());
        }
        if let Some(floats) = samples.as_floats()
            && !samples.has_starts()
        {
            return self.extend(series, floats.timestamps(), floats.values());
        }
        let row = self.row_of(series)?;
        self.series[row].make_mixed(&self.columns)?.extend(samples);
        Ok(())
    }

    /// Takes a pair of columns for [`share`](Self::share): vectors, Arrow buffers, or any other
    /// owners of slices that do not change.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`] if the two columns differ in length.
    pub fn columns(
        &mut self,
        timestamps: impl AsRef<[i64]> + Send + Sync + 'static,
        values: impl AsRef<[f64]> + Send + Sync + 'static,
    ) -> Result<ColumnsId> {
        check_same_len(timestamps.as_ref(), values.as_ref())?;
        self.columns.push(SampleColumns { timestamps: Arc::new(timestamps), values: Arc::new(values) });
        Ok(ColumnsId(BuilderPosition { builder: self.number, position: self.columns.len() as u32 - 1 }))
    }

    /// Adds `rows` of `columns` to a series without copying them, unless they need sorting.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if `series` or `columns` is from another builder, or `rows` lies outside the columns.
    /// [`Error::Kernel`] if the series has too many samples.
    pub fn share(&mut self, series: SeriesId, columns: ColumnsId, rows: Range<usize>) -> Result<()> {
        let row = self.row_of(series)?;
        let pending = &mut self.series[row];
        let ColumnsId(columns) = columns;
        if columns.builder != self.number {
            return Err(foreign_id());
        }
        let (timestamps, values) =
            self.columns.get(columns.position as usize).ok_or_else(foreign_id)?.slices();
        let timestamps = timestamps.get(rows.clone()).ok_or_else(foreign_id)?;
        if rows.len() < LEAST_SHARED_RUN && !pending.runs.is_empty() {
            pending.copies.extend_from_slices(timestamps, &values[rows]);
            return Ok(());
        }
        pending.cover_copies()?;
        pending.add_run(columns.position, rows)
    }

    /// Says that the `len` floats that a series has been given are in time order and have these `facts`, so
    /// that they are not read to validate them. It has no effect if the series has others too.
    #[doc(hidden)]
    pub fn vouch_for(&mut self, series: SeriesId, len: usize, facts: Facts) -> Result<()> {
        let row = self.row_of(series)?;
        self.series[row].vouched = Some(VouchedFloats { len: checked_len(len)?, facts });
        Ok(())
    }

    /// Adds every series of `set`, whose unit must be this one or coarser.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`] if the unit of `set` is finer, a timestamp overflows in this builder's unit, or a
    /// series has too many samples. Some series may have been added by then.
    pub fn append(&mut self, set: &SeriesSet) -> Result<()> {
        if set.unit() > self.unit {
            return Err(windrow_kernels::Error::UnitMismatch.into());
        }
        let scale = self.unit.per_millisecond() / set.unit().per_millisecond();
        let first_columns = self.columns.len() as u32;
        if scale == 1 {
            self.columns.extend(set.content().columns.iter().cloned());
        }
        for (row, entry) in set.content().entries.iter().enumerate() {
            let series = self.sorted_series(set.content().labels.row(row).iter());
            if let Some(mixed) = set.mixed_buffer(row) {
                let row = self.row_of(series)?;
                let pending = &mut self.series[row];
                let own = pending.make_mixed(&self.columns)?;
                if own.is_empty() && scale == 1 {
                    pending.mixed = Some(Arc::clone(mixed));
                } else {
                    push_scaled(own, mixed.iter(), scale)?;
                }
            } else if scale == 1 {
                for run in set.runs_of(entry) {
                    let position = first_columns + run.columns;
                    self.share(
                        series,
                        ColumnsId(BuilderPosition { builder: self.number, position }),
                        run.rows(),
                    )?;
                }
            } else {
                for run in set.runs(row) {
                    for (&timestamp, &value) in run.timestamps().iter().zip(run.values()) {
                        self.push(series, timestamp.checked_mul(scale).ok_or(TIME_OVERFLOW)?, value)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Validates every series, once for all queries. Series without samples are left out.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`] if a series has more than `Samples::MAX_LEN` samples. Samples that are out of order
    /// are sorted, and two at one time are no error here.
    pub fn build(self) -> Result<SeriesSet> {
        assemble(self.series, self.labels.table(), self.columns, self.unit)
    }
}

#[cfg(feature = "io")]
impl SeriesId {
    /// How many series its builder had before it.
    pub(crate) fn position(self) -> u32 {
        let Self(series) = self;
        series.position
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
        let scale = unit.per_millisecond() / self.unit.per_millisecond();
        self.unit = unit;
        for timestamp in self.series.iter_mut().flat_map(|pending| &mut pending.copies.timestamps) {
            *timestamp = timestamp.checked_mul(scale).ok_or(TIME_OVERFLOW)?;
        }
        for mixed in self.series.iter_mut().flat_map(|pending| &mut pending.mixed) {
            let coarse = std::mem::take(mixed);
            push_scaled(Arc::make_mut(mixed), coarse.iter(), scale)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for SeriesSetBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SeriesSetBuilder").field("series", &self.series.len()).finish_non_exhaustive()
    }
}
