//! The product of the values, with bounds that tell whether the order of factors matters.

use super::StateRules;
use crate::pane::runs::LaneSample;
use crate::simd::{Mask, Numbers};

/// `[product, product of the magnitudes above 1, product of the non-zero magnitudes below 1]`
#[derive(Clone, Copy)]
pub(crate) struct Product;

impl Product {
    /// True in the lanes where regrouping the factors cannot change whether the product overflows or
    /// underflows: no partial product leaves the normal range, or they only grow.
    #[inline(always)]
    pub(crate) fn is_order_free<V: Numbers>([product, growth, shrinkage]: [V; 3]) -> V::Mask {
        let in_range = growth.lt(V::splat(1e300)) & shrinkage.gt(V::splat(1e-300));
        in_range | (shrinkage.eq(V::one()) & product.abs().ge(V::one()))
    }
}

impl StateRules<3> for Product {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 3] {
        [V::one(); 3]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 3], sample: LaneSample<V>) -> [V; 3] {
        let factor = sample.active.select(sample.value, V::one());
        let magnitude = factor.eq(V::zero()).select(V::one(), factor.abs());
        self.merge(state, [factor, magnitude.max(V::one()), magnitude.min(V::one())])
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, [product, growth, shrinkage]: [V; 3], later: [V; 3]) -> [V; 3] {
        let [later_product, later_growth, later_shrinkage] = later;
        [product * later_product, growth * later_growth, shrinkage * later_shrinkage]
    }
}
