//! The validated view of one series.

use std::ops::Range;

use crate::error::{Error, MAX_SAMPLES, Result, expect_len};
use crate::simd::{Backend, dispatch, vectorized};
use crate::time::TimeUnit;

/// The NaN with which Prometheus marks the end of a series. Any other NaN is a value.
pub const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

/// Whether `value` has exactly the bits of [`STALE_MARKER`].
#[inline]
pub fn is_stale_marker(value: f64) -> bool {
    value.to_bits() == STALE_MARKER.to_bits()
}

/// Up to this magnitude, no sum of values or of their squares can overflow, in any order.
pub(crate) const HUGE: f64 = 1e140;

/// What validation found in a series: whether it has duplicate timestamps, staleness markers, or values that
/// need special care. The facts hold for any query, and for any part of the series.
///
/// The default is right only for an empty series. It also rules out infinite and huge values, which no method
/// here shows, so take the facts of real samples from [`Samples::new`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts(pub(crate) u32);

impl Facts {
    const DUPLICATES: u32 = 1;
    pub(crate) const MARKERS: u32 = 2;
    pub(crate) const NANS: u32 = 4;
    const INFINITIES: u32 = 8;
    const HUGE_VALUES: u32 = 16;

    /// Whether two samples may share a timestamp.
    pub const fn has_duplicates(self) -> bool {
        self.0 & Self::DUPLICATES != 0
    }

    /// Whether a value may be a staleness marker.
    pub const fn has_markers(self) -> bool {
        self.0 & Self::MARKERS != 0
    }

    /// Whether a value may be a NaN other than a marker.
    pub const fn has_nans(self) -> bool {
        self.0 & Self::NANS != 0
    }

    /// The facts of two runs of samples, joined end to end. `touching` says that the second
    /// starts at the timestamp where the first ends.
    #[must_use]
    pub const fn joined(self, other: Self, touching: bool) -> Self {
        Self(self.0 | other.0 | if touching { Self::DUPLICATES } else { 0 })
    }

    pub(crate) const fn has_infinities(self) -> bool {
        self.0 & Self::INFINITIES != 0
    }

    /// Whether a finite value may be beyond [`HUGE`].
    pub(crate) const fn has_huge_values(self) -> bool {
        self.0 & Self::HUGE_VALUES != 0
    }

    /// Whether every value is finite, and no sum of them can overflow.
    pub(crate) const fn has_only_ordinary_values(self) -> bool {
        self.0 & !Self::DUPLICATES == 0
    }

    #[inline(always)]
    pub(crate) fn of_values(values: &[f64]) -> Self {
        if values.iter().fold(true, |all_ordinary, value| all_ordinary & (value.abs() <= HUGE)) {
            return Self(0);
        }
        Self(values.iter().fold(0, |facts, &value| facts | Self::flag_of(value)))
    }

    #[inline(always)]
    fn flag_of(value: f64) -> u32 {
        match value {
            _ if value.abs() <= HUGE => 0,
            _ if is_stale_marker(value) => Self::MARKERS,
            _ if value.is_nan() => Self::NANS,
            _ if value.is_infinite() => Self::INFINITIES,
            _ => Self::HUGE_VALUES,
        }
    }

    #[inline(always)]
    fn of_timestamps(timestamps: &[i64]) -> Result<Self> {
        let pairs = || timestamps.iter().zip(timestamps.iter().skip(1));
        if pairs().fold(true, |rising, (earlier, later)| rising & (earlier < later)) {
            return Ok(Self(0));
        }
        match pairs().position(|(earlier, later)| later < earlier) {
            Some(before) => Err(Error::Unsorted { index: before + 1 }),
            None => Ok(Self(Self::DUPLICATES)),
        }
    }
}

/// One series: borrowed timestamps in order, their values, and the [`Facts`] about them.
///
/// ```
/// use windrow_kernels::{Error, Samples, TimeUnit};
///
/// let samples = Samples::new(&[10, 20, 20], &[1.0, 2.0, 3.0], TimeUnit::Milliseconds)?;
/// assert!(samples.facts().has_duplicates());
///
/// let unsorted = Samples::new(&[20, 10], &[1.0, 2.0], TimeUnit::Milliseconds);
/// assert_eq!(unsorted.unwrap_err(), Error::Unsorted { index: 1 });
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    pub(crate) timestamps: &'a [i64],
    pub(crate) values: &'a [f64],
    pub(crate) unit: TimeUnit,
    pub(crate) facts: Facts,
}

impl<'a> Samples<'a> {
    /// The most samples in one series.
    pub const MAX_LEN: usize = MAX_SAMPLES;

    /// Reads both columns once, to check their order and to record the facts.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless there is one value per timestamp, [`Error::TooManySamples`] above
    /// [`MAX_LEN`](Self::MAX_LEN), and [`Error::Unsorted`] if a timestamp is earlier than the one before it.
    pub fn new(timestamps: &'a [i64], values: &'a [f64], unit: TimeUnit) -> Result<Self> {
        let samples = Self::with_facts(timestamps, values, unit, Facts::default())?;
        let facts = dispatch!(Backend::detect(), V => vectorized!(V, {
            Ok(Facts::of_timestamps(timestamps)?.joined(Facts::of_values(values), false))
        }))?;
        Ok(Self { facts, ..samples })
    }

    /// Views columns that [`Samples::new`] has accepted before, without reading them again.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless there is one value per timestamp, and [`Error::TooManySamples`] above
    /// [`MAX_LEN`](Self::MAX_LEN).
    ///
    /// # Panics
    ///
    /// Not here. But if the columns are not in order, or `facts` came from other samples, the
    /// kernels may give wrong answers or panic. They never read out of bounds.
    #[inline(always)]
    pub fn with_facts(
        timestamps: &'a [i64],
        values: &'a [f64],
        unit: TimeUnit,
        facts: Facts,
    ) -> Result<Self> {
        expect_len("values, one per timestamp", timestamps.len(), values.len())?;
        if values.len() > Self::MAX_LEN {
            return Err(Error::TooManySamples { found: values.len() });
        }
        Ok(Self { timestamps, values, unit, facts })
    }

    /// A series with these timestamps and other `values`. Only the values are read, to record their facts.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless there is one value per timestamp.
    pub fn with_other_values(&self, values: &'a [f64]) -> Result<Self> {
        expect_len("values, one per timestamp", self.len(), values.len())?;
        Ok(dispatch!(Backend::detect(), V => vectorized!(V, self.with_values(values))))
    }

    /// The timestamps, in order.
    pub const fn timestamps(&self) -> &'a [i64] {
        self.timestamps
    }

    /// The values.
    pub const fn values(&self) -> &'a [f64] {
        self.values
    }

    /// The unit of the timestamps.
    pub const fn unit(&self) -> TimeUnit {
        self.unit
    }

    /// What validation found in the series.
    pub const fn facts(&self) -> Facts {
        self.facts
    }

    /// The number of samples.
    pub const fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there is no sample.
    pub const fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The samples with `after < t ≤ until`.
    #[inline(always)]
    #[must_use]
    pub fn between(&self, after: i64, until: i64) -> Self {
        let end = crate::rank::rank(self.timestamps, until);
        self.slice(crate::rank::rank(&self.timestamps[..end], after)..end)
    }

    /// The first `count` samples, or all if there are fewer; and the rest.
    #[inline]
    pub fn split_at(&self, count: usize) -> (Self, Self) {
        let count = count.min(self.len());
        (self.slice(0..count), self.slice(count..self.len()))
    }

    #[inline(always)]
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self { timestamps: &self.timestamps[range.clone()], values: &self.values[range], ..*self }
    }

    /// The same timestamps with values that a kernel derived.
    #[inline(always)]
    pub(crate) fn with_values(&self, values: &'a [f64]) -> Self {
        let facts = Facts::of_values(values).joined(Facts::default(), self.facts.has_duplicates());
        Self { values, facts, ..*self }
    }

    /// Refuses equal timestamps, as PromQL does.
    #[inline]
    pub(crate) fn expect_distinct_timestamps(&self) -> Result<()> {
        if self.facts.has_duplicates()
            && let Some(pair) = self.timestamps.windows(2).find(|pair| pair[0] == pair[1])
        {
            return Err(Error::DuplicateTimestamp { timestamp: pair[0] });
        }
        Ok(())
    }
}
