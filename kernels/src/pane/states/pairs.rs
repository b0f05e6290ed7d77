//! Sums over neighbouring samples. A pane keeps its ends, for the pair that straddles two panes.

use super::sum::two_sum;
use super::{StateRules, Sum, Value};
use crate::pane::runs::LaneSample;
use crate::simd::{Mask, Numbers};

/// What two neighbouring values add to the sum.
pub(crate) trait PairTerm: Copy {
    /// The term, and the mask of where it counts.
    fn of<V: Numbers>(self, earlier: V, later: V) -> (V, V::Mask);
}

macro_rules! pair_terms {
    ($($(#[$doc:meta])* $name:ident: |$earlier:ident, $later:ident| $term:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name;

        impl PairTerm for $name {
            #[inline(always)]
            fn of<V: Numbers>(self, $earlier: V, $later: V) -> (V, V::Mask) {
                $term
            }
        }
    )*};
}

pair_terms! {
    /// What a counter lost in a reset.
    ValueBeforeReset: |earlier, later| (earlier, later.lt(earlier));
    /// One for each reset.
    ResetCount: |earlier, later| (V::one(), later.lt(earlier));
    /// One for each change of value, where NaN equals NaN.
    ChangeCount: |earlier, later| (V::one(), !(later.eq(earlier) | (later.is_nan() & earlier.is_nan())));
    /// One for each change of value, in fewer operations than [`ChangeCount`], for values without NaN.
    ChangeCountWithoutNan: |earlier, later| (V::one(), !later.eq(earlier));
    /// By how much the value rose, if it did.
    Rise: |earlier, later| (later - earlier, later.gt(earlier));
    /// By how much the value fell, if it did.
    Fall: |earlier, later| (earlier - later, later.lt(earlier));
}

/// The difference between two neighbours, which counts only if it is at most this limit.
#[derive(Clone, Copy)]
pub(crate) struct GapUpTo(pub(crate) f64);

impl PairTerm for GapUpTo {
    #[inline(always)]
    fn of<V: Numbers>(self, earlier: V, later: V) -> (V, V::Mask) {
        (later - earlier, (later - earlier).le(V::splat(self.0)))
    }
}

/// The term of a pair that does not count. Adding it changes nothing, not even the sign of a zero.
const NOTHING: f64 = -0.0;

/// The sum of a term over all neighbouring pairs:
/// `[sum, its rounding error, first value, last value, the mask of having a sample]`.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<T>(pub(crate) T);

impl<T: PairTerm> Pairs<T> {
    /// The pair's term where it counts and both values `exist`.
    #[inline(always)]
    pub(crate) fn term<V: Numbers>(self, earlier: V, later: V, exist: V::Mask) -> V {
        let (term, counts) = self.0.of(earlier, later);
        (counts & exist).select(term, V::splat(NOTHING))
    }
}

impl Pairs<ValueBeforeReset> {
    /// `start` plus the sum. The error comes last, so a counter that falls from a huge first value
    /// does not swallow the drops after it.
    #[inline(always)]
    pub(crate) fn added_to<V: Numbers>(start: V, [sum, error]: [V; 2]) -> V {
        (start + sum) + (error.is_finite() & !error.eq(V::zero())).select(error, V::splat(NOTHING))
    }
}

impl<T: PairTerm> StateRules<5> for Pairs<T> {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 5] {
        [V::splat(NOTHING), V::zero(), V::zero(), V::zero(), V::from_mask(V::mask(false))]
    }

    #[inline(always)]
    fn push<V: Numbers>(
        self,
        [sum, error, first, last, filled]: [V; 5],
        LaneSample { value, active, .. }: LaneSample<V>,
    ) -> [V; 5] {
        let filled = filled.to_mask();
        let (sum, lost) = two_sum(sum, self.term(last, value, filled & active));
        [
            sum,
            error + lost,
            filled.select(first, value),
            active.select(value, last),
            V::from_mask(filled | active),
        ]
    }

    #[inline(always)]
    fn merge<V: Numbers>(
        self,
        earlier: [V; 5],
        [later_sum, later_error, later_first, later_last, later_filled]: [V; 5],
    ) -> [V; 5] {
        let later_filled = later_filled.to_mask();
        // Pushing the later pane's first value adds the pair that straddles the two panes.
        let [sum, error, first, earlier_last, either_filled] =
            self.push(earlier, LaneSample { value: later_first, time: V::zero(), active: later_filled });
        let [sum, error] = Sum(Value).merge([sum, error], [later_sum, later_error]);
        [sum, error, first, later_filled.select(later_last, earlier_last), either_filled]
    }
}

/// The area under a series that holds each value until the next:
/// `[Σ value × time to the next sample, first time, last time, last value, the mask of having a sample]`.
#[derive(Clone, Copy)]
pub(crate) struct Integral;

impl StateRules<5> for Integral {
    const TIMED: bool = true;

    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 5] {
        [V::zero(); 5]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 5], LaneSample { value, time, active }: LaneSample<V>) -> [V; 5] {
        self.merge(state, [V::zero(), time, time, value, V::from_mask(active)])
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [area, from, until, last, filled]: [V; 5], later: [V; 5]) -> [V; 5] {
        let [later_area, later_from, later_until, later_last, later_filled] = later;
        let filled = filled.to_mask();
        let later_filled = later_filled.to_mask();
        [
            area + (last * (later_from - until)).keep(filled & later_filled) + later_area,
            filled.select(from, later_from),
            later_filled.select(later_until, until),
            later_filled.select(later_last, last),
            V::from_mask(filled | later_filled),
        ]
    }
}
