//! One series of results: a value and a validity bit per grid point.
//!
//! Bit `i % 64` of word `i / 64` says whether point `i` exists, as in Arrow. The value of a point
//! that does not exist is unspecified.

use std::ops::Range;

use crate::error::{Error, Result, expect_len};
use crate::simd::{LANES, Lanes, Mask, Vector};

/// The number of points whose validity bits share one word.
pub(crate) const WORD: usize = u64::BITS as usize;

/// The number of validity words that `points` points need.
pub const fn validity_words(points: usize) -> usize {
    points.div_ceil(WORD)
}

/// The word whose lowest `count` bits are set.
#[inline(always)]
pub(crate) const fn low_bits(count: usize) -> u64 {
    if count >= WORD { u64::MAX } else { (1 << count) - 1 }
}

/// Fails unless `len` points from `first` on are a *span* of a grid of this many `points`: they lie on
/// the grid, and start where a validity word does.
#[inline]
pub(crate) fn expect_span(first: usize, len: usize, points: usize) -> Result<()> {
    if first.is_multiple_of(WORD) && first <= points && len <= points - first {
        Ok(())
    } else {
        Err(Error::WrongSpan { first, len })
    }
}

/// The positions of the set bits of `words`, in order.
pub(crate) fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> + '_ {
    words.iter().enumerate().flat_map(|(index, &word)| {
        // Each of these is the one before without its lowest set bit.
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| index * WORD + rest.trailing_zeros() as usize)
    })
}

/// One series of results, borrowed: a value and a validity bit for each grid point.
///
/// Bit `i % 64` of validity word `i / 64` says whether point `i` has a value, as in Arrow.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    pub(crate) values: &'a [f64],
    pub(crate) validity: &'a [u64],
}

impl<'a> Points<'a> {
    /// Views `values`, and the `validity` bits that say which of them exist.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless `validity` has [`validity_words`] words for this many values.
    #[inline]
    pub fn new(values: &'a [f64], validity: &'a [u64]) -> Result<Self> {
        expect_len("validity words", validity_words(values.len()), validity.len())?;
        Ok(Self { values, validity })
    }

    /// The number of grid points, with or without a value.
    pub const fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no grid points.
    pub const fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether any point has a value.
    #[inline]
    pub fn any(&self) -> bool {
        // The bits past the last point may be set.
        set_bits(self.validity).next().is_some_and(|first| first < self.len())
    }

    /// The value at a point, if it has one.
    #[inline]
    pub fn get(&self, point: usize) -> Option<f64> {
        let value = *self.values.get(point)?;
        (self.validity[point / WORD] >> (point % WORD) & 1 == 1).then_some(value)
    }

    /// Every point, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<f64>> + use<'a> {
        let points = *self;
        (0..self.len()).map(move |point| points.get(point))
    }

    /// The points that have a value, with their positions.
    pub fn present(&self) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let values = self.values;
        set_bits(self.validity).map_while(move |point| Some((point, *values.get(point)?)))
    }

    /// The validity of `count` points from `point` on, which are at most a word of them.
    #[inline(always)]
    pub(crate) fn bits(&self, point: usize, count: usize) -> u64 {
        let word = |index: usize| u128::from(self.validity.get(index).copied().unwrap_or(0));
        let both = word(point / WORD) | word(point / WORD + 1) << WORD;
        (both >> (point % WORD)) as u64 & low_bits(count)
    }

    /// The values, unspecified where the validity bit is clear.
    pub const fn values(&self) -> &'a [f64] {
        self.values
    }

    /// The validity bits, least significant first.
    pub const fn validity(&self) -> &'a [u64] {
        self.validity
    }
}

/// The caller's memory for one series of results.
#[derive(Debug)]
pub struct PointsMut<'a> {
    pub(crate) values: &'a mut [f64],
    pub(crate) validity: &'a mut [u64],
}

impl<'a> PointsMut<'a> {
    /// Views `values` and their `validity` bits as memory to write to. Neither needs to be cleared.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless `validity` has [`validity_words`] words for this many values.
    #[inline]
    pub fn new(values: &'a mut [f64], validity: &'a mut [u64]) -> Result<Self> {
        Points::new(values, validity)?;
        Ok(Self { values, validity })
    }

    /// A read-only view of the points.
    #[inline]
    pub fn as_points(&self) -> Points<'_> {
        Points { values: self.values, validity: self.validity }
    }

    /// A shorter borrow of the same memory.
    #[inline]
    pub fn reborrow(&mut self) -> PointsMut<'_> {
        PointsMut { values: self.values, validity: self.validity }
    }

    /// Removes every value.
    #[inline]
    pub fn clear(&mut self) {
        match self.validity {
            // A call to `memset` would cost a short series more than its search does.
            [only] => *only = 0,
            [first, second] => (*first, *second) = (0, 0),
            _ => self.validity.fill(0),
        }
    }

    /// Sets or removes the value at a point. A point past the end is ignored.
    #[inline]
    pub fn set(&mut self, point: usize, value: Option<f64>) {
        if let Some(slot) = self.values.get_mut(point) {
            *slot = value.unwrap_or(0.0);
            let word = &mut self.validity[point / WORD];
            let shift = point % WORD;
            *word = *word & !(1 << shift) | u64::from(value.is_some()) << shift;
        }
    }

    /// Sets or removes the value at every point, to what `value` gives for the point's index.
    #[inline]
    pub fn fill_with(&mut self, mut value: impl FnMut(usize) -> Option<f64>) {
        for (index, (slots, word)) in self.values.chunks_mut(WORD).zip(&mut *self.validity).enumerate() {
            let mut bits = 0;
            for (bit, slot) in slots.iter_mut().enumerate() {
                let point = value(index * WORD + bit);
                *slot = point.unwrap_or(0.0);
                bits |= u64::from(point.is_some()) << bit;
            }
            *word = bits;
        }
    }

    /// Removes the values whose bit in `mask` is clear.
    #[inline]
    pub fn retain(&mut self, mask: impl IntoIterator<Item = u64>) {
        for (word, mask) in self.validity.iter_mut().zip(mask) {
            *word &= mask;
        }
    }

    /// Replaces every point with that of `source`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if `source` has another number of points.
    pub fn copy_from(&mut self, source: Points<'_>) -> Result<()> {
        expect_len("points", self.values.len(), source.len())?;
        self.values.copy_from_slice(source.values);
        self.validity.copy_from_slice(source.validity);
        Ok(())
    }

    /// Marks the points of `bits` as existing, counted from `point`.
    #[inline(always)]
    pub(crate) fn set_bits(&mut self, point: usize, bits: u64) {
        let both = u128::from(bits) << (point % WORD);
        self.validity[point / WORD] |= both as u64;
        if let Some(next) = self.validity.get_mut(point / WORD + 1) {
            *next |= (both >> WORD) as u64;
        }
    }

    /// Marks all of `points` as existing.
    #[inline(always)]
    pub(crate) fn set_all(&mut self, points: Range<usize>) {
        for word in points.start / WORD..points.end.div_ceil(WORD) {
            let before = points.start.saturating_sub(word * WORD);
            self.validity[word] |= low_bits(points.end - word * WORD) & !low_bits(before);
        }
    }

    /// Splits off the first `len` points. That must be a multiple of 64, or all of them.
    #[inline]
    pub(crate) fn split_off(&mut self, len: usize) -> Self {
        let values = self.values.split_off_mut(..len).unwrap_or_default();
        let validity = self.validity.split_off_mut(..validity_words(len)).unwrap_or_default();
        Self { values, validity }
    }

    /// A writer of the cleared points from `point` on.
    #[inline(always)]
    pub(crate) fn vector_writer(&mut self, point: usize) -> VectorWriter<'_> {
        let values = &mut self.values[point..];
        let validity = &mut self.validity[point / WORD..];
        VectorWriter { values, validity, bits: 0, filled: point % WORD }
    }

    /// Removes the NaN values from `points`.
    #[inline(always)]
    pub(crate) fn remove_nans<V: Lanes>(&mut self, points: Range<usize>) {
        for word in points.start / WORD..points.end.div_ceil(WORD) {
            let from = points.start.max(word * WORD);
            let until = points.end.min((word + 1) * WORD);
            self.validity[word] &= !(nan_bits::<V>(&self.values[from..until]) << (from % WORD));
        }
    }

    /// Cuts the points into tiles of `len` each, which must be a multiple of 64.
    #[inline]
    pub(crate) fn into_tiles(self, len: usize) -> impl Iterator<Item = PointsMut<'a>> {
        let tiles = self.values.chunks_mut(len).zip(self.validity.chunks_mut(len / WORD));
        tiles.map(|(values, validity)| PointsMut { values, validity })
    }
}

/// A bit for each NaN among at most a word of `values`.
#[inline(always)]
pub(crate) fn nan_bits<V: Vector>(values: &[f64]) -> u64 {
    let mut bits = 0;
    for at in (0..values.len()).step_by(V::WIDTH) {
        bits |= u64::from(V::load_padded(values, at, 0.0).is_nan().bits()) << at;
    }
    bits
}

/// Writes points four at a time, and holds back their bits until it has a word of them.
pub(crate) struct VectorWriter<'a> {
    /// The values from the next point on. `validity` starts at that point's word.
    values: &'a mut [f64],
    validity: &'a mut [u64],
    /// The validity of the current word so far, of which the lowest `filled` bits are decided.
    bits: u64,
    filled: usize,
}

impl VectorWriter<'_> {
    /// Writes the next four points. Lanes past the last point are dropped.
    #[inline(always)]
    pub(crate) fn push<V: Lanes>(&mut self, values: V, valid: V) {
        let mut bits = u64::from(valid.bits());
        let slots = std::mem::take(&mut self.values);
        if slots.len() >= LANES {
            let (next_four, rest) = slots.split_at_mut(LANES);
            next_four.copy_from_slice(&values.to_array());
            self.values = rest;
        } else {
            std::hint::cold_path();
            bits &= (1 << slots.len()) - 1;
            for (slot, value) in slots.iter_mut().zip(values.to_array()) {
                *slot = value;
            }
        }
        self.bits |= bits << self.filled;
        self.filled += LANES;
        if self.filled >= WORD {
            self.flush();
            self.filled -= WORD;
            self.bits = bits >> (LANES - self.filled);
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        if let Some(word) = self.validity.split_off_first_mut() {
            *word |= self.bits;
        }
    }

    #[inline(always)]
    pub(crate) fn finish(mut self) {
        self.flush();
    }
}

/// Owned memory for one series of results.
#[derive(Clone, Debug, Default)]
pub struct PointsBuffer {
    values: Vec<f64>,
    validity: Vec<u64>,
}

impl PointsBuffer {
    /// A buffer of this many `points`, none of which has a value.
    pub fn new(points: usize) -> Self {
        Self { values: vec![0.0; points], validity: vec![0; validity_words(points)] }
    }

    /// The points, to read.
    #[inline]
    pub fn as_points(&self) -> Points<'_> {
        Points { values: &self.values, validity: &self.validity }
    }

    /// The points, to write.
    #[inline]
    pub fn as_points_mut(&mut self) -> PointsMut<'_> {
        PointsMut { values: &mut self.values, validity: &mut self.validity }
    }

    /// The first `len` points, grown if need be. They hold whatever they held before.
    #[inline]
    pub(crate) fn room(&mut self, len: usize) -> PointsMut<'_> {
        PointsMut {
            values: crate::buffer::room(&mut self.values, len),
            validity: crate::buffer::room(&mut self.validity, validity_words(len)),
        }
    }

    /// Every point, in order.
    pub fn to_vec(&self) -> Vec<Option<f64>> {
        self.as_points().iter().collect()
    }
}

impl FromIterator<Option<f64>> for PointsBuffer {
    fn from_iter<I: IntoIterator<Item = Option<f64>>>(points: I) -> Self {
        let points: Vec<Option<f64>> = points.into_iter().collect();
        let mut buffer = Self::new(points.len());
        buffer.as_points_mut().fill_with(|point| points[point]);
        buffer
    }
}
