//! A histogram as a map from index to count, and PromQL's arithmetic on it, bucket by bucket.

use std::collections::BTreeMap;

use super::statistics::{compensated_sum, mean};
use crate::histogram::{CUSTOM_SCHEMA, Histogram, HistogramBuf, Layout, ResetHint, Sign, exponential_bound};

#[derive(Clone, Debug, Default)]
pub(super) struct NaiveHistogram {
    pub(super) schema: i32,
    zero_threshold: f64,
    custom_values: Vec<f64>,
    pub(super) count: f64,
    sum: f64,
    zero_count: f64,
    /// The listed buckets: the positive ones, and the negative ones.
    buckets: [BTreeMap<i32, f64>; 2],
    pub(super) hint: ResetHint,
}

impl From<Histogram<'_>> for NaiveHistogram {
    fn from(histogram: Histogram<'_>) -> Self {
        let listed = histogram.to_buf();
        let histogram = listed.view();
        let layout = listed.view().layout();
        let buckets = Sign::BOTH.map(|sign| {
            let mut indexes = Vec::new();
            let mut next = 0;
            for (offset, length) in layout.spans(sign) {
                indexes.extend(next + offset..next + offset + length as i32);
                next += offset + length as i32;
            }
            indexes.into_iter().zip(histogram.counts(sign).iter().copied()).collect()
        });
        Self {
            schema: layout.schema(),
            zero_threshold: layout.zero_threshold(),
            custom_values: layout.custom_values().to_vec(),
            count: histogram.count(),
            sum: histogram.sum(),
            zero_count: histogram.zero_count(),
            buckets,
            hint: histogram.hint(),
        }
    }
}

impl NaiveHistogram {
    pub(super) fn to_buf(&self) -> Option<HistogramBuf> {
        let [positive, negative] = &self.buckets;
        let spans = [&bucket_spans(positive)[..], &bucket_spans(negative)[..]];
        let layout = Layout::unlimited(self.schema, self.zero_threshold, &self.custom_values, spans);
        let positive: Vec<f64> = positive.values().copied().collect();
        let negative: Vec<f64> = negative.values().copied().collect();
        // A custom histogram has no zero bucket, not even once it is scaled by NaN.
        let zero_count = if self.is_custom() { 0.0 } else { self.zero_count };
        HistogramBuf::new(layout.ok()?, [self.count, self.sum, zero_count], &positive, &negative, self.hint)
            .ok()
    }

    pub(super) fn is_custom(&self) -> bool {
        self.schema == CUSTOM_SCHEMA
    }

    /// No observations, in the same schema and bounds, and with no zero bucket.
    pub(super) fn emptied(&self) -> Self {
        Self { schema: self.schema, custom_values: self.custom_values.clone(), ..Self::default() }
    }

    pub(super) fn has_bits_of(&self, other: &Self) -> bool {
        let same_bits = |a: f64, b: f64| a.to_bits() == b.to_bits();
        let same_buckets = |(a, b): (&BTreeMap<i32, f64>, &BTreeMap<i32, f64>)| {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(&a, &b)| same_bits(a, b))
        };
        self.schema == other.schema
            && self.zero_threshold == other.zero_threshold
            && self.custom_values == other.custom_values
            && same_bits(self.count, other.count)
            && same_bits(self.sum, other.sum)
            && same_bits(self.zero_count, other.zero_count)
            && self.buckets.iter().zip(&other.buckets).all(same_buckets)
    }

    /// Applies `change` to the sum and to every count.
    pub(super) fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        let counts = self.buckets.iter_mut().flat_map(BTreeMap::values_mut);
        for number in [&mut self.count, &mut self.sum, &mut self.zero_count].into_iter().chain(counts) {
            *number = change(*number);
        }
        self
    }

    pub(super) fn compacted(mut self) -> Self {
        for side in &mut self.buckets {
            side.retain(|_, count| *count != 0.0);
        }
        self
    }

    pub(super) fn with_hint(self, hint: ResetHint) -> Self {
        Self { hint, ..self }
    }

    /// A difference as PromQL's functions give it: a gauge without empty buckets.
    pub(super) fn into_change(self) -> Self {
        self.compacted().with_hint(ResetHint::Gauge)
    }

    /// Moves each bucket's count to the bucket of its `new_index`, or to the zero bucket if it has none.
    fn regroup(&mut self, new_index: impl Fn(i32) -> Option<i32>) {
        for side in &mut self.buckets {
            for (index, count) in std::mem::take(side) {
                match new_index(index) {
                    Some(index) => *side.entry(index).or_default() += count,
                    None => self.zero_count += count,
                }
            }
        }
    }

    /// The outer bound of a populated bucket that has a wider zero `threshold` strictly inside.
    fn outer_bound_of_cut_bucket(&self, threshold: f64) -> Option<f64> {
        if threshold <= self.zero_threshold {
            return None;
        }
        for (&index, &count) in self.buckets.iter().flatten() {
            let inner = exponential_bound(self.schema, index - 1);
            let outer = exponential_bound(self.schema, index);
            if count != 0.0 && inner < threshold && threshold < outer {
                return Some(outer);
            }
        }
        None
    }

    fn widen_zero_bucket(&mut self, threshold: f64) {
        if self.zero_threshold < threshold {
            let schema = self.schema;
            self.regroup(|index| (exponential_bound(schema, index - 1) >= threshold).then_some(index));
            self.zero_threshold = threshold;
        }
    }

    pub(super) fn coarsen(&mut self, schema: i32) {
        while !self.is_custom() && self.schema > schema {
            self.regroup(|index| Some((index + 1).div_euclid(2)));
            self.schema -= 1;
        }
    }

    /// Keeps only those custom bounds that are among `others`.
    fn keep_bounds(&mut self, others: &[f64]) {
        let is_kept: Vec<bool> = self.custom_values.iter().map(|bound| others.contains(bound)).collect();
        // A bucket's new index is the number of kept bounds below it.
        self.regroup(|index| {
            Some(is_kept[..index as usize].iter().filter(|&&is_kept| is_kept).count() as i32)
        });
        self.custom_values.retain(|bound| others.contains(bound));
    }

    /// Brings both to one schema, threshold and bounds. `None` if their kinds differ.
    fn align(&mut self, other: &mut Self) -> Option<()> {
        if self.is_custom() != other.is_custom() {
            return None;
        }
        if self.is_custom() {
            self.keep_bounds(&other.custom_values);
            other.keep_bounds(&self.custom_values);
            return Some(());
        }
        let mut threshold = self.zero_threshold.max(other.zero_threshold);
        while let Some(raised) =
            self.outer_bound_of_cut_bucket(threshold).or(other.outer_bound_of_cut_bucket(threshold))
        {
            threshold = raised;
        }
        let schema = self.schema.min(other.schema);
        for histogram in [self, other] {
            histogram.widen_zero_bucket(threshold);
            histogram.coarsen(schema);
        }
        Some(())
    }

    pub(super) fn plus(mut self, other: &Self) -> Option<Self> {
        let mut other = other.clone();
        self.align(&mut other)?;
        self.count += other.count;
        self.sum += other.sum;
        self.zero_count += other.zero_count;
        for (own, theirs) in self.buckets.iter_mut().zip(other.buckets) {
            for (index, count) in theirs {
                *own.entry(index).or_default() += count;
            }
        }
        if self.hint != other.hint {
            let is_gauge = [self.hint, other.hint].contains(&ResetHint::Gauge);
            self.hint = if is_gauge { ResetHint::Gauge } else { ResetHint::Unknown };
        }
        Some(self)
    }

    pub(super) fn minus(self, other: &Self) -> Option<Self> {
        self.plus(&other.clone().map(|number| -number))
    }

    /// The sum or the mean of some `terms`. Only the field `sum` is compensated, since counts are mostly
    /// whole.
    pub(super) fn total(terms: &[&Self], is_mean: bool) -> Option<Self> {
        let (&first, rest) = terms.split_first()?;
        let divisor = if is_mean { terms.len() as f64 } else { 1.0 };
        let mut total = first.clone();
        for term in rest {
            total = total.plus(term)?;
        }
        let total = total.map(|number| number / divisor);
        let sums: Vec<f64> = terms.iter().map(|term| term.sum).collect();
        Some(Self { sum: if is_mean { mean(&sums) } else { compensated_sum(sums) }, ..total })
    }

    pub(super) fn is_reset_after(&self, previous: &Self) -> bool {
        if matches!(self.hint, ResetHint::Yes | ResetHint::No) {
            return self.hint == ResetHint::Yes;
        }
        let is_finer = self.schema > previous.schema || self.zero_threshold < previous.zero_threshold;
        let mut now = self.clone();
        let mut before = previous.clone();
        if self.count < previous.count
            || is_finer
            || previous.outer_bound_of_cut_bucket(self.zero_threshold).is_some()
            || now.align(&mut before).is_none()
        {
            return true;
        }
        let fell = |(now, before): (&BTreeMap<i32, f64>, &BTreeMap<i32, f64>)| {
            before.iter().any(|(index, &before)| now.get(index).map_or(before != 0.0, |&now| now < before))
        };
        now.zero_count < before.zero_count || now.buckets.iter().zip(&before.buckets).any(fell)
    }
}

/// An offset and a length for each bucket: every bucket is a span of its own.
fn bucket_spans(buckets: &BTreeMap<i32, f64>) -> Vec<(i32, u32)> {
    let mut spans = Vec::new();
    let mut previous_end = 0;
    for &index in buckets.keys() {
        spans.push((index - previous_end, 1));
        previous_end = index + 1;
    }
    spans
}
