//! What the kernels refuse.

use std::fmt;

/// The most samples in one series. Positions are 32 bits wide, which halves their memory traffic.
pub(crate) const MAX_SAMPLES: usize = 2_000_000_000;

/// The most points on a grid. There is a limit because some kernels allocate for every point.
pub(crate) const MAX_POINTS: usize = 100_000_000;

/// The most buckets in an input histogram; real ones have a few hundred at most. The buckets of a result are
/// limited only by memory.
pub(crate) const MAX_BUCKETS: usize = 1 << 16;

/// A result with the kernels' [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel refused its input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Error {
    /// The timestamp at `index` is earlier than the one before it.
    Unsorted { index: usize },
    /// A slice named `what` has `found` elements where `expected` are needed.
    Length { what: &'static str, expected: usize, found: usize },
    /// One series has more than [`Samples::MAX_LEN`](crate::Samples::MAX_LEN) samples.
    TooManySamples { found: usize },
    /// A grid has more than [`Rollup::MAX_POINTS`](crate::Rollup::MAX_POINTS) points.
    TooManyPoints { found: usize },
    /// A step, window or lookback, named by `what`, is zero or negative.
    NotPositive { what: &'static str, found: i64 },
    /// The grid ends before it starts.
    EndBeforeStart { start: i64, end: i64 },
    /// The grid, with its offset and window, does not fit in 64-bit timestamps.
    TimeOverflow,
    /// PromQL was given two samples at this timestamp.
    DuplicateTimestamp { timestamp: i64 },
    /// Samples, a rollup or panes count time in different units.
    UnitMismatch,
    /// The function does not exist in the dialect, or does not take a setting it was given.
    Unsupported { function: &'static str, reason: &'static str },
    /// The dialect fails the query on this value of a parameter.
    Parameter { name: &'static str, requirement: &'static str, found: f64 },
    /// The range that a host gave for this grid point is not that of its window.
    WrongWindow { point: usize },
    /// A pane that ends at `earlier_end` was followed by one that starts at `later_start`.
    Overlap { earlier_end: i64, later_start: i64 },
    /// Two summaries of different kinds were merged, or stored words are no summary.
    InvalidSummary,
    /// The host's interrupt check asked to stop.
    Interrupted,
    /// The `len` points from `first` on are not a valid [span](crate::Rollup::span) of the grid, or do not
    /// hold all the results of a series.
    WrongSpan { first: usize, len: usize },
    /// The fields of a native histogram contradict each other, or one is out of range.
    InvalidHistogram { reason: &'static str },
    /// A histogram has more than [`Layout::MAX_BUCKETS`](crate::histogram::Layout::MAX_BUCKETS) buckets.
    TooManyBuckets { found: usize },
    /// Histograms need at least this many bytes, which is above [their
    /// limit](crate::mixed::HistogramPoints::set_limit).
    OverLimit { needed: usize },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsorted { index } => {
                write!(f, "the timestamp at position {index} is earlier than the one before it")
            }
            Self::Length { what, expected, found } => {
                write!(f, "expected {expected} {what}, found {found}")
            }
            Self::TooManySamples { found } => {
                write!(f, "a series has {found} samples, above the limit of {MAX_SAMPLES}")
            }
            Self::TooManyPoints { found } => {
                write!(f, "a grid has {found} points, above the limit of {MAX_POINTS}")
            }
            Self::NotPositive { what, found } => write!(f, "the {what} must be positive, not {found}"),
            Self::EndBeforeStart { start, end } => {
                write!(f, "the end ({end}) is before the start ({start})")
            }
            Self::TimeOverflow => f.write_str("the times, offsets and windows overflow 64-bit timestamps"),
            Self::DuplicateTimestamp { timestamp } => {
                write!(f, "PromQL allows one sample per timestamp, and {timestamp} has more")
            }
            Self::UnitMismatch => f.write_str("the samples are not in the expected unit of time"),
            Self::Unsupported { function, reason } => write!(f, "{function} {reason}"),
            Self::Parameter { name, requirement, found } => {
                write!(f, "the {name} must be {requirement}, not {found}")
            }
            Self::WrongWindow { point } => {
                write!(f, "the range given for point {point} is not the samples of its window")
            }
            Self::Overlap { earlier_end, later_start } => {
                write!(f, "panes overlap: one ends at {earlier_end} and the next starts at {later_start}")
            }
            Self::WrongSpan { first, len } => {
                write!(f, "the {len} points from point {first} on are not a span that holds the series")
            }
            Self::InvalidHistogram { reason } => f.write_str(reason),
            Self::TooManyBuckets { found } => {
                write!(f, "it has {found} buckets, above the limit of {MAX_BUCKETS}")
            }
            Self::OverLimit { needed } => write!(f, "the histograms need {needed} bytes, above their limit"),
            Self::InvalidSummary => f.write_str("the summary is damaged or of another kind"),
            Self::Interrupted => f.write_str("the evaluation was interrupted"),
        }
    }
}

impl std::error::Error for Error {}

pub(crate) fn expect_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Length { what, expected, found }) }
}

pub(crate) fn expect_positive(what: &'static str, found: i64) -> Result<i64> {
    if found > 0 { Ok(found) } else { Err(Error::NotPositive { what, found }) }
}
