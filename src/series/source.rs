//! Where raw samples come from.

use std::ops::RangeInclusive;

use super::SeriesSet;
use crate::error::Result;
use crate::labels::Matcher;

/// What a scan node asks of a [`Source`].
#[derive(Clone, Debug)]
pub struct ScanRequest<'a> {
    pub(crate) node: usize,
    pub(crate) matchers: &'a [Matcher],
    pub(crate) times_ms: RangeInclusive<i64>,
}

impl ScanRequest<'_> {
    /// Series must pass all of these.
    pub fn matchers(&self) -> &[Matcher] {
        self.matchers
    }

    /// Samples outside these times cannot affect the result.
    pub fn times_ms(&self) -> RangeInclusive<i64> {
        self.times_ms.clone()
    }
}

/// The batches of one scan. A host's own error goes in [`Error::Source`](crate::Error::Source).
pub type Batches<'a> = Box<dyn Iterator<Item = Result<SeriesSet>> + 'a>;

/// Storage that a plan reads. A [`SeriesSet`] is a source of one batch.
///
/// ```
/// use windrow::{Batches, Result, ScanRequest, SeriesSet, Source};
///
/// struct Shards(Vec<SeriesSet>);
///
/// impl Source for Shards {
///     fn scan(&self, _request: &ScanRequest<'_>) -> Result<Batches<'_>> {
///         Ok(Box::new(self.0.iter().cloned().map(Ok)))
///     }
/// }
/// ```
pub trait Source: Sync {
    /// Yields at least the requested samples. The executor filters again, so more does no harm.
    ///
    /// All batches must have one time unit. A series may not occur in two of them, except that
    /// the last series of a batch may go on, in time order, as the first of the next.
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>>;
}

impl Source for SeriesSet {
    fn scan(&self, _request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        Ok(Box::new(std::iter::once(Ok(self.clone()))))
    }
}
