//! A histogram, borrowed or owned, and the value of a sample.

use super::layout::{COUNT, FIRST_BUCKET, Layout, SUM, Sign, ZERO_COUNT, ensure};
use crate::error::Result;

crate::named_enum! {
    /// What a histogram says of the one before it in its series: whether the counters were reset between
    /// them, or that they are no counters.
    pub enum ResetHint {
        Unknown = "unknown",
        Yes = "yes",
        No = "no",
        Gauge = "gauge",
    }
}

#[allow(clippy::derivable_impls, reason = "the macro takes no attribute on a variant")]
impl Default for ResetHint {
    fn default() -> Self {
        Self::Unknown
    }
}

impl ResetHint {
    /// The hint of a sum or a difference.
    pub(super) fn joined(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Gauge, _) | (_, Self::Gauge) => Self::Gauge,
            _ => Self::Unknown,
        }
    }

    /// The hint to use once a histogram has another predecessor, as when samples are dropped or merged. A
    /// gauge stays one, and any other hint becomes unknown.
    #[doc(hidden)]
    #[must_use]
    pub fn detached(self) -> Self {
        if self == Self::Gauge { self } else { Self::Unknown }
    }
}

/// The value of a sample or of a point. One series may have both types.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A number, or a staleness marker.
    Float(f64),
    /// A native histogram.
    Histogram(Histogram<'a>),
}

impl<'a> Value<'a> {
    /// The number, if it is one.
    #[inline]
    pub const fn float(self) -> Option<f64> {
        if let Self::Float(value) = self { Some(value) } else { None }
    }

    /// The histogram, if it is one.
    #[inline]
    pub const fn histogram(self) -> Option<Histogram<'a>> {
        if let Self::Histogram(histogram) = self { Some(histogram) } else { None }
    }

    /// The number, or the count of a histogram.
    #[inline]
    pub fn size(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Histogram(histogram) => histogram.count(),
        }
    }
}

/// A native histogram: a layout, and a borrowed row of numbers. See the [module's example](super).
///
/// Two are equal if they list the same buckets, and their sums and counts have the same bits.
#[derive(Clone, Copy, Debug)]
pub struct Histogram<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) row: &'a [f64],
    pub(crate) hint: ResetHint,
    /// Whether its empty buckets count as not listed. PromQL *compacts* most results, which removes their
    /// empty buckets. Really removing them would give nearly every point a layout of its own.
    pub(crate) is_compact: bool,
}

impl<'a> Histogram<'a> {
    /// The histogram whose `row` is the count, the sum, the zero count, and then the own count of each
    /// positive and each negative bucket that the `layout` lists.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidHistogram`](crate::Error::InvalidHistogram) if the row's length is not the layout's
    /// [`row_len`](Layout::row_len), or a histogram with custom bounds has a zero count.
    pub fn new(layout: &'a Layout, row: &'a [f64], hint: ResetHint) -> Result<Self> {
        ensure(row.len() == layout.row_len(), WRONG_LENGTH)?;
        ensure(
            row[ZERO_COUNT] == 0.0 || !layout.binning().is_custom(),
            "it has custom bounds and a zero count",
        )?;
        Ok(Self { layout, row, hint, is_compact: false })
    }

    /// The number of observations.
    #[inline]
    pub const fn count(self) -> f64 {
        self.row[COUNT]
    }

    /// The sum of the observations.
    #[inline]
    pub const fn sum(self) -> f64 {
        self.row[SUM]
    }

    /// The count of the zero bucket.
    #[inline]
    pub const fn zero_count(self) -> f64 {
        self.row[ZERO_COUNT]
    }

    /// Whether its counters were reset since the histogram before it, as far as its source knew.
    pub const fn hint(self) -> ResetHint {
        self.hint
    }

    /// This histogram with another `hint`.
    #[must_use]
    pub const fn with_hint(self, hint: ResetHint) -> Self {
        Self { hint, ..self }
    }

    /// Which buckets it lists. The layout of a result may list empty buckets that [`to_buf`](Self::to_buf)
    /// leaves out.
    pub const fn layout(self) -> &'a Layout {
        self.layout
    }

    /// The own count of each bucket of one sign in its [`layout`](Self::layout), by ascending index.
    #[inline]
    pub fn counts(self, sign: Sign) -> &'a [f64] {
        &self.row[self.layout.positions(sign)]
    }

    /// A copy, whose layout lists exactly the buckets that Prometheus would.
    pub fn to_buf(self) -> HistogramBuf {
        let hides_buckets = self.is_compact && self.row[FIRST_BUCKET..].contains(&0.0);
        if !hides_buckets {
            return HistogramBuf::copy_of(self);
        }
        let mut row = self.row[..FIRST_BUCKET].to_vec();
        let ranges = Sign::BOTH.map(|sign| {
            row.extend(self.listed(sign).map(|(_, count)| count));
            self.listed(sign).map(|(index, _)| index..index + 1).collect()
        });
        let layout = Layout::of_ranges(self.layout.binning().clone(), ranges);
        HistogramBuf { layout, row, hint: self.hint, is_compact: true }
    }

    /// The index and the count of each listed bucket of one sign, by ascending index.
    pub(super) fn listed(self, sign: Sign) -> impl DoubleEndedIterator<Item = (i32, f64)> + use<'a> {
        let all = self.layout.bucket_spans(sign).iter().flat_map(move |span| {
            let counts = &self.row[span.position..][..span.indexes.len()];
            span.indexes.clone().zip(counts.iter().copied())
        });
        all.filter(move |&(_, count)| count != 0.0 || !self.is_compact)
    }
}

const WRONG_LENGTH: &str = "its spans do not list as many buckets as it has counts";

impl PartialEq for Histogram<'_> {
    fn eq(&self, other: &Self) -> bool {
        let same_bits = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits());
        if self.layout == other.layout && !self.is_compact && !other.is_compact {
            return same_bits(self.row, other.row);
        }
        let bits = |(index, count): (i32, f64)| (index, count.to_bits());
        self.layout.has_bounds_of(other.layout)
            && same_bits(&self.row[..FIRST_BUCKET], &other.row[..FIRST_BUCKET])
            && Sign::BOTH.iter().all(|&sign| self.listed(sign).map(bits).eq(other.listed(sign).map(bits)))
    }
}

/// An owned [`Histogram`].
#[derive(Clone, Debug)]
pub struct HistogramBuf {
    pub(super) layout: Layout,
    pub(super) row: Vec<f64>,
    pub(super) hint: ResetHint,
    pub(super) is_compact: bool,
}

impl HistogramBuf {
    /// The histogram with this count, sum and zero count, and these own counts of its listed buckets.
    ///
    /// # Errors
    ///
    /// As for [`Histogram::new`].
    pub fn new(
        layout: Layout,
        [count, sum, zero_count]: [f64; 3],
        positive_counts: &[f64],
        negative_counts: &[f64],
        hint: ResetHint,
    ) -> Result<Self> {
        ensure(positive_counts.len() == layout.positions(Sign::Positive).len(), WRONG_LENGTH)?;
        let row = [&[count, sum, zero_count], positive_counts, negative_counts].concat();
        Histogram::new(&layout, &row, hint)?;
        Ok(Self { layout, row, hint, is_compact: false })
    }

    /// The histogram of no observations.
    pub(crate) fn empty(layout: Layout) -> Self {
        Self { row: vec![0.0; layout.row_len()], layout, hint: ResetHint::Unknown, is_compact: false }
    }

    /// A copy in the same layout.
    pub(crate) fn copy_of(Histogram { layout, row, hint, is_compact }: Histogram<'_>) -> Self {
        Self { layout: layout.clone(), row: row.to_vec(), hint, is_compact }
    }

    /// Borrows it as a [`Histogram`].
    #[inline]
    pub fn view(&self) -> Histogram<'_> {
        Histogram { layout: &self.layout, row: &self.row, hint: self.hint, is_compact: self.is_compact }
    }
}
