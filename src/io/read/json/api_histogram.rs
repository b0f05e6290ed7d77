//! Histograms as the query API shows them: the bounds of the populated buckets, and no schema.
//!
//! The bounds give the schema away, unless custom bounds happen to be exponential ones. So the reader first
//! learns the custom bounds of a metric from all its histograms that fit no schema.

use std::ops::RangeInclusive;

use serde::Deserialize;
use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::{CUSTOM_SCHEMA, exponential_bound};

use super::item::{Number, or_default};
use crate::io::read::cells::Instant;
use crate::labels::METRIC_NAME;
use crate::series::NativeHistogram;

/// Which bounds belong to a bucket, as the API numbers that.
const UPPER_ONLY: u8 = 0;
const LOWER_ONLY: u8 = 1;
const BOTH: u8 = 3;

/// The exponential schemas, from the coarsest to the finest.
const SCHEMAS: RangeInclusive<i32> = -4..=8;

/// Another server may round its bounds differently, so they may differ by this share.
const BOUND_TOLERANCE: f64 = 1e-12;

/// The histograms of one series in a reply.
pub(in crate::io::read) struct ApiHistogramSeries {
    pub(super) labels: Vec<(String, String)>,
    pub(super) samples: Vec<(Instant, ApiHistogram)>,
}

impl ApiHistogramSeries {
    pub(super) fn metric_name(&self) -> &str {
        self.labels.iter().find(|(name, _)| name == METRIC_NAME).map_or("", |(_, value)| value)
    }

    pub(in crate::io::read) fn times_ms(&self) -> impl Iterator<Item = i64> {
        self.samples.iter().filter_map(|(time, _)| time.ticks(TimeUnit::Milliseconds))
    }
}

/// One histogram as a reply shows it. An unknown field is refused, since it may hold observations. The
/// parser's errors quote this type's name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a histogram")]
pub(super) struct ApiHistogram {
    count: Number,
    sum: Number,
    #[serde(default, deserialize_with = "or_default")]
    buckets: Vec<ApiBucket>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(from = "(u8, Number, Number, Number)")]
struct ApiBucket {
    rule: u8,
    lower: f64,
    upper: f64,
    count: f64,
}

impl From<(u8, Number, Number, Number)> for ApiBucket {
    fn from((rule, Number(lower), Number(upper), Number(count)): (u8, Number, Number, Number)) -> Self {
        Self { rule, lower, upper, count }
    }
}

impl ApiBucket {
    fn is_zero_bucket(&self) -> bool {
        self.rule == BOTH && self.lower == -self.upper && self.upper.is_finite()
    }

    fn may_be_custom(&self) -> bool {
        self.rule == UPPER_ONLY || self.rule == BOTH && self.lower == f64::NEG_INFINITY
    }

    /// Its bounds as distances from zero, the nearer first.
    fn distances(&self) -> (f64, f64) {
        if self.rule == LOWER_ONLY { (-self.upper, -self.lower) } else { (self.lower, self.upper) }
    }

    /// Its index in an exponential `schema`. The API moves a bound that lies inside the zero bucket out
    /// to the `threshold`.
    fn index(&self, schema: i32, threshold: f64) -> Option<i32> {
        let (inner, outer) = self.distances();
        let index_of = |bound: f64| (bound.log2() * f64::from(schema).exp2()).round() as i32;
        let index = if outer.is_finite() { index_of(outer) } else { index_of(inner).checked_add(1)? };
        let [least, most] = [index.checked_sub(1)?, index].map(|index| exponential_bound(schema, index));
        let is_near = |a: f64, b: f64| a == b || (a / b - 1.0).abs() < BOUND_TOLERANCE;
        (inner > 0.0 && is_near(outer, most) && is_near(inner, least.max(threshold))).then_some(index)
    }
}

impl ApiHistogram {
    /// The histogram with all its fields, given the `known` bounds of its metric.
    pub(super) fn complete(&self, known: &KnownBounds) -> Result<NativeHistogram, &'static str> {
        let ascends = self.buckets.is_sorted_by(|a, b| a.upper <= b.lower)
            && self.buckets.iter().all(|bucket| bucket.lower < bucket.upper || bucket.is_zero_bucket());
        let histogram = match known.fitting(self) {
            Some(set) => Some(self.custom(set)),
            None => self.exponential(&known.thresholds),
        };
        let Self { count: Number(count), sum: Number(sum), .. } = *self;
        match histogram {
            Some(histogram) if ascends => Ok(NativeHistogram { count, sum, ..histogram }),
            _ => Err("its buckets overlap, or fit no schema"),
        }
    }

    fn custom(&self, set: &BucketSet) -> NativeHistogram {
        let mut bounds: Vec<f64> = set.bounds.iter().flat_map(|&(lower, upper)| [lower, upper]).collect();
        bounds.retain(|bound| bound.is_finite());
        bounds.dedup();
        let indexes =
            self.buckets.iter().map(|bucket| bounds.partition_point(|&bound| bound < bucket.upper) as i32);
        NativeHistogram {
            schema: CUSTOM_SCHEMA,
            positive_spans: spans(indexes),
            positive_counts: self.buckets.iter().map(|bucket| bucket.count).collect(),
            custom_values: bounds,
            ..NativeHistogram::default()
        }
    }

    /// What is not shown gets the finest schema and no zero threshold, which give way to any other in a sum.
    fn exponential(&self, known_thresholds: &[f64]) -> Option<NativeHistogram> {
        let zero = self.buckets.iter().find(|bucket| bucket.is_zero_bucket());
        // An empty zero bucket shows only in the bound that it moved. A lone bucket may as well be custom.
        let nearest = self.buckets.iter().map(ApiBucket::distances).map(|(inner, _)| inner).reduce(f64::min);
        let is_lone = matches!(self.buckets[..], [only] if only.may_be_custom());
        let thresholds = match zero {
            Some(zero) => [Some(zero.upper), None],
            None => [Some(0.0), nearest.filter(|bound| !is_lone || known_thresholds.contains(bound))],
        };
        let zero_count = zero.map_or(0.0, |zero| zero.count);
        let mut attempts = thresholds
            .into_iter()
            .flatten()
            .flat_map(|threshold| SCHEMAS.rev().map(move |schema| (schema, threshold)));
        attempts.find_map(|(schema, threshold)| {
            Some(NativeHistogram { zero_count, ..self.in_schema(schema, threshold)? })
        })
    }

    fn in_schema(&self, schema: i32, zero_threshold: f64) -> Option<NativeHistogram> {
        // The index and the count of each bucket.
        let mut positive = Vec::new();
        let mut negative = Vec::new();
        for bucket in self.buckets.iter().filter(|bucket| !bucket.is_zero_bucket()) {
            let side = if bucket.rule == LOWER_ONLY { &mut negative } else { &mut positive };
            side.push((bucket.index(schema, zero_threshold)?, bucket.count));
        }
        negative.reverse();
        Some(NativeHistogram {
            schema,
            zero_threshold,
            positive_spans: spans(positive.iter().map(|&(index, _)| index)),
            positive_counts: positive.iter().map(|&(_, count)| count).collect(),
            negative_spans: spans(negative.iter().map(|&(index, _)| index)),
            negative_counts: negative.iter().map(|&(_, count)| count).collect(),
            ..NativeHistogram::default()
        })
    }
}

/// A bucket span of length 1 for each of these ascending indexes.
fn spans(indexes: impl Iterator<Item = i32>) -> Vec<(i32, u32)> {
    let mut end = 0;
    let mut spans = Vec::new();
    for index in indexes {
        spans.push((index - end, 1));
        end = index + 1;
    }
    spans
}

/// What the histograms of one metric show together.
pub(super) struct KnownBounds {
    thresholds: Vec<f64>,
    /// Its custom buckets. There is a set for each choice of bounds that it has.
    sets: Vec<BucketSet>,
}

/// Custom buckets, no two of which overlap.
#[derive(Default)]
struct BucketSet {
    /// The lower and the upper bound of each bucket, in order.
    bounds: Vec<(f64, f64)>,
}

impl BucketSet {
    /// Where a bucket is, or belongs, as a binary search tells it. `None` if it overlaps another.
    fn search(&self, bucket: &ApiBucket) -> Option<Result<usize, usize>> {
        let position = self.bounds.partition_point(|&(_, upper)| upper <= bucket.lower);
        match self.bounds.get(position) {
            Some(&bounds) if bounds == (bucket.lower, bucket.upper) => Some(Ok(position)),
            Some(&(lower, _)) if lower < bucket.upper => None,
            _ => Some(Err(position)),
        }
    }

    /// Whether no bucket of the `histogram` overlaps one of these.
    fn admits(&self, histogram: &ApiHistogram) -> bool {
        histogram.buckets.iter().all(|bucket| bucket.may_be_custom() && self.search(bucket).is_some())
    }

    fn add(&mut self, histogram: &ApiHistogram) {
        for bucket in histogram.buckets.iter().filter(|bucket| bucket.lower < bucket.upper) {
            if let Some(Err(position)) = self.search(bucket) {
                self.bounds.insert(position, (bucket.lower, bucket.upper));
            }
        }
    }
}

impl KnownBounds {
    /// Learns the bounds of the `histograms` that fit no schema. It then adds the bounds of the other
    /// histograms, where they overlap none that it has learnt.
    pub(super) fn of(histograms: &[&ApiHistogram]) -> Self {
        let mut thresholds: Vec<f64> = histograms
            .iter()
            .filter_map(|histogram| Some(histogram.exponential(&[])?.zero_threshold))
            .collect();
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        let (exponential, custom): (Vec<&ApiHistogram>, Vec<&ApiHistogram>) =
            histograms.iter().partition(|histogram| histogram.exponential(&thresholds).is_some());
        let mut known = Self { thresholds, sets: Vec::new() };
        for histogram in custom {
            if !known.join(histogram) {
                known.sets.push(BucketSet::default());
                known.join(histogram);
            }
        }
        for histogram in exponential {
            known.join(histogram);
        }
        known
    }

    /// Adds the buckets to the newest set that admits them, and says whether there is one.
    fn join(&mut self, histogram: &ApiHistogram) -> bool {
        let Some(set) = self.sets.iter_mut().rfind(|set| set.admits(histogram)) else { return false };
        set.add(histogram);
        true
    }

    /// The set that has all buckets of the `histogram`.
    fn fitting(&self, histogram: &ApiHistogram) -> Option<&BucketSet> {
        let has = |set: &BucketSet, bucket: &ApiBucket| {
            bucket.may_be_custom() && matches!(set.search(bucket), Some(Ok(_)))
        };
        self.sets.iter().find(|set| histogram.buckets.iter().all(|bucket| has(set, bucket)))
    }
}
