//! The AVX2 back end.
//!
//! Each intrinsic here needs the features that [`is_supported`] checks. [`Avx2`] is named only
//! by the dispatching macros, for a `Backend` that passed that check, so none runs without them.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::Not;

use bytemuck::{Pod, Zeroable, cast};

use super::lanes::{COMPRESSIONS, LANES, Lanes, MASKS, four_lanes, per_lane};
use super::numbers::{Mask, Numbers, mask_lane, operators, own_masks};
use super::vector::Vector;

pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[inline(always)]
pub(super) fn prefetch(address: usize) {
    // SAFETY: every x86-64 processor has this instruction, and no address makes it fault.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}

/// Wraps a call that reads no memory and needs nothing but its module's processor features.
macro_rules! supported {
    ($call:expr) => {
        // SAFETY: the features are present, as the comment of the calling module explains.
        unsafe { $call }
    };
}
pub(super) use supported;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx2(__m256d);

// SAFETY: a transparent wrapper of `__m256d`, for which all zeros is a value.
unsafe impl Zeroable for Avx2 {}
// SAFETY: a transparent wrapper of `__m256d`, which has no padding and no invalid bits.
unsafe impl Pod for Avx2 {}

operators! { Avx2, |a, b|
    Add add supported!(_mm256_add_pd(a, b));
    Sub sub supported!(_mm256_sub_pd(a, b));
    Mul mul supported!(_mm256_mul_pd(a, b));
    Div div supported!(_mm256_div_pd(a, b));
    BitAnd bitand supported!(_mm256_and_pd(a, b));
    BitOr bitor supported!(_mm256_or_pd(a, b));
}

impl Not for Avx2 {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(supported!(_mm256_xor_pd(self.0, Self::mask(true).0)))
    }
}

impl Mask<Self> for Avx2 {
    #[inline(always)]
    fn everywhere(set: bool) -> Self {
        Self::splat(mask_lane(set))
    }

    #[inline(always)]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(supported!(_mm256_blendv_pd(otherwise.0, chosen.0, self.0)))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        supported!(_mm256_movemask_pd(self.0)) as u32
    }
}

impl Numbers for Avx2 {
    own_masks!();

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(supported!(_mm256_set1_pd(value)))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Self {
        Self(supported!(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Self {
        Self(supported!(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn eq(self, other: Self) -> Self {
        Self(supported!(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(supported!(_mm256_sqrt_pd(self.0)))
    }

    #[inline(always)]
    fn div_short(self, divisor: f64, reciprocal: f64) -> Self {
        let reciprocal = Self::splat(reciprocal);
        let estimate = self * reciprocal;
        supported!({
            let remainder = _mm256_fnmadd_pd(estimate.0, Self::splat(divisor).0, self.0);
            Self(_mm256_fmadd_pd(remainder, reciprocal.0, estimate.0))
        })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(supported!(_mm256_max_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(supported!(_mm256_min_pd(self.0, other.0)))
    }
}

impl Vector for Avx2 {
    four_lanes!();

    #[inline(always)]
    fn vectorize<R>(body: impl FnOnce() -> R) -> R {
        supported!(with_features(body))
    }

    #[inline(always)]
    fn add_integers(self, other: Self) -> Self {
        cast(supported!(_mm256_add_epi64(cast(self), cast(other))))
    }

    #[inline(always)]
    fn sub_integers(self, other: Self) -> Self {
        cast(supported!(_mm256_sub_epi64(cast(self), cast(other))))
    }

    #[inline(always)]
    fn eq_integers(self, other: Self) -> Self {
        cast(supported!(_mm256_cmpeq_epi64(cast(self), cast(other))))
    }

    #[inline(always)]
    fn compress(self, bits: u32) -> Self {
        cast(supported!(_mm256_permutevar8x32_epi32(cast(self), cast(COMPRESSIONS[bits as usize % 16]))))
    }

    #[inline(always)]
    fn lt_integers(self, other: Self) -> Self {
        cast(supported!(_mm256_cmpgt_epi64(cast(other), cast(self))))
    }

    #[inline(always)]
    fn deinterleave(self, next: Self) -> [Self; 2] {
        const SWAP_MIDDLE: i32 = 0b11_01_10_00;
        supported!([
            Self(_mm256_permute4x64_pd::<SWAP_MIDDLE>(_mm256_unpacklo_pd(self.0, next.0))),
            Self(_mm256_permute4x64_pd::<SWAP_MIDDLE>(_mm256_unpackhi_pd(self.0, next.0))),
        ])
    }

    #[inline(always)]
    fn store_upper_halves(self, out: &mut [u32]) {
        let order = cast([1_u32, 3, 5, 7, 1, 3, 5, 7]);
        let halves: [u32; 2 * LANES] = cast(supported!(_mm256_permutevar8x32_epi32(cast(self), order)));
        out[..LANES].copy_from_slice(&halves[..LANES]);
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn unzip([a, b, c, d]: [[f64; 2]; LANES]) -> [Self; 2] {
        supported!({
            let ac = _mm256_set_m128d(cast(c), cast(a));
            let bd = _mm256_set_m128d(cast(d), cast(b));
            [Self(_mm256_unpacklo_pd(ac, bd)), Self(_mm256_unpackhi_pd(ac, bd))]
        })
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; LANES]) -> [Self; LANES] {
        supported!({
            let low_ac = _mm256_permute2f128_pd::<0x20>(a.0, c.0);
            let low_bd = _mm256_permute2f128_pd::<0x20>(b.0, d.0);
            let high_ac = _mm256_permute2f128_pd::<0x31>(a.0, c.0);
            let high_bd = _mm256_permute2f128_pd::<0x31>(b.0, d.0);
            [
                Self(_mm256_unpacklo_pd(low_ac, low_bd)),
                Self(_mm256_unpackhi_pd(low_ac, low_bd)),
                Self(_mm256_unpacklo_pd(high_ac, high_bd)),
                Self(_mm256_unpackhi_pd(high_ac, high_bd)),
            ]
        })
    }

    #[inline(always)]
    fn add_bytes(base: u32, bytes: [u8; 8]) -> [u32; 8] {
        let bytes = cast([bytes, [0; 8]]);
        cast(supported!(_mm256_add_epi32(_mm256_set1_epi32(base as i32), _mm256_cvtepu8_epi32(bytes))))
    }

    #[inline(always)]
    fn running_max(counts: [u32; LANES], before: [u32; LANES]) -> [u32; LANES] {
        supported!({
            let pairs = _mm_max_epu32(cast(counts), _mm_slli_si128::<4>(cast(counts)));
            let all = _mm_max_epu32(pairs, _mm_slli_si128::<8>(pairs));
            cast(_mm_max_epu32(all, _mm_shuffle_epi32::<0xff>(cast(before))))
        })
    }

    #[inline(always)]
    fn from_counts(counts: [u32; LANES]) -> Self {
        Self(supported!(_mm256_cvtepi32_pd(cast(counts))))
    }
}
