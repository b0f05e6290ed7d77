//! Sums over neighbouring samples. A pane keeps its ends, for the pair that straddles two panes.

use super::{LaneState, Sample};
use crate::simd::Floats;

/// What two neighbouring values add to the sum.
pub(crate) trait PairTerm: Copy {
    /// The term, and the mask of where it counts.
    fn of<V: Floats>(self, earlier: V, later: V) -> (V, V);
}

macro_rules! pair_terms {
    ($($(#[$doc:meta])* $name:ident: |$earlier:ident, $later:ident| $term:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name;

        impl PairTerm for $name {
            #[inline(always)]
            fn of<V: Floats>(self, $earlier: V, $later: V) -> (V, V) {
                $term
            }
        }
    )*};
}

pair_terms! {
    /// What a counter lost in a reset.
    Dropped: |earlier, later| (earlier, later.lt(earlier));
    /// One for each reset.
    Fell: |earlier, later| (V::one(), later.lt(earlier));
    /// One for each change, where NaN equals NaN.
    Changed: |earlier, later| (V::one(), !(later.eq(earlier) | (later.is_nan() & earlier.is_nan())));
    Rise: |earlier, later| (later - earlier, later.gt(earlier));
    Fall: |earlier, later| (earlier - later, later.lt(earlier));
}

/// The difference, if it is at most this.
#[derive(Clone, Copy)]
pub(crate) struct GapUpTo(pub(crate) f64);

impl PairTerm for GapUpTo {
    #[inline(always)]
    fn of<V: Floats>(self, earlier: V, later: V) -> (V, V) {
        (later - earlier, (later - earlier).le(V::splat(self.0)))
    }
}

/// Adding it changes nothing, not even the sign of a zero.
const NOTHING: f64 = -0.0;

/// `[sum, first value, last value, the mask of having a sample]`
#[derive(Clone, Copy)]
pub(crate) struct Pairs<T>(pub(crate) T);

impl<T: PairTerm> Pairs<T> {
    /// The pair's term where it counts and both values `exist`.
    #[inline(always)]
    pub(crate) fn term<V: Floats>(self, earlier: V, later: V, exist: V) -> V {
        let (term, counts) = self.0.of(earlier, later);
        (counts & exist).select(term, V::splat(NOTHING))
    }
}

impl<T: PairTerm> LaneState<4> for Pairs<T> {
    #[inline(always)]
    fn empty<V: Floats>() -> [V; 4] {
        [V::splat(NOTHING), V::zero(), V::zero(), V::mask(false)]
    }

    #[inline(always)]
    fn push<V: Floats>(self, state: [V; 4], Sample { value, active, .. }: Sample<V>) -> [V; 4] {
        self.merge(state, [V::splat(NOTHING), value, value, active])
    }

    #[inline(always)]
    fn merge<V: Floats>(self, [sum, first, last, filled]: [V; 4], later: [V; 4]) -> [V; 4] {
        let [later_sum, later_first, later_last, later_filled] = later;
        [
            sum + self.term(last, later_first, filled & later_filled) + later_sum,
            filled.select(first, later_first),
            later_filled.select(later_last, last),
            filled | later_filled,
        ]
    }
}

/// `[Σ value × time to the next sample, first time, last time, last value, the mask of having a sample]`
#[derive(Clone, Copy)]
pub(crate) struct Integral;

impl LaneState<5> for Integral {
    const TIMED: bool = true;

    #[inline(always)]
    fn empty<V: Floats>() -> [V; 5] {
        [V::zero(); 5]
    }

    #[inline(always)]
    fn push<V: Floats>(self, state: [V; 5], Sample { value, time, active }: Sample<V>) -> [V; 5] {
        self.merge(state, [V::zero(), time, time, value, active])
    }

    #[inline(always)]
    fn merge<V: Floats>(self, [area, from, until, last, filled]: [V; 5], later: [V; 5]) -> [V; 5] {
        let [later_area, later_from, later_until, later_last, later_filled] = later;
        [
            area + ((last * (later_from - until)) & filled & later_filled) + later_area,
            filled.select(from, later_from),
            later_filled.select(later_until, until),
            later_filled.select(later_last, last),
            filled | later_filled,
        ]
    }
}
