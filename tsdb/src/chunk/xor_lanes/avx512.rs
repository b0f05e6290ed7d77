//! The decoder's vector operations for AVX-512, with eight lanes.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};

use super::decode::{Stop, read_until_stop};
use super::words::{BIG_ENDIAN, WordVector, operators, sixteen_bytes};
use crate::chunk::xor::XorDecoder;

#[target_feature(enable = "avx512f,avx512bw")]
pub(super) fn run(lanes: &mut [XorDecoder<'_>; 8], times: &mut [i64], values: &mut [f64]) -> Stop {
    read_until_stop::<Avx512, 8>(lanes, times, values)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx512(__m512i);

// SAFETY: it only wraps a vector of integers.
unsafe impl Zeroable for Avx512 {}
// SAFETY: the same.
unsafe impl Pod for Avx512 {}

operators! {
    Avx512: Add add _mm512_add_epi64, Sub sub _mm512_sub_epi64,
    BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512,
}

// SAFETY of each block: only `run` uses the type, and that runs only where the processor has its features.
#[allow(clippy::undocumented_unsafe_blocks)]
impl WordVector<8> for Avx512 {
    type Mask = __mmask8;

    #[inline(always)]
    fn splat(word: i64) -> Self {
        cast([word; 8])
    }

    #[inline(always)]
    fn shift_left(self, bits: Self) -> Self {
        Self(unsafe { _mm512_sllv_epi64(self.0, bits.0) })
    }

    #[inline(always)]
    fn shift_right(self, bits: Self) -> Self {
        Self(unsafe { _mm512_srlv_epi64(self.0, bits.0) })
    }

    #[inline(always)]
    fn less(self, other: Self) -> __mmask8 {
        unsafe { _mm512_cmplt_epi64_mask(self.0, other.0) }
    }

    #[inline(always)]
    fn any(mask: __mmask8) -> bool {
        mask != 0
    }

    #[inline(always)]
    fn masked(self, mask: __mmask8) -> Self {
        Self(unsafe { _mm512_maskz_mov_epi64(mask, self.0) })
    }

    #[inline(always)]
    fn blend(self, mask: __mmask8, other: Self) -> Self {
        Self(unsafe { _mm512_mask_mov_epi64(other.0, mask, self.0) })
    }

    #[inline(always)]
    fn load(streams: &[&[u8]; 8], offsets: Self) -> Option<[Self; 2]> {
        let offsets: [usize; 8] = cast(offsets);
        let bytes = |lane: usize| sixteen_bytes(streams[lane], offsets[lane]);
        let even = cast([bytes(0)?, bytes(2)?, bytes(4)?, bytes(6)?]);
        let odd = cast([bytes(1)?, bytes(3)?, bytes(5)?, bytes(7)?]);
        let order = cast([BIG_ENDIAN; 4]);
        unsafe {
            Some([
                Self(_mm512_shuffle_epi8(_mm512_unpacklo_epi64(even, odd), order)),
                Self(_mm512_shuffle_epi8(_mm512_unpackhi_epi64(even, odd), order)),
            ])
        }
    }

    /// Each round interleaves the first half of the vectors with the second, and three rounds transpose.
    #[inline(always)]
    fn transpose(mut square: [Self; 8]) -> [Self; 8] {
        let low = cast([0_i64, 8, 1, 9, 2, 10, 3, 11]);
        let high = cast([4_i64, 12, 5, 13, 6, 14, 7, 15]);
        for _ in 0..3 {
            let before = square;
            for nth in 0..4 {
                let first = before[nth].0;
                let second = before[nth + 4].0;
                square[2 * nth] = Self(unsafe { _mm512_permutex2var_epi64(first, low, second) });
                square[2 * nth + 1] = Self(unsafe { _mm512_permutex2var_epi64(first, high, second) });
            }
        }
        square
    }
}
