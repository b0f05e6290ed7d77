//! Vectors of any width, for loops in which no lane affects another.

use bytemuck::{Pod, cast, cast_slice, pod_read_unaligned};

use super::numbers::Numbers;

/// The most lanes of any back end.
pub(crate) const WIDEST: usize = 8;

/// 1.5 × 2⁵². In its neighbourhood, consecutive bit patterns are consecutive integers.
pub(super) const INTEGER_BAND: f64 = 6_755_399_441_055_744.0;

/// Four or eight lanes of 64 bits. Code that is written over this trait must give the same bits
/// for both widths.
pub(crate) trait Vector: Numbers + Pod {
    /// The number of lanes.
    const WIDTH: usize = size_of::<Self>() / size_of::<f64>();

    /// A position for each lane, prepared so that several columns can be read at them.
    type Picks: Copy;

    /// Calls `body` in a function that may use this back end's instructions.
    fn vectorize<R>(body: impl FnOnce() -> R) -> R;

    fn from_fn(lane: impl FnMut(usize) -> f64) -> Self;

    /// The mask whose lanes are the low `bits`.
    fn from_bits(bits: u64) -> Self::Mask;

    /// Wrapping addition of the lanes read as `i64`.
    fn add_integers(self, other: Self) -> Self;

    /// Wrapping subtraction of the lanes read as `i64`.
    fn sub_integers(self, other: Self) -> Self;

    /// The mask of the lanes that are equal when read as `i64`.
    fn eq_integers(self, other: Self) -> Self::Mask;

    /// The mask of the lanes that are less when read as `i64`. The differences must fit in an `i64`.
    fn lt_integers(self, other: Self) -> Self::Mask;

    /// The lanes whose `bits` are set, moved to the front.
    fn compress(self, bits: u32) -> Self;

    /// Converts the first `WIDTH` of `counts`, which are below 2³¹.
    fn load_counts(counts: &[u32]) -> Self;

    /// The positions that lie `back` before each of the first `WIDTH` `ranks`, in columns of length `len`. A
    /// position outside the columns reads their nearest end.
    fn picks(ranks: &[u32], back: u32, len: usize) -> Self::Picks;

    /// The entries of a column of the length that the `picks` were made for.
    fn pick<T: Pod>(column: &[T], picks: Self::Picks) -> Self;

    /// The even lanes of this vector and then of the `next`, and their odd lanes.
    #[inline(always)]
    fn deinterleave(self, next: Self) -> [Self; 2] {
        let both = [self, next];
        let lanes: &[f64] = cast_slice(&both);
        [Self::from_fn(|lane| lanes[2 * lane]), Self::from_fn(|lane| lanes[2 * lane + 1])]
    }

    /// Converts integers of a magnitude below 2⁵¹.
    #[inline(always)]
    fn small_integers_to_floats(self) -> Self {
        let band = Self::splat(INTEGER_BAND);
        self.add_integers(band) - band
    }

    /// Writes the upper 32 bits of each lane to the start of `out`.
    #[inline(always)]
    fn store_upper_halves(self, out: &mut [u32]) {
        let lanes: &[u64] = cast_slice(std::slice::from_ref(&self));
        for (slot, lane) in out[..Self::WIDTH].iter_mut().zip(lanes) {
            *slot = (lane >> 32) as u32;
        }
    }

    /// The entries from `at` on.
    #[inline(always)]
    fn load<T: Pod>(column: &[T], at: usize) -> Self {
        pod_read_unaligned(cast_slice(&column[at..at + Self::WIDTH]))
    }

    /// The entries from `at` on, with `padding` past the column's end.
    #[inline(always)]
    fn load_padded<T: Pod>(column: &[T], at: usize, padding: T) -> Self {
        if at + Self::WIDTH <= column.len() {
            return Self::load(column, at);
        }
        Self::load_short(column.get(at..).unwrap_or_default(), padding)
    }

    /// Fewer entries than there are lanes, and then `padding`.
    #[inline(always)]
    fn load_short<T: Pod>(entries: &[T], padding: T) -> Self {
        Self::from_fn(|lane| cast(entries.get(lane).copied().unwrap_or(padding)))
    }

    /// Writes the entries from `at` on.
    #[inline(always)]
    fn store<T: Pod>(self, column: &mut [T], at: usize) {
        column[at..at + Self::WIDTH].copy_from_slice(cast_slice(std::slice::from_ref(&self)));
    }

    /// Writes the entries from `at` on, as far as the column goes.
    #[inline(always)]
    fn store_clipped<T: Pod>(self, column: &mut [T], at: usize) {
        if at + Self::WIDTH <= column.len() {
            self.store(column, at);
        } else {
            self.store_short(column.get_mut(at..).unwrap_or_default());
        }
    }

    /// Writes fewer entries than there are lanes.
    #[inline(always)]
    fn store_short<T: Pod>(self, entries: &mut [T]) {
        let lanes: &[T] = cast_slice(std::slice::from_ref(&self));
        for (lane, &value) in lanes.iter().enumerate() {
            if let Some(entry) = entries.get_mut(lane) {
                *entry = value;
            }
        }
    }
}
