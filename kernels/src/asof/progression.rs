//! Finding where ranks advance evenly, as they do when the step is a whole number of scrapes.

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use crate::simd::{LANES, Lanes, inlined};

/// The ranks in one vector, two to a lane.
const RANKS_PER_VECTOR: usize = 2 * LANES;

/// The number of leading steps for which every one of the `lists` rises by exactly its stride.
///
/// For the one list `[1, 3, 5, 6]` and a stride of 2, that is 2.
#[inline(always)]
pub(crate) fn evenly_rising_steps<V: Lanes, const N: usize>(lists: [&[u32]; N], strides: [u32; N]) -> usize {
    let len = lists.iter().fold(usize::MAX, |len, list| len.min(list.len()));
    let load = inlined!(|ranks: &[u32]| pod_read_unaligned::<V>(cast_slice(&ranks[..RANKS_PER_VECTOR])));
    let mut done = 0;
    // Whole vectors of differences first, and then single ones.
    while done + RANKS_PER_VECTOR < len {
        let mut is_even = V::mask(true);
        for (list, stride) in lists.into_iter().zip(strides) {
            let ranks = &list[..len][done..=done + RANKS_PER_VECTOR];
            let rises = load(&ranks[1..]).sub_integers(load(ranks));
            is_even = is_even & rises.eq_integers(V::splat(cast([stride; 2])));
        }
        if !is_even.all() {
            break;
        }
        done += RANKS_PER_VECTOR;
    }
    while done + 1 < len
        && (0..N).all(|nth| lists[nth][done + 1].wrapping_sub(lists[nth][done]) == strides[nth])
    {
        done += 1;
    }
    done
}
