//! Which buckets a histogram lists, and where each is in its row.

use std::ops::Range;
use std::sync::Arc;

use super::binning::{Binning, CUSTOM_SCHEMA, EXPONENTIAL_SCHEMAS};
use crate::error::{Error, MAX_BUCKETS, Result};

/// The positions in a row of the three numbers that every histogram has, and of the first bucket.
pub(super) const COUNT: usize = 0;
pub(super) const SUM: usize = 1;
pub(super) const ZERO_COUNT: usize = 2;
pub(super) const FIRST_BUCKET: usize = 3;

/// No index is further from 0, so that arithmetic on indexes cannot overflow.
const FARTHEST_INDEX: i64 = 1 << 30;

/// The side of zero on which a bucket lies. Custom buckets all count as positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Sign {
    Positive,
    Negative,
}

impl Sign {
    /// Both signs, in the order in which a row has their buckets.
    pub const BOTH: [Self; 2] = [Self::Positive, Self::Negative];
}

/// Listed buckets with consecutive indexes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct BucketSpan {
    pub(super) indexes: Range<i32>,
    /// The position of its first bucket in a row.
    pub(super) position: usize,
}

/// A histogram's schema, zero threshold, custom bounds and listed buckets. Cloning it is cheap.
///
/// The histograms of a series mostly share a few. See the [module's example](super).
#[derive(Clone, Debug, Default)]
pub struct Layout(Arc<LayoutData>);

#[derive(Debug, Default, PartialEq)]
struct LayoutData {
    /// The number of listed buckets, of both signs.
    buckets: usize,
    binning: Binning,
    /// The bucket spans of each sign, ascending. No span is empty, and no two touch.
    bucket_spans: [Vec<BucketSpan>; 2],
}

impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// Fails with [`Error::InvalidHistogram`] unless the condition `holds`.
pub(super) fn ensure(holds: bool, reason: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::InvalidHistogram { reason }) }
}

impl Layout {
    /// The most buckets that a histogram may list, and the most custom bounds.
    pub const MAX_BUCKETS: usize = MAX_BUCKETS;

    /// The layout that Prometheus describes with these fields.
    ///
    /// A span is an offset and a length. The first offset is an index, and a later one is the gap after the
    /// span before. Only [`CUSTOM_SCHEMA`] has `custom_values`, which are its upper bounds but for +∞.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidHistogram`] if a field is out of range, spans overlap, or the fields contradict each
    /// other. [`Error::TooManyBuckets`] above [`MAX_BUCKETS`](Self::MAX_BUCKETS) buckets or custom bounds.
    pub fn new(
        schema: i32,
        zero_threshold: f64,
        custom_values: &[f64],
        positive_spans: &[(i32, u32)],
        negative_spans: &[(i32, u32)],
    ) -> Result<Self> {
        let layout =
            Self::unlimited(schema, zero_threshold, custom_values, [positive_spans, negative_spans])?;
        let found = layout.0.buckets.max(custom_values.len());
        if found > MAX_BUCKETS {
            return Err(Error::TooManyBuckets { found });
        }
        Ok(layout)
    }

    /// [`new`](Self::new) for a result, which may list more buckets than any one of its inputs.
    pub(crate) fn unlimited(
        schema: i32,
        zero_threshold: f64,
        custom_values: &[f64],
        [positive_spans, negative_spans]: [&[(i32, u32)]; 2],
    ) -> Result<Self> {
        let positive = index_ranges(positive_spans)?;
        let negative = index_ranges(negative_spans)?;
        if schema == CUSTOM_SCHEMA {
            let ascends = custom_values.is_sorted_by(|a, b| a < b);
            let are_bounds = custom_values.iter().all(|&bound| bound < f64::INFINITY);
            ensure(ascends && are_bounds, "its custom bounds must ascend, without NaN or +Inf")?;
            ensure(zero_threshold == 0.0, "it has custom bounds and a zero threshold")?;
            ensure(negative.is_empty(), "it has custom bounds and negative buckets")?;
            let exists =
                |range: &Range<i32>| range.start >= 0 && range.end as usize <= custom_values.len() + 1;
            ensure(positive.iter().all(exists), "it lists a bucket that its custom bounds do not give")?;
        } else {
            ensure(EXPONENTIAL_SCHEMAS.contains(&schema), "its schema must be from -4 to 8, or -53")?;
            ensure(custom_values.is_empty(), "it has custom bounds, but its schema is not -53")?;
            ensure(zero_threshold >= 0.0, "its zero threshold is negative or NaN")?;
        }
        let binning = Binning { schema, zero_threshold, custom_values: custom_values.into() };
        Ok(Self::of_ranges(binning, [positive, negative]))
    }

    /// The layout that lists these indexes of each sign. They may overlap, and come in any order.
    pub(super) fn of_ranges(binning: Binning, ranges: [Vec<Range<i32>>; 2]) -> Self {
        let mut buckets = 0;
        let bucket_spans = ranges.map(|mut ranges| {
            ranges.sort_unstable_by_key(|range| range.start);
            ranges.dedup_by(|later, joined| {
                let touches = later.start <= joined.end;
                if touches {
                    joined.end = joined.end.max(later.end);
                }
                touches
            });
            let placed = ranges.into_iter().map(|indexes| {
                let position = FIRST_BUCKET + buckets;
                buckets += indexes.len();
                BucketSpan { indexes, position }
            });
            placed.collect()
        });
        Self(Arc::new(LayoutData { buckets, binning, bucket_spans }))
    }

    /// From −4 to 8, or [`CUSTOM_SCHEMA`]. In schema s, each bound is 2 to the power of 2⁻ˢ times the one
    /// before.
    #[inline]
    pub fn schema(&self) -> i32 {
        self.0.binning.schema
    }

    /// The zero bucket reaches this far on both sides.
    #[inline]
    pub fn zero_threshold(&self) -> f64 {
        self.0.binning.zero_threshold
    }

    /// The upper bounds of a custom histogram, but for +∞.
    pub fn custom_values(&self) -> &[f64] {
        &self.0.binning.custom_values
    }

    /// The listed buckets of one sign, as [`new`](Self::new) takes them.
    pub fn spans(&self, sign: Sign) -> impl Iterator<Item = (i32, u32)> {
        let mut previous_end = 0;
        self.bucket_spans(sign).iter().map(move |BucketSpan { indexes, .. }| {
            let offset = indexes.start - previous_end;
            previous_end = indexes.end;
            (offset, indexes.len() as u32)
        })
    }

    /// How many numbers a row has: the count, the sum, the zero count and one for each listed bucket.
    #[inline]
    pub fn row_len(&self) -> usize {
        FIRST_BUCKET + self.0.buckets
    }

    /// Whether this layout and `other` have the same bounds, whichever buckets they list.
    #[inline]
    pub(crate) fn has_bounds_of(&self, other: &Self) -> bool {
        self.binning() == other.binning()
    }

    /// A layout of this `schema`, with the same custom bounds, no listed bucket and a zero threshold of 0.
    pub(crate) fn emptied(&self, schema: i32) -> Self {
        Self::of_ranges(Binning { schema, zero_threshold: 0.0, ..self.binning().clone() }, Default::default())
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let span_bytes: usize = self.0.bucket_spans.iter().map(|spans| size_of_val(&spans[..])).sum();
        size_of::<LayoutData>() + span_bytes + size_of_val(self.custom_values())
    }

    #[inline]
    pub(super) fn binning(&self) -> &Binning {
        &self.0.binning
    }

    #[inline]
    pub(super) fn bucket_spans(&self, sign: Sign) -> &[BucketSpan] {
        &self.0.bucket_spans[sign as usize]
    }

    /// Where the buckets of one sign are in a row.
    #[inline]
    pub(super) fn positions(&self, sign: Sign) -> Range<usize> {
        let split = self.bucket_spans(Sign::Negative).first().map_or(self.row_len(), |first| first.position);
        if sign == Sign::Positive { FIRST_BUCKET..split } else { split..self.row_len() }
    }

    /// Where the first of these buckets is in a row, if all of them are listed.
    #[inline]
    pub(super) fn position_of(&self, sign: Sign, wanted: Range<i32>) -> Option<usize> {
        let spans = self.bucket_spans(sign);
        let found = spans.partition_point(|span| span.indexes.end < wanted.end);
        let BucketSpan { indexes, position } = spans.get(found)?;
        (indexes.start <= wanted.start).then(|| position + (wanted.start - indexes.start) as usize)
    }
}

/// The bucket indexes that each of Prometheus's bucket spans lists. Empty spans are left out.
fn index_ranges(spans: &[(i32, u32)]) -> Result<Vec<Range<i32>>> {
    let mut ranges = Vec::with_capacity(spans.len());
    let mut end = 0;
    for (nth, &(offset, length)) in spans.iter().enumerate() {
        ensure(nth == 0 || offset >= 0, "a span after the first has a negative offset")?;
        let start = end + i64::from(offset);
        end = start + i64::from(length);
        ensure(-FARTHEST_INDEX < start && end < FARTHEST_INDEX, "a bucket's index is beyond 2^30")?;
        if length > 0 {
            ranges.push(start as i32..end as i32);
        }
    }
    Ok(ranges)
}
