//! Four timestamps or durations.

use std::ops::{Add, Sub};

use bytemuck::cast;

use super::{LANES, Lanes};

/// 1.5 × 2⁵². In its neighbourhood, consecutive bit patterns are consecutive integers.
const INTEGER_BAND: f64 = 6_755_399_441_055_744.0;

/// Four `i64`, held in the bits of a vector. Arithmetic wraps.
#[derive(Clone, Copy)]
pub(crate) struct Ticks<V>(pub(crate) V);

impl<V: Lanes> Ticks<V> {
    /// Magnitudes below this convert with [`Self::small_to_floats`].
    pub(crate) const SMALL: i64 = 1 << 51;

    #[inline(always)]
    pub(crate) fn splat(ticks: i64) -> Self {
        Self(V::splat(cast(ticks)))
    }

    /// `0, step, 2·step, 3·step`.
    #[inline(always)]
    pub(crate) fn ramp(step: i64) -> Self {
        Self(cast([0, step, step.wrapping_mul(2), step.wrapping_mul(3)]))
    }

    #[inline(always)]
    pub(crate) fn from_fn(lane: impl FnMut(usize) -> i64) -> Self {
        Self(cast(super::per_lane(lane)))
    }

    #[inline(always)]
    pub(crate) fn load(column: &[i64], at: usize) -> Self {
        Self(V::load(column, at))
    }

    #[inline(always)]
    pub(crate) fn to_array(self) -> [i64; LANES] {
        cast(self.0)
    }

    /// The mask of the lanes that are less. The difference must fit in an `i64`.
    #[inline(always)]
    pub(crate) fn lt(self, other: Self) -> V {
        (self - other).0.is_negative_integer()
    }

    /// Converts exactly, in two instructions: AVX2 has none for 64-bit integers.
    #[inline(always)]
    pub(crate) fn small_to_floats(self) -> V {
        let band = V::splat(INTEGER_BAND);
        self.0.add_integers(band) - band
    }

    /// The integers nearest to small `floats`.
    #[inline(always)]
    pub(crate) fn round(floats: V) -> Self {
        let band = V::splat(INTEGER_BAND);
        Self((floats + band).sub_integers(band))
    }
}

impl<V: Lanes> Add for Ticks<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add_integers(other.0))
    }
}

impl<V: Lanes> Sub for Ticks<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub_integers(other.0))
    }
}
