//! The bit stream of a chunk, most significant bit first, and the codes that recur in it.

use crate::bytes::{CUT_SHORT, from_zigzag, read_varint, to_zigzag, write_varint};
use crate::error::{Damage, ensure};

/// A number of *variable width* starts with up to eight ones, whose count picks one of these widths.
const VARIABLE_WIDTHS: [u32; 9] = [0, 3, 6, 9, 12, 18, 25, 56, 64];

/// Few chunks of floats are longer than this.
const USUAL_CHUNK_BYTES: usize = 1 << 10;

/// Reads a bit stream. Past its end it gives arbitrary bits, so call [`expect_within`](Self::expect_within)
/// before trusting what was read. That saves a test for each field.
#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    /// The stream and whatever follows it in its file, so that loads near its end need no care.
    pub(super) bytes: &'a [u8],
    pub(super) position: usize,
    end: usize,
}

impl<'a> BitReader<'a> {
    /// Reads the first `len` of `bytes`.
    pub(super) fn new(bytes: &'a [u8], len: usize) -> Self {
        Self { bytes, position: 0, end: 8 * len }
    }

    /// The next 64 bits, without taking them.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        let first = self.position / 8;
        let (word, last) = match self.bytes.get(first..first + 9) {
            Some([word @ .., last]) => (u64::from_be_bytes(word.try_into().unwrap_or_default()), *last),
            _ => padded(self.bytes, first),
        };
        let shift = self.position % 8;
        word << shift | u64::from(last) << shift >> 8
    }

    /// [`peek`](Self::peek), faster, but only the first 57 bits are right.
    #[inline(always)]
    pub(super) fn peek_short(&self) -> u64 {
        let first = self.position / 8;
        let word = match self.bytes.get(first..first + 8) {
            Some(word) => u64::from_be_bytes(word.try_into().unwrap_or_default()),
            None => padded(self.bytes, first).0,
        };
        word << (self.position % 8)
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, width: u32) {
        self.position += width as usize;
    }

    /// Takes from 0 to 64 bits.
    #[inline(always)]
    pub(super) fn take(&mut self, width: u32) -> u64 {
        let bits = self.peek().unbounded_shr(64 - width);
        self.skip(width);
        bits
    }

    /// Reads a prefix code: counts up to `most` ones, and takes the zero after them if there are fewer.
    #[inline(always)]
    pub(super) fn ones(&mut self, most: u32) -> usize {
        let ones = (self.peek_short() & !(1 << 63 >> most)).leading_ones();
        self.skip(ones + u32::from(ones < most));
        ones as usize
    }

    /// Takes a number of `width` bits, from `−2ʷ⁻¹ + 1` to `2ʷ⁻¹`, which is not the range of two's
    /// complement.
    #[inline(always)]
    pub(super) fn signed(&mut self, width: u32) -> i64 {
        let bits = self.take(width);
        let is_negative = (1..64).contains(&width) && bits > 1 << (width - 1);
        if is_negative { bits.wrapping_sub(1 << width) as i64 } else { bits as i64 }
    }

    pub(super) fn twos_complement(&mut self, width: u32) -> i64 {
        ((self.take(width) << (64 - width)) as i64) >> (64 - width)
    }

    #[inline]
    pub(super) fn variable_signed(&mut self) -> i64 {
        let width = VARIABLE_WIDTHS[self.ones(8)];
        self.signed(width)
    }

    pub(super) fn variable_unsigned(&mut self) -> u64 {
        let width = VARIABLE_WIDTHS[self.ones(8)];
        self.take(width)
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u64, Damage> {
        read_varint(|| Ok(self.take(8) as u8))
    }

    #[inline(always)]
    pub(super) fn signed_varint(&mut self) -> Result<i64, Damage> {
        self.varint().map(from_zigzag)
    }

    /// Fails if more was read than the stream has.
    #[inline(always)]
    pub(super) fn expect_within(&self) -> Result<(), Damage> {
        ensure(self.position <= self.end, CUT_SHORT)
    }
}

/// The eight bytes from `first` on, and the ninth, with zeros for those past the end.
#[cold]
fn padded(bytes: &[u8], first: usize) -> (u64, u8) {
    let byte = |nth: usize| bytes.get(first + nth).copied().unwrap_or(0);
    (u64::from_be_bytes(std::array::from_fn(byte)), byte(8))
}

/// Writes what a [`BitReader`] reads.
pub(super) struct BitWriter {
    bytes: Vec<u8>,
    /// The last `waiting_width` bits are not in `bytes` yet.
    waiting: u128,
    waiting_width: u32,
}

impl BitWriter {
    /// Goes on after the bytes of a chunk's `header`.
    pub(super) fn after(header: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(USUAL_CHUNK_BYTES);
        bytes.extend_from_slice(header);
        Self { bytes, waiting: 0, waiting_width: 0 }
    }

    /// Adds the lowest `width` bits of `bits`.
    #[inline]
    pub(super) fn put(&mut self, bits: u64, width: u32) {
        self.waiting = self.waiting << width | u128::from(bits & u64::MAX.unbounded_shr(64 - width));
        self.waiting_width += width;
        if self.waiting_width >= 64 {
            self.waiting_width -= 64;
            self.bytes.extend_from_slice(&((self.waiting >> self.waiting_width) as u64).to_be_bytes());
        }
    }

    /// Adds the prefix code that [`BitReader::ones`] reads.
    #[inline]
    pub(super) fn put_ones(&mut self, ones: usize, most: usize) {
        let zeros = u32::from(ones < most);
        self.put(u64::MAX << zeros, ones as u32 + zeros);
    }

    /// Adds as many ones as pick the least of `widths` that holds `number`, and then the number.
    #[inline]
    pub(super) fn put_signed(&mut self, number: i64, widths: &[u32]) {
        let fits = |&width: &u32| match width {
            0 => number == 0,
            _ => (1 - (1_i128 << (width - 1))..=1 << (width - 1)).contains(&i128::from(number)),
        };
        let last = widths.len() - 1;
        let ones = widths.iter().position(fits).unwrap_or(last);
        self.put_ones(ones, last);
        self.put(number as u64, widths[ones]);
    }

    pub(super) fn put_variable_signed(&mut self, number: i64) {
        self.put_signed(number, &VARIABLE_WIDTHS);
    }

    pub(super) fn put_variable_unsigned(&mut self, number: u64) {
        let ones = VARIABLE_WIDTHS.partition_point(|&width| number.unbounded_shr(width) != 0);
        self.put_ones(ones, 8);
        self.put(number, VARIABLE_WIDTHS[ones]);
    }

    pub(super) fn put_varint(&mut self, number: u64) {
        write_varint(number, |byte| self.put(u64::from(byte), 8));
    }

    pub(super) fn put_signed_varint(&mut self, number: i64) {
        self.put_varint(to_zigzag(number));
    }

    /// The bytes, of which the last is padded with zeros.
    pub(super) fn finish(mut self) -> Vec<u8> {
        let last_word = (self.waiting << (64 - self.waiting_width)) as u64;
        self.bytes.extend_from_slice(&last_word.to_be_bytes()[..self.waiting_width.div_ceil(8) as usize]);
        self.bytes
    }
}
