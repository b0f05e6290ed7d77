//! What a scan asks for.

use std::ops::RangeInclusive;

use windrow_kernels::TimeUnit;

use crate::error::Result;
use crate::labels::Matcher;
use crate::stop::{Cancellation, Stop};

/// What a scan asks of a [`Storage`](super::Storage) or a [`Source`](super::Source).
///
/// ```
/// use windrow::{Matcher, ScanRequest};
///
/// let matchers = [Matcher::metric("up")];
/// let request = ScanRequest::new(&matchers, 0..=60_000).with_labels(["job"]);
/// assert!(request.needs_label("job") && !request.needs_label("instance"));
/// ```
#[derive(Clone, Debug)]
pub struct ScanRequest<'a> {
    matchers: &'a [Matcher],
    times_ms: RangeInclusive<i64>,
    /// Sorted. `None` asks for all.
    labels: Option<Vec<&'a str>>,
    stop: Stop,
}

impl<'a> ScanRequest<'a> {
    /// Asks for the series that pass all `matchers`, with all their labels, at `times_ms`.
    pub fn new(matchers: &'a [Matcher], times_ms: RangeInclusive<i64>) -> Self {
        Self { matchers, times_ms, labels: None, stop: Stop::default() }
    }

    /// Asks for these labels only.
    #[must_use]
    pub fn with_labels(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names: Vec<&str> = names.into_iter().collect();
        names.sort_unstable();
        names.dedup();
        Self { labels: Some(names), ..self }
    }

    /// Makes [`check`](Self::check) fail once `cancellation` is triggered.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        self.with_stop(Stop { cancellation: Some(cancellation), deadline: None })
    }

    pub(crate) fn with_stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    pub(crate) fn with_all_labels(self) -> Self {
        Self { labels: None, ..self }
    }

    /// Series must pass all of these.
    pub fn matchers(&self) -> &[Matcher] {
        self.matchers
    }

    /// Samples outside these times cannot affect the result.
    pub fn times_ms(&self) -> RangeInclusive<i64> {
        self.times_ms.clone()
    }

    /// [`times_ms`](Self::times_ms), in another unit.
    pub fn times(&self, unit: TimeUnit) -> RangeInclusive<i64> {
        let ticks = |ms: &i64| ms.saturating_mul(unit.per_millisecond());
        ticks(self.times_ms.start())..=ticks(self.times_ms.end())
    }

    /// The names of the labels that the query reads, sorted; or `None` if it reads all.
    ///
    /// Only a series that is [listed with an id](super::Listing::add_with_id) may leave the others out.
    pub fn labels(&self) -> Option<&[&'a str]> {
        self.labels.as_deref()
    }

    /// Whether the query reads this label.
    pub fn needs_label(&self, name: &str) -> bool {
        self.labels().is_none_or(|names| names.contains(&name))
    }

    /// Checks whether the query may go on. Call it now and then during slow work.
    ///
    /// # Errors
    ///
    /// [`Error::Cancelled`](crate::Error::Cancelled) or [`Error::Deadline`](crate::Error::Deadline) once the
    /// query should end.
    pub fn check(&self) -> Result<()> {
        self.stop.check()
    }
}
