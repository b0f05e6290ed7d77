//! The AVX-512 back end: eight lanes, with masks in registers of their own.
//!
//! Each intrinsic here needs the features that [`is_supported`] checks. [`Avx512`] is named only
//! by `dispatch_widest!`, for a `Backend` that passed that check, so none runs without them.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::Not;

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::avx2::{self, supported};
use super::numbers::{Mask, Numbers, operators};
use super::vector::{Vector, WIDEST};

pub(super) fn is_supported() -> bool {
    avx2::is_supported()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512f,avx512dq,avx512vl,avx2,fma,bmi1,bmi2,popcnt")]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx512(__m512d);

// SAFETY: a transparent wrapper of `__m512d`, for which all zeros is a value.
unsafe impl Zeroable for Avx512 {}
// SAFETY: a transparent wrapper of `__m512d`, which has no padding and no invalid bits.
unsafe impl Pod for Avx512 {}

/// A bit for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Mask8(__mmask8);

operators! { Avx512, |a, b|
    Add add supported!(_mm512_add_pd(a, b));
    Sub sub supported!(_mm512_sub_pd(a, b));
    Mul mul supported!(_mm512_mul_pd(a, b));
    Div div supported!(_mm512_div_pd(a, b));
}

operators! { Mask8, |a, b|
    BitAnd bitand a & b;
    BitOr bitor a | b;
}

impl Not for Mask8 {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl Mask<Avx512> for Mask8 {
    #[inline(always)]
    fn everywhere(set: bool) -> Self {
        Self(if set { u8::MAX } else { 0 })
    }

    #[inline(always)]
    fn select(self, chosen: Avx512, otherwise: Avx512) -> Avx512 {
        Avx512(supported!(_mm512_mask_blend_pd(self.0, otherwise.0, chosen.0)))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        u32::from(self.0)
    }
}

impl Avx512 {
    #[inline(always)]
    fn integers(self) -> __m512i {
        supported!(_mm512_castpd_si512(self.0))
    }

    #[inline(always)]
    fn from_integers(integers: __m512i) -> Self {
        Self(supported!(_mm512_castsi512_pd(integers)))
    }
}

impl Numbers for Avx512 {
    type Mask = Mask8;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(supported!(_mm512_set1_pd(value)))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Mask8 {
        Mask8(supported!(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Mask8 {
        Mask8(supported!(_mm512_cmp_pd_mask::<_CMP_LE_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn eq(self, other: Self) -> Mask8 {
        Mask8(supported!(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(supported!(_mm512_sqrt_pd(self.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(supported!(_mm512_abs_pd(self.0)))
    }

    #[inline(always)]
    fn keep(self, mask: Mask8) -> Self {
        Self(supported!(_mm512_maskz_mov_pd(mask.0, self.0)))
    }

    #[inline(always)]
    fn from_mask(mask: Mask8) -> Self {
        Self::from_integers(supported!(_mm512_movm_epi64(mask.0)))
    }

    #[inline(always)]
    fn to_mask(self) -> Mask8 {
        Mask8(supported!(_mm512_movepi64_mask(self.integers())))
    }

    #[inline(always)]
    fn div_short(self, divisor: f64, reciprocal: f64) -> Self {
        let reciprocal = Self::splat(reciprocal);
        let estimate = self * reciprocal;
        supported!({
            let remainder = _mm512_fnmadd_pd(estimate.0, Self::splat(divisor).0, self.0);
            Self(_mm512_fmadd_pd(remainder, reciprocal.0, estimate.0))
        })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(supported!(_mm512_max_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(supported!(_mm512_min_pd(self.0, other.0)))
    }
}

/// Eight positions. Those of neighbouring windows mostly lie close together, and then a few whole
/// vectors are loaded and permuted, which is faster than eight loads.
#[derive(Clone, Copy)]
pub(crate) enum Picks {
    /// A base position and each lane's distance from it, all below 16: two vectors hold them.
    Within16 { base: usize, distances: __m512i },
    /// A base position and each lane's distance from it, all below 32: four vectors hold them.
    Within32 { base: usize, distances: __m512i },
    /// Positions that are loaded one by one.
    Apart([u32; WIDEST]),
}

impl Vector for Avx512 {
    type Picks = Picks;

    #[inline(always)]
    fn vectorize<R>(body: impl FnOnce() -> R) -> R {
        supported!(with_features(body))
    }

    #[inline(always)]
    fn from_fn(mut lane: impl FnMut(usize) -> f64) -> Self {
        cast([lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)])
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Mask8 {
        Mask8(bits as u8)
    }

    #[inline(always)]
    fn add_integers(self, other: Self) -> Self {
        Self::from_integers(supported!(_mm512_add_epi64(self.integers(), other.integers())))
    }

    #[inline(always)]
    fn sub_integers(self, other: Self) -> Self {
        Self::from_integers(supported!(_mm512_sub_epi64(self.integers(), other.integers())))
    }

    #[inline(always)]
    fn eq_integers(self, other: Self) -> Mask8 {
        Mask8(supported!(_mm512_cmpeq_epi64_mask(self.integers(), other.integers())))
    }

    #[inline(always)]
    fn lt_integers(self, other: Self) -> Mask8 {
        Mask8(supported!(_mm512_cmplt_epi64_mask(self.integers(), other.integers())))
    }

    #[inline(always)]
    fn compress(self, bits: u32) -> Self {
        Self(supported!(_mm512_mask_compress_pd(self.0, bits as u8, self.0)))
    }

    #[inline(always)]
    fn load_counts(counts: &[u32]) -> Self {
        let counts = pod_read_unaligned(cast_slice(&counts[..WIDEST]));
        Self(supported!(_mm512_cvtepi32_pd(counts)))
    }

    #[inline(always)]
    fn picks(ranks: &[u32], back: u32, len: usize) -> Picks {
        let first = ranks[0].saturating_sub(back) as usize;
        let ranks: __m256i = pod_read_unaligned(cast_slice(&ranks[..WIDEST]));
        supported!({
            let back = _mm256_set1_epi32(back as i32);
            let positions = _mm256_sub_epi32(_mm256_max_epu32(ranks, back), back);
            let positions = _mm256_min_epu32(positions, _mm256_set1_epi32(len.saturating_sub(1) as i32));
            for reach in [16, 32] {
                let Some(last_base) = len.checked_sub(reach) else { break };
                let base = first.min(last_base);
                let distances = _mm256_sub_epi32(positions, _mm256_set1_epi32(base as i32));
                if _mm256_cmpge_epu32_mask(distances, _mm256_set1_epi32(reach as i32)) == 0 {
                    let distances = _mm512_cvtepu32_epi64(distances);
                    return if reach == 16 {
                        Picks::Within16 { base, distances }
                    } else {
                        Picks::Within32 { base, distances }
                    };
                }
            }
            Picks::Apart(cast(positions))
        })
    }

    #[inline(always)]
    fn pick<T: Pod>(column: &[T], picks: Picks) -> Self {
        match picks {
            Picks::Within16 { base, distances } => permute(&column[base..base + 16], distances),
            Picks::Within32 { base, distances } => {
                let (lower, upper) = column[base..base + 32].split_at(16);
                let is_upper = Mask8(supported!(_mm512_test_epi64_mask(distances, _mm512_set1_epi64(16))));
                is_upper.select(permute(upper, distances), permute(lower, distances))
            }
            Picks::Apart(_) if column.is_empty() => Self::zero(),
            Picks::Apart(positions) => Self::from_fn(|lane| cast(column[positions[lane] as usize])),
        }
    }

    #[inline(always)]
    fn deinterleave(self, next: Self) -> [Self; 2] {
        supported!([
            Self(_mm512_permutex2var_pd(self.0, cast([0_i64, 2, 4, 6, 8, 10, 12, 14]), next.0)),
            Self(_mm512_permutex2var_pd(self.0, cast([1_i64, 3, 5, 7, 9, 11, 13, 15]), next.0)),
        ])
    }

    #[inline(always)]
    fn small_integers_to_floats(self) -> Self {
        Self(supported!(_mm512_cvtepi64_pd(self.integers())))
    }

    #[inline(always)]
    fn store_upper_halves(self, out: &mut [u32]) {
        let halves = supported!(_mm512_cvtepi64_epi32(_mm512_srli_epi64::<32>(self.integers())));
        out[..WIDEST].copy_from_slice(&cast::<_, [u32; WIDEST]>(halves));
    }

    #[inline(always)]
    fn load_short<T: Pod>(entries: &[T], padding: T) -> Self {
        let entries: &[f64] = cast_slice(entries);
        let padding = Self::splat(cast(padding));
        // SAFETY: the features are present, and only the lanes that lie within `entries` are read.
        Self(unsafe { _mm512_mask_loadu_pd(padding.0, first_lanes(entries.len()), entries.as_ptr()) })
    }

    #[inline(always)]
    fn store_short<T: Pod>(self, entries: &mut [T]) {
        let entries: &mut [f64] = cast_slice_mut(entries);
        // SAFETY: the features are present, and only the lanes that lie within `entries` are written.
        unsafe { _mm512_mask_storeu_pd(entries.as_mut_ptr(), first_lanes(entries.len()), self.0) }
    }
}

/// Selects among 16 `entries`, by the low four bits of each lane of `positions`.
#[inline(always)]
fn permute<T: Pod>(entries: &[T], positions: __m512i) -> Avx512 {
    let lower = Avx512::load(entries, 0);
    let upper = Avx512::load(entries, WIDEST);
    Avx512(supported!(_mm512_permutex2var_pd(lower.0, positions, upper.0)))
}

#[inline(always)]
fn first_lanes(count: usize) -> __mmask8 {
    ((1_u32 << count.min(WIDEST)) - 1) as u8
}
