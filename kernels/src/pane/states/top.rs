//! The few most extreme values, which answer a quantile near either end.

use super::{Side, StateRules};
use crate::pane::runs::LaneSample;
use crate::simd::{Mask, Numbers};

/// The `N` best values, best first, padded with the worst. `N` is a power of two; no value is NaN.
#[derive(Clone, Copy)]
pub(crate) struct Top<S>(pub(crate) S);

impl<S: Side, const N: usize> StateRules<N> for Top<S> {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; N] {
        [V::splat(S::WORST); N]
    }

    /// Inserts a value without a branch: each place keeps its value, takes the new one, or takes that of the
    /// place above.
    #[inline(always)]
    fn push<V: Numbers>(self, mut top: [V; N], sample: LaneSample<V>) -> [V; N] {
        let value = sample.active.select(sample.value, V::splat(S::WORST));
        for place in (1..N).rev() {
            top[place] = S::better(S::worse(value, top[place - 1]), top[place]);
        }
        top[0] = S::better(value, top[0]);
        top
    }

    /// A bitonic merge: pairing one list with the other reversed keeps the best `N`, in an order
    /// that `log N` rounds of exchanges sort.
    #[inline(always)]
    fn merge<V: Numbers>(self, mut top: [V; N], later: [V; N]) -> [V; N] {
        for place in 0..N {
            top[place] = S::better(later[N - 1 - place], top[place]);
        }
        for round in (0..N.ilog2()).rev() {
            for better_place in 0..N {
                let worse_place = better_place | 1 << round;
                if worse_place != better_place {
                    (top[better_place], top[worse_place]) = (
                        S::better(top[worse_place], top[better_place]),
                        S::worse(top[better_place], top[worse_place]),
                    );
                }
            }
        }
        top
    }
}
