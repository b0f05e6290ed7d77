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

/// A series that may be among the best at one point.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    value: f64,
    series: u32,
}

/// The candidates at one point.
#[derive(Debug)]
struct Shortlist {
    /// How many series the point keeps in the end.
    count: usize,
    candidates: Vec<Candidate>,
}

impl Shortlist {
    /// Keeps the `count` best candidates, in any order. Earlier series win ties.
    fn keep_best(&mut self, largest_first: bool) {
        if self.count < self.candidates.len() {
            self.candidates.select_nth_unstable_by(self.count, |a, b| {
                compare_for_ranking(a.value, b.value, largest_first).then(a.series.cmp(&b.series))
            });
            self.candidates.truncate(self.count);
        }
    }

    /// The number of candidates at which the list is cut back.
    #[inline]
    fn capacity(&self) -> usize {
        self.count.saturating_mul(2)
    }
}

/// The best few series at each of up to 64 points, for `topk` and `bottomk`. The series come one by one.
///
/// Each point has a threshold: the worst value that it kept when it last cut its list. Most values fail the
/// threshold, which one comparison shows for a whole vector. The others join the list, which is cut back
/// whenever it has doubled.
#[derive(Debug)]
pub struct TopSeries {
    largest_first: bool,
    /// The threshold of each point. NaN lets every value pass.
    thresholds: Vec<f64>,
    lists: Vec<Shortlist>,
}

impl TopSeries {
    /// An empty ranking, in which point `i` keeps `counts[i]` series.
    pub fn new(counts: &[f64], largest_first: bool) -> Self {
        let empty_list = |&count: &f64| Shortlist { count: count as usize, candidates: Vec::new() };
        let lists: Vec<_> = counts.iter().take(WORD).map(empty_list).collect();
        Self { largest_first, thresholds: vec![f64::NAN; lists.len()], lists }
    }

    /// Offers those `values` of a series that are `valid`. Series must come in the order of their numbers.
    #[inline]
    pub fn add(&mut self, backend: Backend, series: u32, values: &[f64], valid: u64) {
        let values = &values[..values.len().min(self.thresholds.len())];
        let failing = dispatch_widest!(backend, V => {
            let mut failing = 0;
            for at in (0..values.len()).step_by(V::WIDTH) {
                let value = V::load_padded(values, at, 0.0);
                let threshold = V::load_padded(&self.thresholds, at, 0.0);
                let fails = if self.largest_first { value.le(threshold) } else { value.ge(threshold) };
                failing |= u64::from(fails.bits()) << at;
            }
            failing
        });
        for point in set_bits(&[valid & !failing & low_bits(values.len())]) {
            let list = &mut self.lists[point];
            list.candidates.push(Candidate { value: values[point], series });
            if list.candidates.len() >= list.capacity() {
                list.keep_best(self.largest_first);
                let kept = list.candidates.iter().map(|candidate| candidate.value);
                let worst = kept.max_by(|&a, &b| compare_for_ranking(a, b, self.largest_first));
                self.thresholds[point] = worst.unwrap_or(f64::NAN);
            }
        }
    }

    /// The most candidates that it holds at one time, if this many `series` are offered.
    pub fn most_candidates(&self, series: usize) -> usize {
        self.lists.iter().map(|list| list.capacity().min(series)).sum()
    }

    /// The point, the value and the series of each winner.
    pub fn finish(self) -> impl Iterator<Item = (usize, f64, u32)> {
        let largest_first = self.largest_first;
        self.lists.into_iter().enumerate().flat_map(move |(point, mut list)| {
            list.keep_best(largest_first);
            list.candidates.into_iter().map(move |Candidate { value, series }| (point, value, series))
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
