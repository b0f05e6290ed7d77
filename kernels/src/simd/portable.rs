//! The portable back end: `wide` picks the instructions of the compilation target.

#![allow(unsafe_code)]

use std::ops::Not;

use bytemuck::{Pod, Zeroable, cast};
use wide::{f64x4, i64x4};

use super::lanes::{COMPRESSIONS, LANES, Lanes, MASKS, four_lanes, per_lane};
use super::numbers::{Mask, Numbers, mask_lane, operators, own_masks};
use super::vector::Vector;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Portable(f64x4);

// SAFETY: a transparent wrapper of a `Zeroable` type.
unsafe impl Zeroable for Portable {}
// SAFETY: a transparent wrapper of a `Pod` type.
unsafe impl Pod for Portable {}

operators! { Portable, |a, b|
    Add add a + b;
    Sub sub a - b;
    Mul mul a * b;
    Div div a / b;
    BitAnd bitand a & b;
    BitOr bitor a | b;
}

impl Not for Portable {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl Portable {
    #[inline(always)]
    fn integers(self) -> i64x4 {
        cast(self)
    }
}

impl Numbers for Portable {
    own_masks!();

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(f64x4::splat(value))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Self {
        Self(self.0.simd_lt(other.0))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Self {
        Self(self.0.simd_le(other.0))
    }

    #[inline(always)]
    fn eq(self, other: Self) -> Self {
        Self(self.0.simd_eq(other.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
}

impl Mask<Self> for Portable {
    #[inline(always)]
    fn everywhere(set: bool) -> Self {
        Self::splat(mask_lane(set))
    }

    #[inline(always)]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(self.0.select(chosen.0, otherwise.0))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        self.0.to_bitmask()
    }
}

impl Vector for Portable {
    four_lanes!();

    #[inline(never)]
    fn vectorize<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn add_integers(self, other: Self) -> Self {
        cast(self.integers() + other.integers())
    }

    #[inline(always)]
    fn sub_integers(self, other: Self) -> Self {
        cast(self.integers() - other.integers())
    }

    #[inline(always)]
    fn eq_integers(self, other: Self) -> Self {
        cast(self.integers().simd_eq(other.integers()))
    }

    #[inline(always)]
    fn lt_integers(self, other: Self) -> Self {
        cast((self.integers() - other.integers()).is_negative())
    }

    #[inline(always)]
    fn compress(self, bits: u32) -> Self {
        let lanes = self.to_array();
        let halves = &COMPRESSIONS[bits as usize % 16];
        Self::from_fn(|lane| lanes[halves[2 * lane] as usize / 2 % LANES])
    }
}

impl Lanes for Portable {
    #[inline(always)]
    fn transpose(rows: [Self; LANES]) -> [Self; LANES] {
        cast(f64x4::transpose(cast(rows)))
    }
}
