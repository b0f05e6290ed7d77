//! A single lane, so that a formula that is written for vectors also serves one float.

use std::ops::Not;

use super::numbers::{Mask, Numbers, mask_lane, operators, own_masks};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scalar(pub(crate) f64);

operators! { Scalar, |a, b|
    Add add a + b;
    Sub sub a - b;
    Mul mul a * b;
    Div div a / b;
    BitAnd bitand f64::from_bits(a.to_bits() & b.to_bits());
    BitOr bitor f64::from_bits(a.to_bits() | b.to_bits());
}

impl Not for Scalar {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(f64::from_bits(!self.0.to_bits()))
    }
}

impl Numbers for Scalar {
    own_masks!();

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Self {
        Self::mask(self.0 < other.0)
    }

    #[inline(always)]
    fn le(self, other: Self) -> Self {
        Self::mask(self.0 <= other.0)
    }

    #[inline(always)]
    fn eq(self, other: Self) -> Self {
        Self::mask(self.0 == other.0)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
}

impl Mask<Self> for Scalar {
    #[inline(always)]
    fn everywhere(set: bool) -> Self {
        Self(mask_lane(set))
    }

    #[inline(always)]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        if self.any() { chosen } else { otherwise }
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        u32::from(self.0.is_sign_negative())
    }
}
