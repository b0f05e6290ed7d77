//! Minima and maxima. NaN values are skipped, and an extreme is NaN only if there is no other.

use super::StateRules;
use crate::pane::runs::LaneSample;
use crate::simd::{Mask, Numbers};

/// Which end of the order is wanted.
pub(crate) trait Side: Copy {
    /// The infinity that every other number beats.
    const WORST: f64;

    /// `challenger` if it is strictly better, else `holder`.
    fn better<V: Numbers>(challenger: V, holder: V) -> V;

    /// `challenger` if it is strictly worse, else `holder`.
    fn worse<V: Numbers>(challenger: V, holder: V) -> V;

    fn ties_or_beats<V: Numbers>(challenger: V, holder: V) -> V::Mask;
}

#[derive(Clone, Copy)]
pub(crate) struct Greatest;

impl Side for Greatest {
    const WORST: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn better<V: Numbers>(challenger: V, holder: V) -> V {
        // Unlike `f64::max`, this gives its second operand on a tie, or if either is NaN.
        challenger.max(holder)
    }

    #[inline(always)]
    fn worse<V: Numbers>(challenger: V, holder: V) -> V {
        challenger.min(holder)
    }

    #[inline(always)]
    fn ties_or_beats<V: Numbers>(challenger: V, holder: V) -> V::Mask {
        challenger.ge(holder)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Least;

impl Side for Least {
    const WORST: f64 = f64::INFINITY;

    #[inline(always)]
    fn better<V: Numbers>(challenger: V, holder: V) -> V {
        challenger.min(holder)
    }

    #[inline(always)]
    fn worse<V: Numbers>(challenger: V, holder: V) -> V {
        challenger.max(holder)
    }

    #[inline(always)]
    fn ties_or_beats<V: Numbers>(challenger: V, holder: V) -> V::Mask {
        challenger.le(holder)
    }
}

/// The minimum or the maximum: `[extreme]`, which is NaN until there is a sample that is not NaN.
#[derive(Clone, Copy)]
pub(crate) struct Extreme<S>(pub(crate) S);

impl<S: Side> StateRules<1> for Extreme<S> {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 1] {
        [V::splat(f64::NAN)]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 1], sample: LaneSample<V>) -> [V; 1] {
        self.merge(state, [sample.active.select(sample.value, V::splat(f64::NAN))])
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [earlier]: [V; 1], [later]: [V; 1]) -> [V; 1] {
        [earlier.is_nan().select(later, S::better(later, earlier))]
    }
}

/// Both extremes: `[least, greatest]`.
#[derive(Clone, Copy)]
pub(crate) struct Spread;

impl StateRules<2> for Spread {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 2] {
        [V::splat(f64::NAN); 2]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, [least, greatest]: [V; 2], sample: LaneSample<V>) -> [V; 2] {
        let [least] = Extreme(Least).push([least], sample);
        let [greatest] = Extreme(Greatest).push([greatest], sample);
        [least, greatest]
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [least, greatest]: [V; 2], [later_least, later_greatest]: [V; 2]) -> [V; 2] {
        let [least] = Extreme(Least).merge([least], [later_least]);
        let [greatest] = Extreme(Greatest).merge([greatest], [later_greatest]);
        [least, greatest]
    }
}

/// `[extreme, time of the last sample that has it]`. The time is NaN while there is no sample.
#[derive(Clone, Copy)]
pub(crate) struct TimedExtreme<S>(pub(crate) S);

impl<S: Side> StateRules<2> for TimedExtreme<S> {
    const TIMED: bool = true;

    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 2] {
        [V::splat(f64::NAN); 2]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, [value, time]: [V; 2], sample: LaneSample<V>) -> [V; 2] {
        let wins = (S::ties_or_beats(sample.value, value) | value.is_nan()) & sample.active;
        [wins.select(sample.value, value), wins.select(sample.time, time)]
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, earlier: [V; 2], [value, time]: [V; 2]) -> [V; 2] {
        self.push(earlier, LaneSample { value, time, active: !time.is_nan() })
    }
}
