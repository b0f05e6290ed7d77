//! Building fragments from the samples of text, whose finest time is not known in advance.

use windrow_kernels::TimeUnit;

use super::cells::Instant;
use super::reading::FileReading;
use crate::error::{Result, TIME_OVERFLOW};
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder};

/// One fragment of a text, in the coarsest unit that holds every time so far.
pub(super) struct FragmentBuilder {
    builder: SeriesSetBuilder,
    /// The offset in the text at which the fragment starts.
    start: usize,
}

impl FragmentBuilder {
    /// An empty fragment that starts at the offset `start`.
    pub(super) fn new(start: usize) -> Self {
        Self { builder: SeriesSet::builder(TimeUnit::Milliseconds), start }
    }

    /// If the fragment is full at `offset` of `text`, writes it and begins the next one there.
    ///
    /// Says whether it did. The ids of its series are then void.
    #[inline]
    pub(super) fn cut_if_full(
        &mut self,
        reading: &FileReading<'_>,
        text: &str,
        offset: usize,
    ) -> Result<bool> {
        if offset - self.start < reading.fragment_bytes {
            return Ok(false);
        }
        reading.pager.release(&text.as_bytes()[self.start..offset]);
        let full = std::mem::replace(self, Self::new(offset));
        reading.write(full.start, full.build()?)?;
        Ok(true)
    }

    /// The samples, as series.
    pub(super) fn build(self) -> Result<SeriesSet> {
        self.builder.build()
    }

    /// Writes the last fragment of a table, and returns as much of the table as is still in memory.
    pub(super) fn write_last(self, reading: &FileReading<'_>) -> Result<SeriesSet> {
        reading.write_last(self.start, self.build()?)
    }

    /// The series with these labels, which is added if it is new.
    pub(super) fn series<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<SeriesId, String> {
        self.builder.series(labels).map_err(|error| error.to_string())
    }

    #[inline]
    pub(super) fn push(&mut self, series: SeriesId, time: Instant, value: f64) -> Result<(), String> {
        self.try_push(series, time, value).map_err(|error| error.to_string())
    }

    #[inline]
    fn try_push(&mut self, series: SeriesId, time: Instant, value: f64) -> Result<()> {
        let (ticks, _) = self.ticks(time, None)?;
        self.builder.push(series, ticks, value)
    }

    /// A sample's `time` and its `start`, or 0, in the unit of the [`builder`](Self::builder). The unit is
    /// first made fine enough for both.
    #[inline]
    pub(super) fn ticks(&mut self, time: Instant, start: Option<Instant>) -> Result<(i64, i64)> {
        let needed = start.map_or(time.unit(), |start| start.unit().max(time.unit()));
        if needed > self.builder.unit() {
            self.builder.refine(needed)?;
        }
        let unit = self.builder.unit();
        let start_ticks = start.map_or(Some(0), |start| start.ticks(unit));
        match (time.ticks(unit), start_ticks) {
            (Some(time), Some(start)) => Ok((time, start)),
            _ => Err(TIME_OVERFLOW),
        }
    }

    pub(super) fn builder(&mut self) -> &mut SeriesSetBuilder {
        &mut self.builder
    }
}
