//! Ordering the series of a group at one point.

use std::cmp::Ordering;

use crate::function::Dialect;
use crate::points::{WORD, low_bits, set_bits};
use crate::simd::{Backend, Mask, Numbers, Vector, dispatch_widest};

/// Orders two values with the best first, and NaN last in either direction.
pub fn compare_for_ranking(a: f64, b: f64, largest_first: bool) -> Ordering {
    match a.partial_cmp(&b) {
        Some(order) if largest_first => order.reverse(),
        Some(order) => order,
        None => a.is_nan().cmp(&b.is_nan()),
    }
}

/// Keeps the `count` best `(value, series)` pairs, in any order. Earlier series win ties.
fn keep_best(candidates: &mut Vec<(f64, u32)>, count: usize, largest_first: bool) {
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, |a, b| {
            compare_for_ranking(a.0, b.0, largest_first).then(a.1.cmp(&b.1))
        });
        candidates.truncate(count);
    }
}

/// The best few series at each of up to 64 points, of series that come one by one.
///
/// Each point has a bar: the worst value that it kept when it last cut its list. Most values fail that
/// bar, which one comparison shows for a whole vector. The others join the list, which is cut back
/// whenever it has doubled.
#[derive(Debug)]
pub struct Best {
    largest_first: bool,
    /// The bar of each point. NaN lets every value pass.
    bars: Vec<f64>,
    /// How many series each point keeps, and its candidates with their numbers.
    lists: Vec<(usize, Vec<(f64, u32)>)>,
}

impl Best {
    /// An empty ranking, in which point `i` keeps `counts[i]` series.
    pub fn new(counts: &[f64], largest_first: bool) -> Self {
        let lists: Vec<_> = counts.iter().take(WORD).map(|&count| (count as usize, Vec::new())).collect();
        Self { largest_first, bars: vec![f64::NAN; lists.len()], lists }
    }

    /// Offers those `values` of a series that are `valid`. Series must come in the order of their numbers.
    #[inline]
    pub fn add(&mut self, backend: Backend, series: u32, values: &[f64], valid: u64) {
        let values = &values[..values.len().min(self.bars.len())];
        let failing = dispatch_widest!(backend, V => {
            let mut failing = 0;
            for at in (0..values.len()).step_by(V::WIDTH) {
                let value = V::load_padded(values, at, 0.0);
                let bar = V::load_padded(&self.bars, at, 0.0);
                let fails = if self.largest_first { value.le(bar) } else { value.ge(bar) };
                failing |= u64::from(fails.bits()) << at;
            }
            failing
        });
        for point in set_bits(&[valid & !failing & low_bits(values.len())]) {
            let (count, list) = &mut self.lists[point];
            list.push((values[point], series));
            if list.len() >= count.saturating_mul(2) {
                keep_best(list, *count, self.largest_first);
                let kept = list.iter().map(|&(value, _)| value);
                let worst = kept.max_by(|&a, &b| compare_for_ranking(a, b, self.largest_first));
                self.bars[point] = worst.unwrap_or(f64::NAN);
            }
        }
    }

    /// The most candidates that it holds at one time, if this many `series` are offered.
    pub fn most_candidates(&self, series: usize) -> usize {
        self.lists.iter().map(|(count, _)| count.saturating_mul(2).min(series)).sum()
    }

    /// The point, the value and the series of each winner.
    pub fn finish(self) -> impl Iterator<Item = (usize, f64, u32)> {
        let largest_first = self.largest_first;
        self.lists.into_iter().enumerate().flat_map(move |(point, (count, mut list))| {
            keep_best(&mut list, count, largest_first);
            list.into_iter().map(move |(value, series)| (point, value, series))
        })
    }
}

/// The `quantile` of `values`, which it reorders.
pub fn quantile(values: &mut [f64], quantile: f64, dialect: Dialect) -> f64 {
    crate::holistic::quantile_of(values, quantile, dialect)
}

/// The `quantile` of `count` values, given the `nth` smallest.
pub fn quantile_by_rank(quantile: f64, count: usize, nth: impl FnMut(usize) -> f64) -> f64 {
    crate::holistic::quantile_by_rank(quantile, count, nth)
}
