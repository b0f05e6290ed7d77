//! The decoder's vector operations for AVX2, with four lanes.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};

use super::decode::{Stop, read_until_stop};
use super::words::{BIG_ENDIAN, WordVector, operators, sixteen_bytes};
use crate::chunk::xor::XorDecoder;

#[target_feature(enable = "avx2")]
pub(super) fn run(lanes: &mut [XorDecoder<'_>; 4], times: &mut [i64], values: &mut [f64]) -> Stop {
    read_until_stop::<Avx2, 4>(lanes, times, values)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx2(__m256i);

// SAFETY: it only wraps a vector of integers.
unsafe impl Zeroable for Avx2 {}
// SAFETY: the same.
unsafe impl Pod for Avx2 {}

operators! {
    Avx2: Add add _mm256_add_epi64, Sub sub _mm256_sub_epi64,
    BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256, BitXor bitxor _mm256_xor_si256,
}

// SAFETY of each block: only `run` uses the type, and that runs only where the processor has AVX2.
#[allow(clippy::undocumented_unsafe_blocks)]
impl WordVector<4> for Avx2 {
    type Mask = Self;

    #[inline(always)]
    fn splat(word: i64) -> Self {
        cast([word; 4])
    }

    #[inline(always)]
    fn shift_left(self, bits: Self) -> Self {
        Self(unsafe { _mm256_sllv_epi64(self.0, bits.0) })
    }

    #[inline(always)]
    fn shift_right(self, bits: Self) -> Self {
        Self(unsafe { _mm256_srlv_epi64(self.0, bits.0) })
    }

    #[inline(always)]
    fn less(self, other: Self) -> Self {
        Self(unsafe { _mm256_cmpgt_epi64(other.0, self.0) })
    }

    #[inline(always)]
    fn any(mask: Self) -> bool {
        unsafe { _mm256_movemask_pd(cast(mask)) != 0 }
    }

    #[inline(always)]
    fn masked(self, mask: Self) -> Self {
        self & mask
    }

    #[inline(always)]
    fn blend(self, mask: Self, other: Self) -> Self {
        Self(unsafe { _mm256_blendv_epi8(other.0, self.0, mask.0) })
    }

    #[inline(always)]
    fn load(streams: &[&[u8]; 4], offsets: Self) -> Option<[Self; 2]> {
        let offsets: [usize; 4] = cast(offsets);
        let bytes = |lane: usize| sixteen_bytes(streams[lane], offsets[lane]);
        let even = cast([bytes(0)?, bytes(2)?]);
        let odd = cast([bytes(1)?, bytes(3)?]);
        let order = cast([BIG_ENDIAN; 2]);
        unsafe {
            Some([
                Self(_mm256_shuffle_epi8(_mm256_unpacklo_epi64(even, odd), order)),
                Self(_mm256_shuffle_epi8(_mm256_unpackhi_epi64(even, odd), order)),
            ])
        }
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        unsafe {
            let even_ab = _mm256_unpacklo_epi64(a.0, b.0);
            let odd_ab = _mm256_unpackhi_epi64(a.0, b.0);
            let even_cd = _mm256_unpacklo_epi64(c.0, d.0);
            let odd_cd = _mm256_unpackhi_epi64(c.0, d.0);
            [
                Self(_mm256_permute2x128_si256::<0x20>(even_ab, even_cd)),
                Self(_mm256_permute2x128_si256::<0x20>(odd_ab, odd_cd)),
                Self(_mm256_permute2x128_si256::<0x31>(even_ab, even_cd)),
                Self(_mm256_permute2x128_si256::<0x31>(odd_ab, odd_cd)),
            ]
        }
    }
}
