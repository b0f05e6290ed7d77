//! Lane-wise arithmetic, on one float or on a vector of them.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

/// A yes or no for each lane of `V`.
pub(crate) trait Mask<V>:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    /// The same answer in every lane.
    fn everywhere(set: bool) -> Self;

    /// `chosen` where this mask is set, else `otherwise`.
    fn select(self, chosen: V, otherwise: V) -> V;

    /// A bit for each lane, the first lane lowest.
    fn bits(self) -> u32;

    #[inline(always)]
    fn any(self) -> bool {
        self.bits() != 0
    }

    #[inline(always)]
    fn all(self) -> bool {
        self.bits() == Self::everywhere(true).bits()
    }
}

/// One float, or a vector of them. Every operation is exactly rounded.
pub(crate) trait Numbers:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// What a comparison gives.
    type Mask: Mask<Self>;

    fn splat(value: f64) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;

    /// These lanes where `mask` is set, and zero elsewhere.
    fn keep(self, mask: Self::Mask) -> Self;

    /// A mask in the form of numbers, to store it among them.
    fn from_mask(mask: Self::Mask) -> Self;

    /// The mask that [`from_mask`](Self::from_mask) was given.
    fn to_mask(self) -> Self::Mask;

    /// `self / divisor`, for a divisor of at most 21 significant bits and its rounded `reciprocal`.
    /// The quotient must be zero, or far from both ends of the range of floats.
    ///
    /// With a fused multiply-add, this is a product that is corrected by its exact remainder. Such a
    /// quotient is at least 2⁻²² ulp from a rounding boundary, and the corrected product is off by
    /// less than 2⁻⁵⁰ ulp, so both round the same way.
    #[inline(always)]
    fn div_short(self, divisor: f64, _reciprocal: f64) -> Self {
        self / Self::splat(divisor)
    }

    /// `self` if it is greater, else `other`: so `other` on a tie or a NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.gt(other).select(self, other)
    }

    /// `self` if it is less, else `other`.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.lt(other).select(self, other)
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    fn one() -> Self {
        Self::splat(1.0)
    }

    /// The mask that is set in every lane, or in none.
    #[inline(always)]
    fn mask(set: bool) -> Self::Mask {
        Self::Mask::everywhere(set)
    }

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }

    #[inline(always)]
    fn is_nan(self) -> Self::Mask {
        !self.eq(self)
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().lt(Self::splat(f64::INFINITY))
    }
}

/// Numbers that are their own masks: all ones where a comparison holds, and zero elsewhere.
/// So `value & mask` clears lanes. All but those of AVX-512 are of this kind.
pub(crate) trait Floats: Numbers<Mask = Self> + Mask<Self> {}

impl<V: Numbers<Mask = V> + Mask<V>> Floats for V {}

/// The part of [`Numbers`] that is the same for all [`Floats`].
macro_rules! own_masks {
    () => {
        type Mask = Self;

        #[inline(always)]
        fn abs(self) -> Self {
            self & !Self::splat(-0.0)
        }

        #[inline(always)]
        fn keep(self, mask: Self) -> Self {
            self & mask
        }

        #[inline(always)]
        fn from_mask(mask: Self) -> Self {
            mask
        }

        #[inline(always)]
        fn to_mask(self) -> Self {
            self
        }
    };
}
pub(super) use own_masks;

/// The lane of a mask of [`Floats`].
#[inline(always)]
pub(super) const fn mask_lane(set: bool) -> f64 {
    f64::from_bits(if set { u64::MAX } else { 0 })
}

/// Implements the binary operators of a one-field type, each from an expression.
macro_rules! operators {
    ($type:ty, |$a:ident, $b:ident| $($trait:ident $method:ident $body:expr;)*) => {$(
        impl std::ops::$trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let $a = self.0;
                let $b = other.0;
                Self($body)
            }
        }
    )*};
}
pub(super) use operators;
