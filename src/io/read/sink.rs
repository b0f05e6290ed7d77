//! Collecting the samples of text, whose finest time is not known in advance.

use windrow_kernels::TimeUnit;

use super::cells::Instant;
use super::file::Reading;
use crate::error::{Result, TIME_OVERFLOW};
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder};

/// A builder in the coarsest unit that holds every time so far.
pub(super) struct Sink {
    pub(super) builder: SeriesSetBuilder,
    /// The offset in the text from which it has the samples.
    start: usize,
}

impl Sink {
    pub(super) fn new() -> Self {
        Self { builder: SeriesSet::builder(TimeUnit::Milliseconds), start: 0 }
    }

    /// Passes on the samples of `text` before `offset` if they make a piece, and says whether they
    /// did. The ids of its series are then void.
    #[inline]
    pub(super) fn pass_on_piece(&mut self, reading: &Reading<'_>, text: &str, offset: usize) -> Result<bool> {
        if reading.piece_bytes().is_none_or(|bytes| offset - self.start < bytes) {
            return Ok(false);
        }
        let Self { builder, start } = std::mem::replace(self, Self { start: offset, ..Self::new() });
        reading.pager.release(&text.as_bytes()[start..offset]);
        reading.pass_on(start, builder.build()?).map(|_| true)
    }

    pub(super) fn series(&mut self, labels: &[(String, String)]) -> Result<SeriesId, String> {
        let labels = labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.builder.series(labels).map_err(|error| error.to_string())
    }

    #[inline]
    pub(super) fn push(&mut self, series: SeriesId, time: Instant, value: f64) -> Result<(), String> {
        self.try_push(series, time, value).map_err(|error| error.to_string())
    }

    #[inline]
    fn try_push(&mut self, series: SeriesId, time: Instant, value: f64) -> Result<()> {
        if time.unit() > self.builder.unit() {
            self.builder.refine(time.unit())?;
        }
        let Some(ticks) = time.ticks(self.builder.unit()) else { return Err(TIME_OVERFLOW) };
        self.builder.push(series, ticks, value)
    }
}
