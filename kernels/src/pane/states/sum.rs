//! Counts, compensated sums and means.

use super::{Spread, StateRules};
use crate::pane::runs::LaneSample;
use crate::samples::HUGE;
use crate::simd::{Mask, Numbers};

/// The number of samples: `[count]`.
#[derive(Clone, Copy)]
pub(crate) struct Count;

impl StateRules<1> for Count {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 1] {
        [V::zero()]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, [count]: [V; 1], sample: LaneSample<V>) -> [V; 1] {
        [count + V::one().keep(sample.active)]
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [earlier]: [V; 1], [later]: [V; 1]) -> [V; 1] {
        [earlier + later]
    }
}

/// What a value adds to a [`Sum`].
pub(crate) trait Term: Copy {
    fn of<V: Numbers>(self, value: V) -> V;
}

/// The value itself.
#[derive(Clone, Copy)]
pub(crate) struct Value;

impl Term for Value {
    #[inline(always)]
    fn of<V: Numbers>(self, value: V) -> V {
        value
    }
}

/// The value times itself.
#[derive(Clone, Copy)]
pub(crate) struct Square;

impl Term for Square {
    #[inline(always)]
    fn of<V: Numbers>(self, value: V) -> V {
        value * value
    }
}

/// How a value is compared with a threshold.
#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    Eq,
    Ne,
    Gt,
    Le,
}

impl Comparison {
    #[inline(always)]
    pub(crate) fn holds<V: Numbers>(self, value: V, threshold: V) -> V::Mask {
        match self {
            Self::Eq => value.eq(threshold),
            Self::Ne => !value.eq(threshold),
            Self::Gt => value.gt(threshold),
            Self::Le => value.le(threshold),
        }
    }
}

/// The value if it passes the comparison with a threshold, else nothing.
#[derive(Clone, Copy)]
pub(crate) struct Matching {
    pub(crate) comparison: Comparison,
    pub(crate) threshold: f64,
}

impl Term for Matching {
    #[inline(always)]
    fn of<V: Numbers>(self, value: V) -> V {
        value.keep(self.comparison.holds(value, V::splat(self.threshold)))
    }
}

/// The *compensated* sum of a term, which keeps what rounding lost: `[sum, rounding error]`.
#[derive(Clone, Copy)]
pub(crate) struct Sum<T>(pub(crate) T);

/// The rounded sum and what rounding lost, exactly (Knuth's TwoSum).
#[inline(always)]
pub(crate) fn two_sum<V: Numbers>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl<T: Term> StateRules<2> for Sum<T> {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 2] {
        [V::zero(); 2]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, [sum, error]: [V; 2], sample: LaneSample<V>) -> [V; 2] {
        let (sum, lost) = two_sum(sum, self.0.of(sample.value).keep(sample.active));
        [sum, error + lost]
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [earlier, earlier_error]: [V; 2], [later, later_error]: [V; 2]) -> [V; 2] {
        let (sum, lost) = two_sum(earlier, later);
        [sum, earlier_error + later_error + lost]
    }
}

impl Sum<Value> {
    /// The sum, corrected by its rounding error. An infinite sum has no meaningful error, and stays as it is.
    #[inline(always)]
    pub(crate) fn total<V: Numbers>([sum, error]: [V; 2]) -> V {
        sum + error.keep(error.is_finite())
    }

    /// Divides the rounded total and its remainder apart, so that the mean does not depend on
    /// where the panes were cut.
    #[inline(always)]
    pub(crate) fn mean<V: Numbers>([sum, error]: [V; 2], count: V) -> V {
        let total = Self::total([sum, error]);
        let remainder = error - (total - sum);
        total / count + remainder.keep(remainder.is_finite()) / count
    }
}

/// `[count, sum, error, scaled sum, its error]`. Huge values are summed apart and scaled down, so
/// finite values never average to infinity.
#[derive(Clone, Copy)]
pub(crate) struct Mean;

impl Mean {
    /// 2⁶⁴: scaling by it is exact, and leaves room for any number of values.
    const SCALE: f64 = 18_446_744_073_709_551_616.0;

    #[inline(always)]
    pub(crate) fn mean<V: Numbers>([count, sum, error, scaled, scaled_error]: [V; 5]) -> V {
        let huge = Sum::mean([scaled, scaled_error], count) * V::splat(Self::SCALE);
        // Rounding may lift the mean of the very largest floats over the edge.
        let limit = V::splat(f64::MAX);
        let huge = scaled.is_finite().select(huge.min(limit).max(V::zero() - limit), huge);
        Sum::mean([sum, error], count) + huge
    }

    #[inline(always)]
    pub(crate) fn total<V: Numbers>([_, sum, error, scaled, scaled_error]: [V; 5]) -> V {
        Sum::total([sum, error]) + Sum::total([scaled, scaled_error]) * V::splat(Self::SCALE)
    }
}

impl StateRules<5> for Mean {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 5] {
        [V::zero(); 5]
    }

    #[inline(always)]
    fn push<V: Numbers>(
        self,
        [count, sum, error, mut scaled, mut scaled_error]: [V; 5],
        sample: LaneSample<V>,
    ) -> [V; 5] {
        let huge = sample.value.abs().gt(V::splat(HUGE)) & sample.active;
        if huge.any() {
            let scaled_down =
                LaneSample { value: sample.value * V::splat(1.0 / Self::SCALE), active: huge, ..sample };
            [scaled, scaled_error] = Sum(Value).push([scaled, scaled_error], scaled_down);
        }
        let [sum, error] =
            Sum(Value).push([sum, error], LaneSample { active: sample.active & !huge, ..sample });
        [Count.push([count], sample)[0], sum, error, scaled, scaled_error]
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [count, sum, error, scaled, scaled_error]: [V; 5], later: [V; 5]) -> [V; 5] {
        let [later_count, later_sum, later_error, later_scaled, later_scaled_error] = later;
        let [sum, error] = Sum(Value).merge([sum, error], [later_sum, later_error]);
        let [scaled, scaled_error] =
            Sum(Value).merge([scaled, scaled_error], [later_scaled, later_scaled_error]);
        [count + later_count, sum, error, scaled, scaled_error]
    }
}

/// A [`Sum`] and a [`Spread`] in one state: `[sum, error, least, greatest]`.
#[derive(Clone, Copy)]
pub(crate) struct SumAndSpread;

impl StateRules<4> for SumAndSpread {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 4] {
        join(Sum::<Value>::empty(), Spread::empty())
    }

    #[inline(always)]
    fn push<V: Numbers>(self, [sum, error, least, greatest]: [V; 4], sample: LaneSample<V>) -> [V; 4] {
        join(Sum(Value).push([sum, error], sample), Spread.push([least, greatest], sample))
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [sum, error, least, greatest]: [V; 4], later: [V; 4]) -> [V; 4] {
        let [later_sum, later_error, later_least, later_greatest] = later;
        join(
            Sum(Value).merge([sum, error], [later_sum, later_error]),
            Spread.merge([least, greatest], [later_least, later_greatest]),
        )
    }
}

#[inline(always)]
fn join<V>([sum, error]: [V; 2], [least, greatest]: [V; 2]) -> [V; 4] {
    [sum, error, least, greatest]
}
