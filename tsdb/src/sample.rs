//! One sample: a float or a native histogram, at a time.

use std::sync::Arc;

use crate::error::{Damage, ensure};

/// The most buckets, spans or custom bounds that a histogram may list.
pub const MAX_BUCKETS: usize = 1 << 16;

/// The bits of the NaN that says that a series has ended.
pub(crate) const STALE_MARKER_BITS: u64 = 0x7ff0_0000_0000_0002;

/// The schema of histograms that have bounds of their own.
pub(crate) const CUSTOM_SCHEMA: i32 = -53;

/// The finest schema that Prometheus evaluates. It reads any finer one up to `FINEST_STORED_SCHEMA` as this.
const FINEST_SCHEMA: i32 = 8;
const FINEST_STORED_SCHEMA: i32 = 52;

/// The positions in [`Histogram::numbers`].
pub(crate) const COUNT: usize = 0;
pub(crate) const SUM: usize = 1;
pub(crate) const ZERO_COUNT: usize = 2;
pub(crate) const FIRST_BUCKET: usize = 3;

/// A float or a histogram at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Its timestamp.
    pub time: i64,
    /// When its counter began to count, or 0 if that is not known.
    pub start: i64,
    /// What was measured.
    pub value: Value,
}

/// What a sample measured. A staleness marker is always a float, also in a series of histograms.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number.
    Float(f64),
    /// A native histogram.
    Histogram(Box<Histogram>),
}

/// A native histogram, whether it was stored with integers or with floats.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    /// Which buckets it lists. The samples of a chunk share one.
    pub layout: Arc<Layout>,
    /// The count, the sum, the zero count, and then the own count of each positive and each negative bucket.
    pub numbers: Vec<f64>,
    /// Whether its counters were reset since the histogram before it.
    pub hint: ResetHint,
}

/// The buckets of a histogram.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// From −4 to 8 for exponential buckets, or −53 for custom ones.
    pub schema: i32,
    /// How far the zero bucket reaches on both sides.
    pub zero_threshold: f64,
    /// The listed positive buckets and then the negative ones, as offsets and lengths. The first offset is an
    /// index, and a later one is the gap after the span before.
    pub spans: [Vec<(i32, u32)>; 2],
    /// The upper bounds of custom buckets, but for +∞.
    pub custom_values: Vec<f64>,
}

/// Whether a histogram's counters were reset since the sample before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetHint {
    /// Only comparing the two histograms tells.
    Unknown,
    /// The counters were reset.
    Yes,
    /// The counters were not reset.
    No,
    /// The histogram is a gauge, so it has no resets.
    Gauge,
}

impl Value {
    pub(crate) const MARKER: Self = Self::Float(f64::from_bits(STALE_MARKER_BITS));
}

/// Names a bucket. Buckets sort in the order of a histogram's numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BucketId {
    /// 0 for a positive bucket, and 1 for a negative one, as in [`Layout::spans`].
    side: usize,
    index: i64,
}

impl Layout {
    /// How many buckets each side lists.
    pub(crate) fn bucket_counts(&self) -> Result<[usize; 2], Damage> {
        let [positive, negative] =
            self.spans.each_ref().map(|spans| spans.iter().map(|&(_, len)| u64::from(len)).sum::<u64>());
        ensure(positive + negative <= MAX_BUCKETS as u64, TOO_MANY_BUCKETS)?;
        Ok([positive as usize, negative as usize])
    }

    /// The listed buckets, in the order of a histogram's numbers.
    pub(crate) fn buckets(&self) -> impl Iterator<Item = BucketId> {
        self.spans.iter().enumerate().flat_map(|(side, spans)| {
            let ranges = spans.iter().scan(0, |end, &(offset, len)| {
                let start = *end + i64::from(offset);
                *end = start + i64::from(len);
                Some(start..*end)
            });
            ranges.flatten().map(move |index| BucketId { side, index })
        })
    }

    /// This layout with other `buckets`, which are sorted and distinct.
    pub(crate) fn with_buckets(&self, buckets: &[BucketId]) -> Result<Self, Damage> {
        let mut spans = [Vec::new(), Vec::new()];
        let mut ends = [0, 0];
        for neighbours in buckets.chunk_by(|a, b| a.side == b.side && a.index + 1 == b.index) {
            let BucketId { side, index: first } = neighbours[0];
            spans[side].push((narrowed(first - ends[side])?, neighbours.len() as u32));
            ends[side] = first + neighbours.len() as i64;
        }
        Ok(Self { spans, custom_values: self.custom_values.clone(), ..*self })
    }
}

impl Histogram {
    /// Whether its schema is finer than any that Prometheus evaluates.
    pub(crate) fn is_too_fine(&self) -> bool {
        (FINEST_SCHEMA + 1..=FINEST_STORED_SCHEMA).contains(&self.layout.schema)
    }

    /// This histogram in the finest schema that Prometheus evaluates. Each schema has half the buckets of the
    /// next finer one.
    pub(crate) fn coarsened(&self) -> Result<Self, Damage> {
        let halvings = self.layout.schema - FINEST_SCHEMA;
        let mut buckets = Vec::new();
        let mut numbers = self.numbers[..FIRST_BUCKET].to_vec();
        for (BucketId { side, index }, count) in self.layout.buckets().zip(&self.numbers[FIRST_BUCKET..]) {
            let bucket = BucketId { side, index: ((index - 1) >> halvings) + 1 };
            if buckets.last() != Some(&bucket) {
                buckets.push(bucket);
                numbers.push(0.0);
            }
            numbers[FIRST_BUCKET + buckets.len() - 1] += count;
        }
        let layout = Layout { schema: FINEST_SCHEMA, ..self.layout.with_buckets(&buckets)? };
        Ok(Self { layout: Arc::new(layout), numbers, hint: self.hint })
    }
}

pub(crate) const TOO_MANY_BUCKETS: Damage = "a histogram has more than 65,536 buckets, the limit";

/// Converts a schema, an offset or a length to the type that it has in a layout.
pub(crate) fn narrowed<T: TryFrom<N>, N>(number: N) -> Result<T, Damage> {
    T::try_from(number).map_err(|_| "a histogram's schema or span is out of range")
}
