//! Vectors of exactly four lanes, for algorithms whose rounding depends on how lanes share the work.

use bytemuck::{Pod, cast};

use super::numbers::Floats;
use super::vector::Vector;

/// The number of logical lanes, on every back end.
pub(crate) const LANES: usize = 4;

/// One value per lane. Unlike `array::map`, this is always inlined.
#[inline(always)]
pub(crate) fn per_lane<T>(mut lane: impl FnMut(usize) -> T) -> [T; LANES] {
    [lane(0), lane(1), lane(2), lane(3)]
}

/// Four floats, with the operations that move data between lanes.
pub(crate) trait Lanes: Floats + Vector {
    fn transpose(rows: [Self; LANES]) -> [Self; LANES];

    /// Converts numbers below 2³¹.
    #[inline(always)]
    fn from_counts(counts: [u32; LANES]) -> Self {
        let [a, b, c, d] = counts;
        Self::new([f64::from(a as i32), f64::from(b as i32), f64::from(c as i32), f64::from(d as i32)])
    }

    /// `base` plus each of the `bytes`.
    #[inline(always)]
    fn add_bytes(base: u32, bytes: [u8; 8]) -> [u32; 8] {
        bytes.map(|byte| base + u32::from(byte))
    }

    /// The running maximum of `counts`, which continues from the last lane of `before`.
    #[inline(always)]
    fn running_max(counts: [u32; LANES], before: [u32; LANES]) -> [u32; LANES] {
        let mut floor = before[LANES - 1];
        per_lane(|lane| {
            floor = std::hint::select_unpredictable(counts[lane] > floor, counts[lane], floor);
            floor
        })
    }

    #[inline(always)]
    fn new(lanes: [f64; LANES]) -> Self {
        cast(lanes)
    }

    #[inline(always)]
    fn to_array(self) -> [f64; LANES] {
        cast(self)
    }

    /// The values at `indices`. An index past the end reads the last value.
    ///
    /// Four plain loads beat the gather instruction on AMD, and on Intel since its Downfall fix.
    #[inline(always)]
    fn gather<T: Pod>(column: &[T], indices: [u32; LANES]) -> Self {
        let Some(last) = column.len().checked_sub(1) else {
            return Self::zero();
        };
        Self::from_fn(|lane| cast(column[(indices[lane] as usize).min(last)]))
    }

    /// Every `stride`th value, and the one after each.
    #[inline(always)]
    fn load_pairs<T: Pod>(column: &[T], stride: u32) -> [Self; 2] {
        let span = &column[..(LANES - 1) * stride as usize + 2];
        let pairs = per_lane(|lane| -> [f64; 2] {
            cast([span[lane * stride as usize], span[lane * stride as usize + 1]])
        });
        Self::unzip(pairs)
    }

    /// Two vectors: the first number of each pair, and the second number of each.
    #[inline(always)]
    fn unzip(pairs: [[f64; 2]; LANES]) -> [Self; 2] {
        [Self::from_fn(|lane| pairs[lane][0]), Self::from_fn(|lane| pairs[lane][1])]
    }
}

/// The part of [`Vector`] that is the same for all [`Lanes`].
macro_rules! four_lanes {
    () => {
        type Picks = [u32; LANES];

        #[inline(always)]
        fn from_fn(lane: impl FnMut(usize) -> f64) -> Self {
            Self::new(per_lane(lane))
        }

        #[inline(always)]
        fn from_bits(bits: u64) -> Self {
            cast(MASKS[(bits & 0b1111) as usize])
        }

        #[inline(always)]
        fn load_counts(counts: &[u32]) -> Self {
            let counts = &counts[..LANES];
            Self::from_counts(per_lane(|lane| counts[lane]))
        }

        #[inline(always)]
        fn picks(ranks: &[u32], back: u32, _len: usize) -> Self::Picks {
            let ranks = &ranks[..LANES];
            per_lane(|lane| ranks[lane].saturating_sub(back))
        }

        #[inline(always)]
        fn pick<T: Pod>(column: &[T], picks: Self::Picks) -> Self {
            Self::gather(column, picks)
        }
    };
}
pub(super) use four_lanes;

/// For each pattern of four bits, the mask with those lanes set.
pub(super) static MASKS: [[u64; LANES]; 16] = {
    let mut masks = [[0; LANES]; 16];
    let mut at = 0;
    while at < 16 * LANES {
        let bits = at / LANES;
        let lane = at % LANES;
        masks[bits][lane] = if bits >> lane & 1 == 1 { u64::MAX } else { 0 };
        at += 1;
    }
    masks
};

/// For each pattern of four bits, the 32-bit halves of the lanes that are set.
pub(super) static COMPRESSIONS: [[u32; 2 * LANES]; 16] = {
    let mut halves = [[0; 2 * LANES]; 16];
    let mut at = 0;
    while at < 16 * 2 * LANES {
        let bits = at / (2 * LANES);
        let half = at % (2 * LANES);
        let kept_before = (bits & ((1 << (half / 2)) - 1)).count_ones() as usize;
        halves[bits][2 * kept_before + half % 2] = half as u32;
        at += 1;
    }
    halves
};
