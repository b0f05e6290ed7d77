//! Variance and the least-squares line.
//!
//! A mean is held as a *pivot*, the first value, plus an offset. Differences from the pivot are
//! exact when values are close, so constants give exactly zero and a large mean costs no digits.
//! Short runs are summed around their pivot, and merged by the formula of Chan, Golub and LeVeque.

use super::StateRules;
use crate::pane::runs::{LaneSample, Runs};
use crate::simd::{Lanes, Mask, Numbers, inlined};

/// The sample counts of two states that are merged.
#[derive(Clone, Copy)]
struct Weights<V> {
    earlier: V,
    later: V,
    /// The later state's share of all samples.
    share: V,
}

impl<V: Numbers> Weights<V> {
    #[inline(always)]
    fn new(earlier: V, later: V) -> Self {
        Self { earlier, later, share: later / (earlier + later).max(V::one()) }
    }

    /// The merged `[pivot, offset]`, and how far apart the two means are.
    #[inline(always)]
    fn merge_means(self, [pivot, offset]: [V; 2], [later_pivot, later_offset]: [V; 2]) -> ([V; 2], V) {
        let pivot = self.earlier.gt(V::zero()).select(pivot, later_pivot);
        let distance = ((later_pivot - pivot) + (later_offset - offset)).keep(self.later.gt(V::zero()));
        ([pivot, offset + distance * self.share], distance)
    }

    /// What the distances between the means add to a sum of products of deviations.
    #[inline(always)]
    fn between(self, x_distance: V, y_distance: V) -> V {
        (x_distance * self.share) * (y_distance * self.earlier)
    }
}

/// The state of a variance: `[count, pivot, mean − pivot, sum of squared deviations]`.
#[derive(Clone, Copy)]
pub(crate) struct Variance;

impl Variance {
    /// The population variance. NaN if any value is NaN or infinite.
    #[inline(always)]
    pub(crate) fn variance<V: Numbers>([count, _, offset, squares]: [V; 4]) -> V {
        squares / count + zero_if_finite(offset)
    }
}

impl StateRules<4> for Variance {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 4] {
        [V::zero(); 4]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 4], LaneSample { value, active, .. }: LaneSample<V>) -> [V; 4] {
        self.merge(state, [V::one().keep(active), value.keep(active), V::zero(), V::zero()])
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [count, pivot, offset, squares]: [V; 4], later: [V; 4]) -> [V; 4] {
        let [later_count, later_pivot, later_offset, later_squares] = later;
        let weights = Weights::new(count, later_count);
        let ([pivot, offset], distance) = weights.merge_means([pivot, offset], [later_pivot, later_offset]);
        [count + later_count, pivot, offset, squares + later_squares + weights.between(distance, distance)]
    }

    #[inline(always)]
    fn build<V: Lanes>(self, runs: Runs<'_>) -> [V; 4] {
        let first = runs.first::<V>(false);
        let pivot = first.value & first.active;
        let (sum, squares) = runs.fold(
            false,
            (V::zero(), V::zero()),
            inlined!(|(sum, squares): (V, V), sample: LaneSample<V>| {
                let deviation = (sample.value - pivot) & sample.active;
                (sum + deviation, squares + deviation * deviation)
            }),
        );
        let count = runs.lens::<V>();
        let offset = sum / count.max(V::one());
        [count, pivot, offset, squares - sum * offset]
    }
}

/// The state of a least-squares line:
/// `[count, time pivot, time offset, value pivot, value offset, Σ Δt², Σ Δt·Δv]`, where Δ is the deviation
/// from the mean.
#[derive(Clone, Copy)]
pub(crate) struct Line;

impl Line {
    /// The sum of the times' squared deviations.
    #[inline(always)]
    pub(crate) fn time_spread<V: Numbers>([.., spread, _]: [V; 7]) -> V {
        spread
    }

    /// The state of the same values, each `delay` later.
    #[inline(always)]
    pub(crate) fn delayed<V: Numbers>(mut state: [V; 7], delay: V) -> [V; 7] {
        let [_, time_pivot, ..] = &mut state;
        *time_pivot = *time_pivot + delay;
        state
    }

    /// The line's slope per unit of time. NaN if any value is NaN or infinite.
    #[inline(always)]
    pub(crate) fn slope<V: Numbers>([.., value_offset, spread, products]: [V; 7]) -> V {
        products / spread + zero_if_finite(value_offset)
    }

    /// The value at `time` of the line with this `slope` through the samples' centre.
    #[inline(always)]
    pub(crate) fn at<V: Numbers>(
        [_, time_pivot, time_offset, pivot, offset, ..]: [V; 7],
        slope: V,
        time: V,
    ) -> V {
        pivot + (offset + slope * ((time - time_pivot) - time_offset))
    }
}

impl StateRules<7> for Line {
    const TIMED: bool = true;

    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 7] {
        [V::zero(); 7]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 7], LaneSample { value, time, active }: LaneSample<V>) -> [V; 7] {
        let zero = V::zero();
        self.merge(
            state,
            [V::one().keep(active), time.keep(active), zero, value.keep(active), zero, zero, zero],
        )
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, earlier: [V; 7], later: [V; 7]) -> [V; 7] {
        let [count, time_pivot, time_offset, pivot, offset, spread, products] = earlier;
        let [later_count, later_time_pivot, later_time_offset, later_pivot, later_offset, ..] = later;
        let [.., later_spread, later_products] = later;
        let weights = Weights::new(count, later_count);
        let ([time_pivot, time_offset], elapsed) =
            weights.merge_means([time_pivot, time_offset], [later_time_pivot, later_time_offset]);
        let ([pivot, offset], rise) = weights.merge_means([pivot, offset], [later_pivot, later_offset]);
        let spread = spread + later_spread + weights.between(elapsed, elapsed);
        let count = count + later_count;
        let products = products + later_products + weights.between(rise, elapsed);
        [count, time_pivot, time_offset, pivot, offset, spread, products]
    }

    #[inline(always)]
    fn build<V: Lanes>(self, runs: Runs<'_>) -> [V; 7] {
        let first = runs.first::<V>(true);
        let time_pivot = first.time & first.active;
        let pivot = first.value & first.active;
        let [times, values, squares, products] = runs.fold(
            true,
            [V::zero(); 4],
            inlined!(|[times, values, squares, products]: [V; 4], sample: LaneSample<V>| {
                let time = (sample.time - time_pivot) & sample.active;
                let value = (sample.value - pivot) & sample.active;
                [times + time, values + value, squares + time * time, products + time * value]
            }),
        );
        let count = runs.lens::<V>();
        let time_offset = times / count.max(V::one());
        let offset = values / count.max(V::one());
        [
            count,
            time_pivot,
            time_offset,
            pivot,
            offset,
            squares - times * time_offset,
            products - times * offset,
        ]
    }
}

/// Zero for a finite `value`, and NaN otherwise.
#[inline(always)]
#[allow(clippy::eq_op, reason = "that is the test")]
fn zero_if_finite<V: Numbers>(value: V) -> V {
    value - value
}
