//! PromQL's `histogram_quantile` of one classic histogram at many points, a point to a lane.

use super::bucket::COUNT_TOLERANCE;
use crate::buffer::room;
use crate::points::{WORD, low_bits};
use crate::simd::{Backend, Mask, Vector, dispatch_widest};

/// Counts that differ by this share or more are surely beyond [`COUNT_TOLERANCE`]. Testing for that first
/// needs no division.
const SURELY_DIFFERENT: f64 = 1e-11;

/// One bucket in each lane.
#[derive(Clone, Copy)]
struct BucketVector<V> {
    bound: V,
    count: V,
}

impl<V: Vector> BucketVector<V> {
    /// This bucket in the lanes of `mask`, and `other` in the rest.
    #[inline(always)]
    fn or_else(self, mask: V::Mask, other: Self) -> Self {
        Self { bound: mask.select(self.bound, other.bound), count: mask.select(self.count, other.count) }
    }
}

/// A histogram whose buckets all have a count at the points that matter.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct BucketColumns<'a> {
    /// The upper bound of each bucket, in order.
    pub bounds: &'a [f64],
    /// The counts of each bucket at up to 64 points.
    pub counts: &'a [&'a [f64]],
}

impl BucketColumns<'_> {
    /// Writes the `quantiles` of up to 64 points to `out`, and returns a bit for each point that is done.
    /// Those results equal [`histogram_quantile`](super::histogram_quantile)'s exactly. The caller must use
    /// that for the other points: where counts are not finite, bounds are equal, or the quantile is outside 0
    /// to 1.
    pub fn quantiles(
        self,
        backend: Backend,
        quantiles: &[f64],
        out: &mut [f64],
        scratch: &mut Vec<f64>,
    ) -> u64 {
        let is_regular = matches!(self.bounds, [_, .., f64::INFINITY])
            && self.bounds.is_sorted_by(|a, b| a < b)
            && self.bounds.len() == self.counts.len();
        if !is_regular {
            return 0;
        }
        dispatch_widest!(backend, V => {
            let repaired = room(scratch, self.bounds.len() * V::WIDTH);
            let mut done = 0;
            for at in (0..out.len().min(WORD)).step_by(V::WIDTH) {
                let is_finite = self.repair::<V>(at, repaired);
                let (results, is_in_range) = self.interpolate(V::load_padded(quantiles, at, 0.0), repaired);
                results.store_clipped(out, at);
                done |= u64::from((is_finite & is_in_range).bits()) << at;
            }
            done & low_bits(out.len())
        })
    }

    /// Writes a vector of each bucket's counts from point `at` on, raised where they fall from one
    /// bucket to the next, and levelled where they differ only by rounding. Returns where all are finite.
    #[inline(always)]
    fn repair<V: Vector>(self, at: usize, repaired: &mut [f64]) -> V::Mask {
        let mut below = V::load_padded(self.counts[0], at, 0.0);
        let mut is_finite = V::mask(true);
        for (counts, slot) in self.counts.iter().zip(repaired.chunks_exact_mut(V::WIDTH)) {
            let count = V::load_padded(counts, at, 0.0);
            let distance = (count - below).abs();
            let size = count.abs() + below.abs();
            let mut is_replaced = count.lt(below);
            if (distance.gt(V::zero()) & distance.lt(size * V::splat(SURELY_DIFFERENT))).any() {
                is_replaced = is_replaced | (distance / size).lt(V::splat(COUNT_TOLERANCE));
            }
            is_finite = is_finite & size.is_finite();
            below = is_replaced.select(below, count);
            below.store(slot, 0);
        }
        is_finite
    }

    /// The results, and where the `quantile` is between 0 and 1.
    #[inline(always)]
    fn interpolate<V: Vector>(self, quantile: V, repaired: &[f64]) -> (V, V::Mask) {
        let last = self.bounds.len() - 1;
        let total = V::load(repaired, last * V::WIDTH);
        let rank = quantile * total;
        // The bucket that holds the rank, and the one below it. They move up while the rank is higher.
        let mut lower = BucketVector { bound: V::zero(), count: V::zero() };
        let mut upper = BucketVector { bound: V::splat(self.bounds[0]), count: V::load(repaired, 0) };
        let is_in_first = !upper.count.lt(rank);
        let mut is_higher = V::mask(false);
        for (&bound, counts) in self.bounds.iter().zip(repaired.chunks_exact(V::WIDTH)).skip(1) {
            let next = BucketVector { bound: V::splat(bound), count: V::load(counts, 0) };
            is_higher = upper.count.lt(rank);
            lower = upper.or_else(is_higher, lower);
            upper = next.or_else(is_higher, upper);
        }
        let share = (rank - lower.count) / (upper.count - lower.count);
        let inside = lower.bound + (upper.bound - lower.bound) * share;
        // A first bucket that ends at or below 0 gives its bound, and the +Inf bucket the bound before it.
        let result = (is_in_first & V::mask(self.bounds[0] <= 0.0)).select(upper.bound, inside);
        let result = is_higher.select(lower.bound, result);
        let result = total.eq(V::zero()).select(V::splat(f64::NAN), result);
        (result, quantile.ge(V::zero()) & quantile.le(V::one()))
    }
}
