//! The traits that a back end implements.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use bytemuck::{Pod, cast};

/// The number of logical lanes, on every back end.
pub(crate) const LANES: usize = 4;

/// One value per lane. Unlike `array::map`, this is always inlined.
#[inline(always)]
pub(crate) fn per_lane<T>(mut lane: impl FnMut(usize) -> T) -> [T; LANES] {
    [lane(0), lane(1), lane(2), lane(3)]
}

/// Lane-wise arithmetic on any number of floats.
///
/// A comparison gives a mask of the same type: all ones where it holds, and zero elsewhere.
pub(crate) trait Floats:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Not<Output = Self>
{
    fn splat(value: f64) -> Self;
    fn lt(self, other: Self) -> Self;
    fn le(self, other: Self) -> Self;
    fn eq(self, other: Self) -> Self;
    fn sqrt(self) -> Self;

    /// `chosen` where this mask is set, else `otherwise`.
    fn select(self, chosen: Self, otherwise: Self) -> Self;

    /// The sign bit of each lane, the first lane lowest.
    fn bits(self) -> u32;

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
    fn mask(set: bool) -> Self {
        Self::splat(f64::from_bits(if set { u64::MAX } else { 0 }))
    }

    #[inline(always)]
    fn gt(self, other: Self) -> Self {
        other.lt(self)
    }

    #[inline(always)]
    fn ge(self, other: Self) -> Self {
        other.le(self)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self & !Self::splat(-0.0)
    }

    #[inline(always)]
    fn is_nan(self) -> Self {
        !self.eq(self)
    }

    #[inline(always)]
    fn is_finite(self) -> Self {
        self.abs().lt(Self::splat(f64::INFINITY))
    }

    #[inline(always)]
    fn any(self) -> bool {
        self.bits() != 0
    }

    #[inline(always)]
    fn all(self) -> bool {
        self.bits() == Self::mask(true).bits()
    }
}

/// Four floats, with the operations that move data between lanes or read them as integers.
pub(crate) trait Lanes: Floats + Pod {
    /// Calls `body` in a function that may use this back end's instructions.
    fn vectorize<R>(body: impl FnOnce() -> R) -> R;

    /// Wrapping addition of the lanes read as `i64`.
    fn add_integers(self, other: Self) -> Self;

    /// Wrapping subtraction of the lanes read as `i64`.
    fn sub_integers(self, other: Self) -> Self;

    /// The mask of the lanes that are negative when read as `i64`.
    fn is_negative_integer(self) -> Self;

    fn transpose(rows: [Self; LANES]) -> [Self; LANES];

    /// Whole numbers divided by a power of ten up to 10⁹, rounded exactly as `/` rounds.
    #[inline(always)]
    fn div_power_of_ten(self, divisor: f64, _reciprocal: f64) -> Self {
        self / Self::splat(divisor)
    }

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

    /// Raises each count to the highest of those before it, and to the last of `before`.
    #[inline(always)]
    fn running_max(counts: [u32; LANES], before: [u32; LANES]) -> [u32; LANES] {
        let mut floor = before[LANES - 1];
        per_lane(|lane| {
            floor = std::hint::select_unpredictable(counts[lane] > floor, counts[lane], floor);
            floor
        })
    }

    /// The lanes of the low four `bits` that are set, moved to the front.
    #[inline(always)]
    fn compress(self, bits: u32) -> Self {
        let (lanes, halves) = (self.to_array(), &COMPRESSIONS[bits as usize % 16]);
        Self::from_fn(|lane| lanes[halves[2 * lane] as usize / 2 % LANES])
    }

    /// The mask of the lanes that are equal when read as `i64`.
    fn eq_integers(self, other: Self) -> Self;

    #[inline(always)]
    fn new(lanes: [f64; LANES]) -> Self {
        cast(lanes)
    }

    #[inline(always)]
    fn to_array(self) -> [f64; LANES] {
        cast(self)
    }

    /// The four values from `at` on.
    #[inline(always)]
    fn load<T: Pod>(column: &[T], at: usize) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&column[at..at + LANES]))
    }

    /// The values from `at` on, with `padding` past the column's end.
    #[inline(always)]
    fn load_padded(column: &[f64], at: usize, padding: f64) -> Self {
        if at + LANES <= column.len() {
            return Self::load(column, at);
        }
        Self::from_fn(|lane| column.get(at + lane).copied().unwrap_or(padding))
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

    /// The first of each pair, and the second.
    #[inline(always)]
    fn unzip(pairs: [[f64; 2]; LANES]) -> [Self; 2] {
        [Self::from_fn(|lane| pairs[lane][0]), Self::from_fn(|lane| pairs[lane][1])]
    }

    #[inline(always)]
    fn from_fn(lane: impl FnMut(usize) -> f64) -> Self {
        Self::new(per_lane(lane))
    }

    /// The mask whose lanes are the low four `bits`.
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        cast(MASKS[(bits & 0b1111) as usize])
    }
}

static MASKS: [[u64; LANES]; 16] = {
    let mut masks = [[0; LANES]; 16];
    let mut at = 0;
    while at < 16 * LANES {
        let (bits, lane) = (at / LANES, at % LANES);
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
        let (bits, half) = (at / (2 * LANES), at % (2 * LANES));
        let kept_before = (bits & ((1 << (half / 2)) - 1)).count_ones() as usize;
        halves[bits][2 * kept_before + half % 2] = half as u32;
        at += 1;
    }
    halves
};

/// Implements the binary operators of a one-field vector type, each from an expression.
macro_rules! operators {
    ($type:ty, |$a:ident, $b:ident| $($trait:ident $method:ident $body:expr;)*) => {$(
        impl std::ops::$trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self($body)
            }
        }
    )*};
}
pub(super) use operators;
