//! A vector of timestamps or durations.

use std::ops::{Add, Sub};

use bytemuck::cast;

use super::vector::INTEGER_BAND;
use super::{LANES, Lanes, Vector};

/// An `i64` in each lane of a vector. Arithmetic wraps.
#[derive(Clone, Copy)]
pub(crate) struct Ticks<V>(pub(crate) V);

impl<V: Vector> Ticks<V> {
    #[inline(always)]
    pub(crate) fn splat(ticks: i64) -> Self {
        Self(V::splat(cast(ticks)))
    }

    /// `0, increment, 2·increment`, and so on.
    #[inline(always)]
    pub(crate) fn ramp(increment: i64) -> Self {
        Self::from_fn(|lane| increment.wrapping_mul(lane as i64))
    }

    #[inline(always)]
    pub(crate) fn from_fn(mut lane: impl FnMut(usize) -> i64) -> Self {
        Self(V::from_fn(|nth| cast(lane(nth))))
    }

    #[inline(always)]
    pub(crate) fn load(column: &[i64], at: usize) -> Self {
        Self(V::load(column, at))
    }

    /// The mask of the lanes that are less. The difference must fit in an `i64`.
    #[inline(always)]
    pub(crate) fn lt(self, other: Self) -> V::Mask {
        self.0.lt_integers(other.0)
    }

    /// Converts magnitudes below 2⁵¹.
    #[inline(always)]
    pub(crate) fn small_to_floats(self) -> V {
        self.0.small_integers_to_floats()
    }

    /// The integers nearest to small `floats`.
    #[inline(always)]
    pub(crate) fn round(floats: V) -> Self {
        let band = V::splat(INTEGER_BAND);
        Self((floats + band).sub_integers(band))
    }
}

impl<V: Lanes> Ticks<V> {
    #[inline(always)]
    pub(crate) fn to_array(self) -> [i64; LANES] {
        cast(self.0)
    }
}

impl<V: Vector> Add for Ticks<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add_integers(other.0))
    }
}

impl<V: Vector> Sub for Ticks<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub_integers(other.0))
    }
}
